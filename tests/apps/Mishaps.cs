using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>A storm of exceptions, and a leak beside a larger cache that fills once. For the web page.</summary>
public sealed class Mishaps : Scenario
{
    private static readonly List<byte[]> Kept = new();

    /// <summary>Ten throws in each round, all on one line.</summary>
    public void Storm() => Loop(() =>
    {
        for (int i = 0; i < 10; i++)
            try { Validate(-1); } catch (ArgumentException) { }
        Thread.Sleep(10);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void FillCache(int megabytes)
    {
        for (int i = 0; i < 5 * megabytes; i++)
            Kept.Add(new byte[200_000]);
    }

    /// <summary>Keeps 200 kB more each second.</summary>
    public void KeepLeaking() => Loop(() =>
    {
        Leak();
        GC.Collect();
        Thread.Sleep(1000);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Leak() => Kept.Add(new byte[200_000]);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Validate(int quantity)
    {
        if (quantity == int.MaxValue)
            throw new ArgumentException("too many");
        if (quantity < 0)
            throw new ArgumentException("too few");
    }
}
