using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Threads that block for ever. Commands return once they do, with kernel thread ids.</summary>
public sealed class Stuck : Scenario
{
    private readonly object first = new();
    private readonly object second = new();

    public string Deadlock() => Cross(() => Transfer(first, second), () => Refund(second, first));

    /// <summary>The same with System.Threading.Lock, of .NET 9 and later.</summary>
    public string DeadlockOnLocks()
    {
        Type type = Type.GetType("System.Threading.Lock", throwOnError: true);
        Action NewLock() => type.GetMethod("Enter").CreateDelegate<Action>(Activator.CreateInstance(type));
        Action a = NewLock(), b = NewLock();
        return Cross(() => EnterBoth(a, b), () => EnterBoth(b, a));
    }

    /// <summary>Gives up on a lock of the deadlock, which says nothing about who holds it.</summary>
    public bool TryAndGiveUp() => Monitor.TryEnter(first, 300);

    /// <summary>The lock passes to a waiter, which keeps it. Returns that thread.</summary>
    public string Queue(int waiters)
    {
        object gate = new();
        var all = new List<Thread>();
        int owner = 0;
        lock (gate)
        {
            for (int i = 0; i < waiters; i++)
                all.Add(Start("queued", () => Hog(gate, ref owner)));
            all.ForEach(AwaitBlocked);
        }
        SpinWait.SpinUntil(() => Volatile.Read(ref owner) != 0);
        return owner.ToString();
    }

    /// <summary>A wait for a lock that ends in an exception, on a thread that lives on.</summary>
    public void Interrupt()
    {
        object gate = new();
        Monitor.Enter(gate);
        using var caught = new ManualResetEventSlim();
        Thread thread = Start("interrupted", () =>
        {
            try { Monitor.Enter(gate); } catch (ThreadInterruptedException) { caught.Set(); }
            Thread.Sleep(Timeout.Infinite);
        });
        AwaitBlocked(thread);
        thread.Interrupt();
        caught.Wait();
    }

    private Barrier bothHoldOne;

    private string Cross(Action left, Action right)
    {
        bothHoldOne = new Barrier(2);
        int leftId = 0, rightId = 0;
        Thread a = Start("left", () => { leftId = ThreadId(); left(); });
        Thread b = Start("right", () => { rightId = ThreadId(); right(); });
        SpinWait.SpinUntil(() => bothHoldOne.CurrentPhaseNumber > 0);
        AwaitBlocked(a);
        AwaitBlocked(b);
        return $"{leftId},{rightId}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void Transfer(object from, object to)
    {
        lock (from)
        {
            bothHoldOne.SignalAndWait();
            lock (to) // transfer waits
                Console.Error.WriteLine("never");
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void Refund(object from, object to)
    {
        lock (from)
        {
            bothHoldOne.SignalAndWait();
            lock (to) // refund waits
                Console.Error.WriteLine("never");
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void EnterBoth(Action outer, Action inner)
    {
        outer();
        bothHoldOne.SignalAndWait();
        inner();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Hog(object gate, ref int owner)
    {
        lock (gate) // queue waits
        {
            Volatile.Write(ref owner, ThreadId());
            Thread.Sleep(Timeout.Infinite); // owner sleeps
        }
    }

    private static Thread Start(string name, ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true, Name = name };
        thread.Start();
        return thread;
    }

    /// <summary>A thread that spins is in that state too, but only for moments.</summary>
    private static void AwaitBlocked(Thread thread)
    {
        for (var blocked = Stopwatch.StartNew(); blocked.ElapsedMilliseconds < 50; Thread.Sleep(1))
            if (!thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin))
                blocked.Restart();
    }

    private static int ThreadId() => int.Parse(Path.GetFileName(new FileInfo("/proc/thread-self").LinkTarget));
}
