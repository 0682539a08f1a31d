using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Waits for a lock or an event that another thread holds. Commands return the nanoseconds waited.</summary>
public sealed class LockWaits : Scenario
{
    private readonly object gate = new();

    public long ForMonitor(int times, int milliseconds) =>
        Contend(times, milliseconds, () => Monitor.Enter(gate), () => Monitor.Exit(gate), () => EnterMonitor(gate));

    /// <summary>System.Threading.Lock, of .NET 9 and later.</summary>
    public long ForLock(int times, int milliseconds)
    {
        Type type = Type.GetType("System.Threading.Lock", throwOnError: true);
        object instance = Activator.CreateInstance(type);
        Action enter = type.GetMethod("Enter").CreateDelegate<Action>(instance);
        Action exit = type.GetMethod("Exit").CreateDelegate<Action>(instance);
        return Contend(times, milliseconds, enter, exit, () => EnterLock(enter, exit));
    }

    public long ForEvent(int times, int milliseconds)
    {
        using var open = new ManualResetEvent(false);
        return Contend(times, milliseconds, () => open.Reset(), () => open.Set(), () => AwaitEvent(open));
    }

    private static long Contend(int times, int milliseconds, Action take, Action release, Action wait)
    {
        TimeSpan waited = TimeSpan.Zero;
        for (int i = 0; i < times; i++)
        {
            take();
            var waiter = new Thread(() =>
            {
                long start = Stopwatch.GetTimestamp();
                wait();
                waited += Stopwatch.GetElapsedTime(start);
            });
            waiter.Start();
            while (!waiter.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin))
                Thread.Sleep(1);
            Thread.Sleep(milliseconds);
            release();
            waiter.Join();
        }
        return waited.Ticks * 100;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void EnterMonitor(object gate)
    {
        lock (gate) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void EnterLock(Action enter, Action exit)
    {
        enter();
        exit();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void AwaitEvent(WaitHandle handle) => handle.WaitOne();
}
