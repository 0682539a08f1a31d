using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Each command spends most of its time in one kind of the runtime's own work.</summary>
public sealed class RuntimeWork : Scenario
{
    private const MethodImplOptions Optimized = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    private static object kept;
    private static long sink;

    public void Allocate() => Loop(MakeObjects);

    public void Spin() => Loop(() => Thread.SpinWait(1000));

    /// <summary>Where methods never leave their instrumented first tier, every branch here is counted.</summary>
    public void Branch() => Loop(() => sink += CountOdd(100));

    public void Compute() => Loop(Multiply);

    [MethodImpl(Optimized)]
    private static void MakeObjects()
    {
        for (int i = 0; i < 10_000; i++)
            kept = new object();
    }

    private static int CountOdd(int limit)
    {
        int count = 0;
        for (int i = 0; i < limit; i++)
            if (i % 2 == 1)
                count++;
        return count;
    }

    [MethodImpl(Optimized)]
    private static void Multiply()
    {
        for (int i = 0; i < 1_000_000; i++)
            sink = sink * 31 + i;
    }
}
