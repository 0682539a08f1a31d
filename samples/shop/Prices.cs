#nullable enable
using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Shop;

public static class Prices
{
    public static event Action<Product>? Changed;

    public static void Announce(Product product) => Changed?.Invoke(product);
}

/// <summary>A managed leak: a chart subscribes to a static event and never unsubscribes, so the event holds it for ever.</summary>
public sealed class PriceChart
{
    const int HistoryBytes = 16 * 1024;
    const int MaxLeaked = 8_000;  // 125 MiB, so that the sample can run for ever

    static int leaked;

    readonly int productId;
    readonly byte[] history = new byte[HistoryBytes];
    int points;

    PriceChart(int productId) => this.productId = productId;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Show(Product product)
    {
        var chart = new PriceChart(product.Id);
        if (Volatile.Read(ref leaked) < MaxLeaked)
        {
            Interlocked.Increment(ref leaked);
            Prices.Changed += chart.OnPriceChanged;
        }
        chart.OnPriceChanged(product);
        return $"{product.Name}: {chart.points} prices";
    }

    void OnPriceChanged(Product product)
    {
        if (product.Id == productId)
            history[points++ % HistoryBytes] = (byte)(product.Price / 4);
    }
}
