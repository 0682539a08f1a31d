#nullable enable
using System;
using System.Runtime.CompilerServices;
using System.Security.Cryptography;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

public sealed record Order(string Customer, int[] ProductIds);

public sealed class OutOfStockException(int productId) : Exception($"Product {productId} is out of stock");

public sealed class Inventory
{
    readonly object gate = new();

    /// <summary>Holds its lock while it "writes to the warehouse", so other orders wait.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Reserve(int[] productIds)
    {
        lock (gate)
        {
            Thread.Sleep(1);
            foreach (int id in productIds)
                if (id % 100 == 13)
                    throw new OutOfStockException(id);
        }
    }
}

public sealed class Checkout(Catalog catalog, Inventory inventory)
{
    readonly byte[] signingKey = RandomNumberGenerator.GetBytes(32);

    public async Task<string> PlaceOrderAsync(Order order)
    {
        inventory.Reserve(order.ProductIds);
        await Task.Yield();
        string invoice = RenderInvoice(order);
        return invoice + Convert.ToHexString(HMACSHA256.HashData(signingKey, Encoding.UTF8.GetBytes(invoice)));
    }

    /// <summary>Copies the whole invoice for every line that it adds.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    string RenderInvoice(Order order)
    {
        string invoice = $"Invoice for {order.Customer}\n";
        foreach (int id in order.ProductIds)
        {
            Product product = catalog.Find(id) ?? throw new OutOfStockException(id);
            invoice += $"{product.Name,-100}{product.Price,12:F2}\n";
        }
        return invoice;
    }
}
