using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Apps;

// Two types of 64 bytes.
public sealed class Common { public long A, B, C, D, E, F; }
public sealed class Rare { public long A, B, C, D, E, F; }

/// <summary>Allocates known types, sizes and numbers of objects.</summary>
public sealed class Allocations : Scenario
{
    private readonly Random random = new(1);

    // Storing each object here keeps the JIT from putting it on the stack.
    private static object sink;
    private object[] held;

    /// <summary>Three Common for one Rare, in random order.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Mix(int megabytes)
    {
        for (long i = 0; i < megabytes * (1L << 20) / 64; i++)
        {
            if (random.Next(4) == 0)
                MakeRare();
            else
                MakeCommon();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void MakeCommon() => sink = new Common();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void MakeRare() => sink = new Rare();

    /// <summary>Each takes 24 + 4 * length bytes.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void MakeArrays(int count, int length)
    {
        for (int i = 0; i < count; i++)
            sink = new int[length];
    }

    /// <summary>Each takes 22 + 2 * length bytes.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void MakeStrings(int count, int length)
    {
        for (int i = 0; i < count; i++)
            sink = new string('x', length);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void MakePinned(int count, int length)
    {
        for (int i = 0; i < count; i++)
            sink = GC.AllocateArray<long>(length, pinned: true);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void MakeObjects(int count)
    {
        for (int i = 0; i < count; i++)
            sink = new Common();
    }

    /// <summary>The mix, as fast as one thread can, until Stop.</summary>
    public void Storm() => Loop(() => Mix(1));

    /// <summary>Runs a copy of this application, and returns its exit status.</summary>
    public int RunChild()
    {
        var start = new ProcessStartInfo(Environment.ProcessPath, new[] { Environment.GetCommandLineArgs()[0], "Basic", "Exit 7" });
        using Process child = Process.Start(start);
        child.WaitForExit();
        return child.ExitCode;
    }

    /// <summary>Keeps objects alive, so that a full collection takes long.</summary>
    public void Hold(int count)
    {
        held = new object[count];
        for (int i = 0; i < count; i++)
            held[i] = new object();
    }

    public void CollectGeneration(int generation, int times)
    {
        for (int i = 0; i < times; i++)
            GC.Collect(generation);
    }

    /// <summary>Collections of this generation or an older one.</summary>
    public int Collections(int generation) => GC.CollectionCount(generation);

    public long PauseNanoseconds() => GC.GetTotalPauseDuration().Ticks * 100;
}
