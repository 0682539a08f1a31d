using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Two threads wake each other thousands of times a second, and work in between.</summary>
public sealed class Relay : Scenario
{
    private static long sink;

    public void Run()
    {
        var turns = new[] { new AutoResetEvent(true), new AutoResetEvent(false) };
        Loop(() => Take(turns[0], turns[1]));
        Loop(() => Take(turns[1], turns[0]));
    }

    private static void Take(AutoResetEvent own, AutoResetEvent other)
    {
        own.WaitOne(100);
        Work();
        other.Set();
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Work()
    {
        long sum = sink;
        for (int i = 0; i < 200_000; i++)
            sum = sum * 31 + i;
        sink = sum;
    }
}
