using System;
using System.Diagnostics;
using System.IO;
using System.IO.Compression;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Work whose split of CPU time is known.</summary>
public sealed class CpuShares : Scenario
{
    // Compiled once, so that no change of tier shifts the shares.
    private const MethodImplOptions Fixed = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    private static ulong sink = 1;

    /// <summary>Three parts in <see cref="LoopHeavy"/>, one in <see cref="LoopLight"/>.</summary>
    public void Loops() => Loop(() => Mix(LoopHeavy, LoopLight));

    /// <summary>The same in <see cref="PollHeavy"/> and <see cref="PollLight"/>, which watch a Stopwatch.</summary>
    public void Polls() => Loop(() => Mix(PollHeavy, PollLight));

    /// <summary>The same in <see cref="StraightHeavy"/> and <see cref="StraightLight"/>, which have no loop or call.</summary>
    public void StraightLines() => Loop(CallStraightLines);

    /// <summary>A pool thread spends about a fifth of its time in <see cref="PoolJob"/>.</summary>
    public void PoolWork() => Loop(() =>
    {
        ThreadPool.UnsafeQueueUserWorkItem(_ => PoolJob(), null);
        Thread.Sleep(50);
    }, "feeder");

    /// <summary>Nearly all time goes to zlib, under <see cref="Deflate"/>.</summary>
    public void Compress()
    {
        var text = new byte[1 << 20];
        for (int i = 0; i < text.Length; i++)
            text[i] = (byte)('a' + Random.Shared.Next(8));
        Loop(() => Deflate(text));
    }

    /// <summary>Starts 50 threads a second, each of which spends a few milliseconds in <see cref="ShortJob"/>.</summary>
    public void ShortThreads() => Loop(() =>
    {
        new Thread(ShortJob) { IsBackground = true, Name = "short" }.Start();
        Thread.Sleep(20);
    }, "starter");

    /// <summary>Works in <see cref="LoopLight"/>, below this many calls of <see cref="Descend"/>.</summary>
    public void Recurse(int depth) => Loop(() => Descend(depth));

    /// <summary>Nearly all time goes to the kernel, which fills a buffer.</summary>
    public void ReadZeros()
    {
        var zeros = new FileStream("/dev/zero", FileMode.Open, FileAccess.Read, FileShare.ReadWrite, 0);
        var buffer = new byte[1 << 20];
        Loop(() => zeros.ReadExactly(buffer));
    }

    // In random order, so that no sampling period can fall in step with it.
    private static void Mix(Action heavy, Action light) => (Random.Shared.Next(4) == 0 ? light : heavy)();

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static void Count(int steps)
    {
        ulong value = sink;
        for (int i = 0; i < steps; i++)
            value = value * 31 + (ulong)i;
        sink = value;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static void Poll()
    {
        long end = Stopwatch.GetTimestamp() + Stopwatch.Frequency / 5000;
        while (Stopwatch.GetTimestamp() < end)
            sink++;
    }

    [MethodImpl(Fixed)]
    private static void LoopHeavy() => Count(200_000);

    [MethodImpl(Fixed)]
    private static void LoopLight() => Count(200_000);

    [MethodImpl(Fixed)]
    private static void PollHeavy() => Poll();

    [MethodImpl(Fixed)]
    private static void PollLight() => Poll();

    [MethodImpl(Fixed)]
    private static void PoolJob() => Count(14_000_000);

    [MethodImpl(Fixed)]
    private static void ShortJob() => Count(7_000_000);

    [MethodImpl(Fixed)]
    private static void Deflate(byte[] text)
    {
        using var packer = new DeflateStream(Stream.Null, CompressionLevel.Optimal);
        packer.Write(text);
    }

    [MethodImpl(Fixed)]
    private static int Descend(int depth)
    {
        if (depth > 1)
            return Descend(depth - 1) + 1;
        for (int i = 0; i < 10; i++)
            LoopLight();
        return 1;
    }

    [MethodImpl(Fixed)]
    private static void CallStraightLines()
    {
        ulong value = sink | 1;
        for (int i = 0; i < 1000; i++)
            value = StraightLight(StraightHeavy(StraightHeavy(StraightHeavy(value))));
        sink = value;
    }

    // Each product waits for the one before, so the two methods take the same time.
    [MethodImpl(Fixed)]
    private static ulong StraightHeavy(ulong x) => Stir(Stir(Stir(Stir(Stir(Stir(x))))));

    [MethodImpl(Fixed)]
    private static ulong StraightLight(ulong x) => Stir(Stir(Stir(Stir(Stir(Stir(x))))));

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static ulong Stir(ulong x) => ((((((x * x + 3) * x + 5) * x + 7) * x + 9) * x + 11) * x + 13) * x + 15;
}
