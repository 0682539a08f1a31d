using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>One method keeps what it allocates while another drops twenty times as much.</summary>
public sealed class LiveHeap : Scenario
{
    private const int DroppedPerKept = 20;

    private readonly List<byte[]> kept = new(1 << 18);
    private readonly List<object[]> tiny = new();
    private readonly Random random = new(1);
    private int length = 1000;
    private bool pinned;
    private static byte[] sink;

    /// <summary>Which heap the arrays go to: small, large or pinned.</summary>
    public void Use(string heap)
    {
        length = heap switch { "small" => 1000, "large" => 200_000, "pinned" => 8000, _ => throw new ArgumentException(heap) };
        pinned = heap == "pinned";
    }

    /// <summary>Keeps and drops in random order, until this many more bytes are kept.</summary>
    public void Fill(long bytes)
    {
        for (long done = 0; done < bytes;)
        {
            if (random.Next(DroppedPerKept + 1) == 0)
                done += Keep();
            else
                Drop();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private int Keep()
    {
        kept.Add(GC.AllocateUninitializedArray<byte>(length, pinned));
        return length + 24;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void Drop() => sink = GC.AllocateUninitializedArray<byte>(length, pinned);

    public void DropUnderNewStacks(int count)
    {
        for (int path = 0; path < count; path++)
            DropUnder(path, 30);
    }

    // The bits of `path` choose the frames. Using the result prevents tail calls.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private int DropUnder(int path, int depth)
    {
        if (depth > 0)
            return 1 + ((path & 1) == 0 ? DropUnder(path >> 1, depth - 1) : Detour(path >> 1, depth - 1));
        Drop();
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private int Detour(int path, int depth) => 1 + DropUnder(path, depth);

    /// <summary>Goes on dropping, about 200 MB a second, until Stop.</summary>
    public void Churn() => Loop(() =>
    {
        for (int bytes = 0; bytes < 2_000_000; bytes += length)
            Drop();
        Thread.Sleep(10);
    });

    public void KeepCollectingInBackground() => Loop(() =>
    {
        CollectInBackground();
        Thread.Sleep(400);
    });

    /// <summary>Returns when a full collection that began after the call has ended. On a tiny heap, the runtime makes it block.</summary>
    public void CollectInBackground()
    {
        int before = GC.CollectionCount(0);
        while (Math.Max(LastBackgroundCollection(), GC.GetGCMemoryInfo(GCKind.FullBlocking).Index) <= before)
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            Thread.Sleep(20);
        }
    }

    /// <summary>Two of these bring every small object to generation 2.</summary>
    public void CollectYoung(int times = 2)
    {
        for (int i = 0; i < times; i++)
            GC.Collect(1);
    }

    /// <summary>Moves all that can be moved, large objects included.</summary>
    public void Compact()
    {
        GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
    }

    public long LastBackgroundCollection() => GC.GetGCMemoryInfo(GCKind.Background).Index;

    public int Collections() => GC.CollectionCount(0);

    public void Release() => kept.Clear();

    /// <summary>Keeps objects of 32 bytes: the most work, for their size, for a walk of the heap.</summary>
    public void KeepTinyObjects(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            var block = new object[(1 << 20) / 40];
            for (int k = 0; k < block.Length; k++)
                block[k] = new byte[8];
            tiny.Add(block);
        }
    }

    /// <summary>The longest that a thread is held up during one background collection, in milliseconds.</summary>
    public double BackgroundPause()
    {
        long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        double longest = 0;
        for (long last = Stopwatch.GetTimestamp(); GC.GetGCMemoryInfo(GCKind.Background).Index == before;)
        {
            Thread.Sleep(1);
            long now = Stopwatch.GetTimestamp();
            longest = Math.Max(longest, Stopwatch.GetElapsedTime(last, now).TotalMilliseconds - 1);
            last = now;
        }
        return longest;
    }
}
