using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Apps;

/// <summary>Work at a fixed pace, whatever else the machine does, with a part that can slow down or leak.</summary>
public sealed class Changes : Scenario
{
    private const int RoundsPerSecond = 25;
    private const int ChunkBytes = 4000;

    public sealed class Entry { public long A, B, C, D, E, F, G, H, I, J, K, L, M, N; } // 128 bytes

    private readonly List<Entry[]> leaked = new();
    private readonly List<byte[]> cache = new();
    private volatile int tunableMilliseconds = 1;
    private static long sum;
    private static object sink;

    /// <summary>Each round takes 1 ms of CPU in Steady and as much in Tunable.</summary>
    public void Work() => Paced(() =>
    {
        Steady();
        Tunable();
    });

    public void SlowDown() => tunableMilliseconds *= 2;

    /// <summary>Fills a cache once, then leaks at this rate beside twenty times as much garbage.</summary>
    public void Leak(int cacheBytes, int bytesPerSecond)
    {
        FillCache(cacheBytes);
        Paced(() =>
        {
            Remember(bytesPerSecond / RoundsPerSecond);
            Churn(bytesPerSecond / RoundsPerSecond * 20);
            GC.Collect(0);
        });
    }

    private void Paced(Action round)
    {
        var clock = Stopwatch.StartNew();
        long done = 0;
        Loop(() =>
        {
            round();
            Thread.Sleep((int)Math.Max(0, ++done * 1000 / RoundsPerSecond - clock.ElapsedMilliseconds));
        });
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Steady()
    {
        for (long end = CpuNanoseconds() + 1_000_000; CpuNanoseconds() < end;)
            for (int i = 0; i < 20_000; i++)
                sum = sum * 31 + i;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private void Tunable()
    {
        for (long end = CpuNanoseconds() + tunableMilliseconds * 1_000_000L; CpuNanoseconds() < end;)
            for (int i = 0; i < 20_000; i++)
                sum = sum * 37 + i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void FillCache(int bytes)
    {
        for (int done = 0; done < bytes; done += ChunkBytes)
            cache.Add(new byte[ChunkBytes]);
    }

    /// <summary>The entries alone take this many bytes.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private void Remember(int bytes)
    {
        var entries = new Entry[bytes / 128];
        for (int i = 0; i < entries.Length; i++)
            entries[i] = new Entry();
        leaked.Add(entries);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Churn(int bytes)
    {
        for (int done = 0; done < bytes; done += ChunkBytes)
            sink = new byte[ChunkBytes];
    }

    private struct TimeSpec { public long Seconds, Nanoseconds; }

    [DllImport("libc", EntryPoint = "clock_gettime")]
    private static extern int GetTime(int clock, ref TimeSpec time);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long CpuNanoseconds()
    {
        const int ThreadCpuClock = 3;
        var time = new TimeSpec { Seconds = 0, Nanoseconds = 0 };
        GetTime(ThreadCpuClock, ref time);
        return time.Seconds * 1_000_000_000 + time.Nanoseconds;
    }
}
