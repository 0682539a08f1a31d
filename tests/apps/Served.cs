using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Throws that can be counted exactly wherever they end up: in a slice, the history, metrics or a push.</summary>
public sealed class Served : Scenario
{
    private static long sink;
    private static object kept;

    /// <summary>One throw from each of this many different stacks, of which there are 32,768.</summary>
    public void Throw(int stacks)
    {
        for (int path = 0; path < stacks; path++)
            try { Left(path, 15); } catch (InvalidOperationException) { }
    }

    /// <summary>One throw a round, about every two milliseconds.</summary>
    public void KeepThrowing() => Loop(() =>
    {
        Throw(1);
        Thread.Sleep(2);
    });

    /// <summary>Computes and allocates a little, with pauses.</summary>
    public void KeepWorking() => Loop(() =>
    {
        Compute();
        kept = new byte[50_000];
        Thread.Sleep(1);
    });

    public void Keep(int bytes) => kept = new byte[bytes];

    public int FullCollections() => GC.CollectionCount(2);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Compute()
    {
        long value = sink;
        for (int i = 0; i < 1_000_000; i++)
            value = value * 31 + i;
        sink = value;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static int Left(int path, int depth) =>
        depth == 0 ? throw new InvalidOperationException()
        : path % 2 == 0 ? Left(path / 2, depth - 1) : Right(path / 2, depth - 1);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static int Right(int path, int depth) =>
        depth == 0 ? throw new InvalidOperationException()
        : path % 2 == 0 ? Left(path / 2, depth - 1) : Right(path / 2, depth - 1);
}
