using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Apps;

/// <summary>Work on known lines, which end in a comment with an @ and their name.</summary>
public sealed class Lines : Scenario
{
    private const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    private readonly object gate = new();
    private readonly List<byte[]> kept = new();
    private long sink;

    /// <summary>Two loops at 3:1 in a method that is called often, so it reaches tier 1.</summary>
    public void Loops() => Loop(() => sink += TwoLoops(500, sink)); // @loops-call

    /// <summary>The same in one call that never returns in time, so it runs as on-stack replacement.</summary>
    public void LongLoops() => Loop(() => sink += TwoLongLoops(100_000, sink));

    [MethodImpl(Apart)]
    private static long TwoLoops(int count, long x)
    {
        for (int i = 0; i < 3 * count; i++) // @heavy-for
            x = (x ^ (x >> 7)) * 31 + i; // @heavy
        for (int i = 0; i < count; i++) // @light-for
            x = (x ^ (x >> 7)) * 31 + i; // @light
        return x;
    }

    [MethodImpl(Apart)]
    private long TwoLongLoops(int count, long x)
    {
        while (!Volatile.Read(ref released))
        {
            for (int i = 0; i < 3 * count; i++) // @long-heavy-for
                x = (x ^ (x >> 7)) * 31 + i; // @long-heavy
            for (int i = 0; i < count; i++) // @long-light-for
                x = (x ^ (x >> 7)) * 31 + i; // @long-light
        }
        return x;
    }

    private bool released;

    public void Release() => released = true;

    /// <summary>Throws once from each kind of method.</summary>
    public void ThrowEverywhere()
    {
        Action lambda = () =>
        {
            Touch();
            Fail(); // @lambda
            Touch();
        };
        Catch(lambda);
        Catch(Plain);
        Catch(Handler);
        Catch(Generic<int>);
        Catch(Generic<string>);
        Catch(new Box<long>().Open);
        Catch(new Box<object>().Open);
        Catch(() => Iterate().GetEnumerator().MoveNext());
        Resume().Wait();
    }

    /// <summary>Calls them often without a throw, so that they reach tier 1.</summary>
    public void WarmUp() => Loop(() =>
    {
        quiet = true;
        ThrowEverywhere();
    });

    [ThreadStatic]
    private static bool quiet;

    [MethodImpl(Apart)]
    private static void Touch() => Thread.MemoryBarrier();

    [MethodImpl(Apart)]
    private static void Fail()
    {
        if (!quiet)
            throw new FormatException(); // @throw
    }

    [MethodImpl(Apart)]
    private static void Catch(Action action)
    {
        try
        {
            action(); // @catch
        }
        catch (FormatException)
        {
        }
    }

    [MethodImpl(Apart)]
    private static void Plain()
    {
        Touch();
        Fail(); // @plain
        Touch();
    }

    [MethodImpl(Apart)]
    private static void Handler()
    {
        try
        {
            Touch();
            if (!quiet)
                throw new TimeoutException();
        }
        catch (TimeoutException)
        {
            Touch();
            Fail(); // @handler
            Touch();
        }
    }

    [MethodImpl(Apart)]
    private static void Generic<T>()
    {
        GC.KeepAlive(typeof(T));
        Fail(); // @generic
        Touch();
    }

    private sealed class Box<T>
    {
        [MethodImpl(Apart)]
        public void Open()
        {
            GC.KeepAlive(new T[1]);
            Fail(); // @box
            Touch();
        }
    }

    private static IEnumerable<int> Iterate()
    {
        Touch();
        Fail(); // @iterator
        yield return 1;
    }

    private static async Task Resume()
    {
        bool wasQuiet = quiet;
        await Task.Yield();
        quiet = wasQuiet;
        try
        {
            Touch();
            Fail(); // @async
            Touch();
        }
        catch (FormatException)
        {
        }
    }

    /// <summary>The processor, not a statement, throws here.</summary>
    public void Dereference()
    {
        try
        {
            Read(null); // @read
        }
        catch (NullReferenceException)
        {
        }
    }

    [MethodImpl(Apart | MethodImplOptions.AggressiveOptimization)]
    private static int Read(StrongBox<int> box)
    {
        Touch(); // @before-null
        return box.Value; // @null
    }

    public void Keep(int megabytes)
    {
        for (int i = 0; i < megabytes * 100; i++)
        {
            Touch();
            kept.Add(new byte[10_000]); // @keep
            Touch();
        }
    }

    public void Contend()
    {
        var waiter = new Thread(WaitForGate);
        long before = Monitor.LockContentionCount;
        lock (gate)
        {
            waiter.Start();
            while (Monitor.LockContentionCount == before)
                Thread.Sleep(1);
            Thread.Sleep(50); // @sleep
        }
        waiter.Join();
    }

    private void WaitForGate()
    {
        Touch();
        lock (gate) // @lock
            Touch();
    }
}
