using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Apps;

/// <summary>Takes memory outside the managed heap, in known amounts.</summary>
public sealed unsafe class NativeLeaks : Scenario
{
    private const int Page = 4096, Block = 64 * 1024, HugePage = 2 << 20;
    private const int ReadWrite = 3, PrivateAnonymous = 0x22, Populate = 0x8000, AdviseDontNeed = 4, AdviseHuge = 14;

    private readonly List<byte[]> managed = new();
    private readonly byte* text = (byte*)Marshal.StringToHGlobalAnsi(new string('x', Block - 1));
    private readonly ConcurrentQueue<IntPtr> blocks = new();

    [DllImport("libc")] private static extern byte* strdup(byte* text);
    [DllImport("libc")] private static extern int malloc_trim(long padding);
    [DllImport("libc")] private static extern byte* mmap(byte* at, long size, int access, int flags, int file, long offset);
    [DllImport("libc")] private static extern int munmap(byte* at, long size);
    [DllImport("libc")] private static extern int madvise(byte* at, long size, int advice);

    /// <summary>Leaks so many blocks of 64 KiB in each of two ways, and between them touches and frees ten times both.</summary>
    public void LeakBesideChurn(int count)
    {
        for (int i = 0; i < count; i++)
        {
            LeakHGlobal();
            Churn(20 * Block);
            LeakInLibrary();
            Thread.Sleep(1);
        }
    }

    /// <summary>Leaks so many blocks, while another thread takes ten times as much from malloc, and frees it.</summary>
    public void LeakBesideMalloc(int count)
    {
        var other = new Thread(() =>
        {
            for (int i = 0; i < count; i++)
                ChurnHGlobal(10 * Block);
        });
        other.Start();
        for (int i = 0; i < count; i++)
        {
            LeakHGlobal();
            Thread.Sleep(1);
        }
        other.Join();
    }

    /// <summary>The same on one thread, where malloc gives the leak the pages that the other method has freed.</summary>
    public void LeakAfterMalloc(int count)
    {
        for (int i = 0; i < count; i++)
        {
            ChurnHGlobal(10 * Block);
            LeakHGlobal();
            Thread.Sleep(1);
        }
    }

    /// <summary>One block each time, until Stop.</summary>
    public void LeakSteadily(int pauseMilliseconds) => Loop(() =>
    {
        LeakHGlobal();
        Thread.Sleep(pauseMilliseconds);
    });

    /// <summary>Touches and frees ten blocks each time, until Stop.</summary>
    public void ChurnSteadily(int pauseMilliseconds) => Loop(() =>
    {
        Churn(10 * Block);
        Thread.Sleep(pauseMilliseconds);
    });

    /// <summary>Frees all that <see cref="LeakHGlobal"/> has taken.</summary>
    public void GiveBack()
    {
        while (blocks.TryDequeue(out IntPtr block))
            Marshal.FreeHGlobal(block);
        malloc_trim(0);
    }

    public long LeakedBytes() => (long)blocks.Count * Block;

    public void KeepManaged(int megabytes)
    {
        for (int i = 0; i < megabytes * 16; i++)
            managed.Add(new byte[i % 2 == 0 ? Block / 2 : Block * 3 / 2]);
        foreach (byte[] array in managed)
            Array.Fill(array, (byte)1);
    }

    /// <summary>Starts threads that each use a megabyte of their stack, and stay.</summary>
    public void UseStacks(int threads)
    {
        using var used = new CountdownEvent(threads);
        for (int i = 0; i < threads; i++)
            new Thread(() => UseStack(used), 4 << 20) { IsBackground = true }.Start();
        used.Wait();
    }

    /// <summary>Touches huge pages, and gives back the second half of each. The same thread churns small ones.</summary>
    /// <returns>The bytes that the kernel had given as huge pages.</returns>
    public long KeepHalvesOfHugePages(int count)
    {
        byte* start = (byte*)(((long)Map((count + 1L) * HugePage, 0) + HugePage - 1) & -HugePage);
        madvise(start, (long)count * HugePage, AdviseHuge);
        for (byte* page = start; page < start + (long)count * HugePage; page += HugePage)
        {
            TouchHugePage(page);
            Churn(16 * Block);
            Thread.Sleep(20);
        }
        string huge = File.ReadLines("/proc/self/smaps_rollup").First(line => line.StartsWith("AnonHugePages:"));
        for (byte* page = start; page < start + (long)count * HugePage; page += HugePage)
            madvise(page + HugePage / 2, HugePage / 2, AdviseDontNeed);
        return 1024 * long.Parse(huge["AnonHugePages:".Length..^2]);
    }

    /// <summary>Memory that comes without a page fault.</summary>
    public void KeepPopulated(int megabytes) => Map((long)megabytes << 20, Populate);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void LeakHGlobal()
    {
        byte* block = (byte*)Marshal.AllocHGlobal(Block);
        for (int i = 0; i < Block; i += Page)
            block[i] = 1;  // touch
        blocks.Enqueue((IntPtr)block);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private bool LeakInLibrary() => strdup(text) != null;

    [MethodImpl(MethodImplOptions.NoInlining)]
    internal static void Churn(int bytes)
    {
        byte* buffer = Map(bytes, 0);
        Touch(buffer, bytes);
        munmap(buffer, bytes);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void ChurnHGlobal(int bytes)
    {
        IntPtr buffer = Marshal.AllocHGlobal(bytes);
        Touch((byte*)buffer, bytes);
        Marshal.FreeHGlobal(buffer);
    }

    private static void UseStack(CountdownEvent used)
    {
        byte* buffer = stackalloc byte[1 << 20];
        Touch(buffer, 1 << 20);
        used.Signal();
        Thread.Sleep(Timeout.Infinite);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void TouchHugePage(byte* page) => new Span<byte>(page, HugePage).Fill(1);

    private static byte* Map(long bytes, int flags) => mmap(null, bytes, ReadWrite, PrivateAnonymous | flags, -1, 0);

    private static void Touch(byte* start, int bytes)
    {
        for (int i = 0; i < bytes; i += Page)
            start[i] = 1;
    }
}
