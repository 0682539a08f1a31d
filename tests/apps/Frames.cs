using System;
using System.Runtime.CompilerServices;

namespace Apps;

/// <summary>Each kind of frame that arm64 unwinds in its own way, in one process: starting one is slow under emulation.</summary>
public sealed class Frames : Scenario
{
    private const MethodImplOptions Optimized = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    private readonly Callers callers = new();
    private readonly CpuNames names = new();
    private static long sink;
    private static byte[] latest;

    /// <summary>A leaf so small that most of it is prolog and epilog, called 3:1 by two methods.</summary>
    public void Leaves(int rounds)
    {
        while (rounds-- > 0)
        {
            // The counts vary, so that no sampling period keeps step with them.
            int calls = 5000 + Random.Shared.Next(5000);
            Often(3 * calls);
            Seldom(calls);
        }
    }

    [MethodImpl(Optimized)]
    private static void Often(int calls)
    {
        long sum = 0;
        while (calls-- > 0)
            sum += Leaf(sum); // often
        sink += sum;
    }

    [MethodImpl(Optimized)]
    private static void Seldom(int calls)
    {
        long sum = 0;
        while (calls-- > 0)
            sum += Leaf(sum); // seldom
        sink += sum;
    }

    [MethodImpl(Optimized)]
    private static long Leaf(long value) => value * 31 + 7;

    /// <summary>A loop that leaves tier 0 by on-stack replacement.</summary>
    public void LongLoop(int steps) => sink += Replaced(steps);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Replaced(int steps)
    {
        long sum = sink;
        for (int i = 0; i < steps; i++)
            sum = sum * 31 + i;
        return sum;
    }

    public void OddFrames() => callers.OddFrames();

    public void Library(string path) => callers.Library(path);

    public void Stubs() => names.Stubs();

    public void StopAll()
    {
        callers.Stop();
        names.Stop();
    }

    public void Allocate(int megabytes)
    {
        for (int i = 0; i < megabytes * 128; i++)
            latest = new byte[8192 - 24]; // allocates
    }

    public void Throw(int times)
    {
        for (int i = 0; i < times; i++)
        {
            try
            {
                throw new InvalidOperationException(); // throws
            }
            catch (InvalidOperationException)
            {
            }
        }
    }
}
