using System;
using System.Collections.Generic;

namespace Apps;

/// <summary>Heaps of known sizes, and the application's own account of what a snapshot did to it.</summary>
public sealed class Dumped : Scenario
{
    private sealed class Link
    {
        public Link Next;
    }

    private sealed class Voucher
    {
        public decimal Amount = 1, Spent = 2, Left = 3;
    }

    private static Link lastLink;
    private static readonly List<object> Wallet = new();
    private static readonly Dictionary<string, List<int>> Index = new();

    /// <summary>The smallest objects that there are: 24 bytes and one reference each.</summary>
    public void Chain(int count)
    {
        for (int i = 0; i < count; i++)
            lastLink = new Link { Next = lastLink };
    }

    /// <summary>Three objects to an entry: a string, a list and its array.</summary>
    public void Entries(int objects)
    {
        for (int i = 0; i < objects / 3; i++)
            Index["entry " + Index.Count] = new List<int> { i };
    }

    /// <summary>One object over and over: the most references that a heap of its size can hold.</summary>
    public void References(int count)
    {
        var references = new object[count];
        Array.Fill(references, new object());
        Wallet.Add(references);
    }

    public void Buffers(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            var buffer = new byte[1 << 20];
            Array.Fill(buffer, (byte)1);
            Wallet.Add(buffer);
        }
    }

    public void Vouchers(int count)
    {
        for (int i = 0; i < count; i++)
            Wallet.Add(new Voucher()); // voucher
    }

    /// <summary>Throws all the time, so that a daemon takes exceptions in bursts. Nothing of it survives.</summary>
    public void Storm() => Loop(() =>
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
        }
    });

    public int FullCollections() => GC.CollectionCount(2);

    public long HeapBytes() => GC.GetTotalMemory(false);

    private long pausedTicks;

    /// <summary>The runtime's own total leaves out the listing of the heap, so a thread notes when it is held up.</summary>
    public void WatchPauses() => Loop(() =>
    {
        long before = System.Diagnostics.Stopwatch.GetTimestamp();
        System.Threading.Thread.Sleep(1);
        TimeSpan late = System.Diagnostics.Stopwatch.GetElapsedTime(before);
        if (late.TotalMilliseconds > 10)
            pausedTicks += late.Ticks;
    });

    public double PausedSeconds() => TimeSpan.FromTicks(pausedTicks).TotalSeconds;
}
