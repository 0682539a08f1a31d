#nullable enable
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Text.Json;

namespace Shop;

/// <summary>The shop's leak: it keeps a copy of every page viewed. The cap lets the sample run for ever.</summary>
public sealed class VisitLog
{
    const int MaxPages = 100_000;

    readonly ConcurrentQueue<byte[]> pages = new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public Product Remember(Product product)
    {
        pages.Enqueue(JsonSerializer.SerializeToUtf8Bytes(product));
        if (pages.Count > MaxPages)
            pages.TryDequeue(out _);
        return product;
    }
}
