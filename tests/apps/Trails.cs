using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Fills traces for the benchmarks. The bits of a number choose a trail of calls, and so a stack.</summary>
public sealed class Trails : Scenario
{
    private static object kept;

    /// <summary>Allocates three types under 64 stacks.</summary>
    public void Allocate()
    {
        for (int i = 0; i < 2; i++)
            Loop(() => Step(Random.Shared.Next(64), 20, allocate: true));
    }

    /// <summary>Each thread naps under one new stack after another.</summary>
    public void Wander(int threads)
    {
        for (int i = 0; i < threads; i++)
            Loop(() => Step(Random.Shared.NextInt64(), 40, allocate: false));
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static int Step(long trail, int depth, bool allocate) =>
        depth == 0 ? Arrive(allocate) : (trail & 1) == 0 ? Left(trail, depth, allocate) : Right(trail, depth, allocate);

    // Adding to the result keeps the call from becoming a jump.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static int Left(long trail, int depth, bool allocate) => Step(trail >> 1, depth - 1, allocate) + 1;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static int Right(long trail, int depth, bool allocate) => Step(trail >> 1, depth - 1, allocate) + 2;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static int Arrive(bool allocate)
    {
        if (!allocate)
            Thread.Sleep(1);
        for (int i = 0; allocate && i < 10; i++)
        {
            kept = new byte[9000];
            kept = new int[3001];
            kept = new string[1003];
        }
        return 0;
    }
}
