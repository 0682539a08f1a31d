#nullable enable
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop;

/// <summary>Sync over async: each quote holds a thread of the pool for as long as the carrier takes.</summary>
public static class Shipping
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static decimal Quote(Product product) => AskCarrierAsync(product).Result;

    static async Task<decimal> AskCarrierAsync(Product product)
    {
        await Task.Delay(4000);
        return 4.90m + product.Id % 3;
    }
}
