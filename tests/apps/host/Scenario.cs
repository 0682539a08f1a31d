using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading;

namespace Apps;

/// <summary>A program with a known profile. Its public methods are the commands that a test can send.</summary>
public abstract class Scenario
{
    private readonly List<Thread> loops = new();
    private volatile bool stopping;
    private long rounds;

    /// <summary>Repeats <paramref name="round"/> on a new thread until <see cref="Stop"/>.</summary>
    protected void Loop(Action round, string threadName = "worker")
    {
        var thread = new Thread(() => Repeat(round)) { IsBackground = true, Name = threadName };
        loops.Add(thread);
        thread.Start();
    }

    private void Repeat(Action round)
    {
        while (!stopping)
        {
            round();
            Interlocked.Increment(ref rounds);
        }
    }

    /// <summary>Ends all loops, and waits for them.</summary>
    public void Stop()
    {
        stopping = true;
        foreach (Thread thread in loops)
            thread.Join();
        loops.Clear();
        stopping = false;
    }

    /// <summary>Rounds finished by all loops: the work done.</summary>
    public long Rounds() => Interlocked.Read(ref rounds);

    /// <summary>Rounds a second, over the next milliseconds.</summary>
    public double Rate(int milliseconds)
    {
        var watch = Stopwatch.StartNew();
        long before = Rounds();
        Thread.Sleep(milliseconds);
        return (Rounds() - before) / watch.Elapsed.TotalSeconds;
    }

    /// <summary>Starts threads that sleep for ever in <see cref="SleepForever"/>.</summary>
    public void Sleepers(int count)
    {
        for (int i = 0; i < count; i++)
            new Thread(SleepForever, 256 * 1024) { IsBackground = true, Name = "sleeper" }.Start();
    }

    private static void SleepForever()
    {
        while (true)
            Thread.Sleep(Timeout.Infinite);
    }

#if NET8_0_OR_GREATER
    public int Pid() => Environment.ProcessId;
#else
    public int Pid() => Process.GetCurrentProcess().Id;
#endif

    public void Sleep(int milliseconds) => Thread.Sleep(milliseconds);

    public void Exit(int status) => Environment.Exit(status);

    public void Collect() => GC.Collect();

    public long AllocatedBytes() => GC.GetTotalAllocatedBytes(precise: true);
}
