using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;

namespace Apps;

/// <summary>Does what a careless profiler would stall, and ends in the ways that would trouble one.</summary>
public sealed class Harm : Scenario
{
    private static readonly object Gate = new();
    private static object sink;
    private readonly List<Func<int>> methods = new();
    private int compiled;
    private long longestGap;

    /// <summary>Threads that allocate, throw and contend, so that every kind of event flows.</summary>
    public void Churn(int threads, int pauseMilliseconds)
    {
        for (int i = 0; i < threads; i++)
            Loop(() => MakeEvents(pauseMilliseconds));
    }

    private static void MakeEvents(int pauseMilliseconds)
    {
        for (int i = 0; i < 20; i++)
            sink = new byte[10_000];
        try
        {
            lock (Gate)
                throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
            Thread.Sleep(pauseMilliseconds);
        }
    }

    /// <summary>Creating an EventSource takes the lock that the runtime holds while it stops a session.</summary>
    public void CreateEventSources() => Loop(() =>
    {
        new EventSource("Harm-" + Rounds()).Dispose();
        Thread.Sleep(5);
    });

    /// <summary>Compiles methods and keeps them, so that a rundown lists them.</summary>
    public void Compile(int count)
    {
        for (int i = 0; i < count; i++)
            methods.Add(CompileOne());
    }

    private Func<int> CompileOne()
    {
        var method = new DynamicMethod("Compiled" + Interlocked.Increment(ref compiled), typeof(int), null);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4_1);
        code.Emit(OpCodes.Ret);
        var function = method.CreateDelegate<Func<int>>();
        function();
        return function;
    }

    public void KeepCompiling() => Loop(() =>
    {
        long start = Stopwatch.GetTimestamp();
        sink = CompileOne();
        longestGap = Math.Max(longestGap, Stopwatch.GetTimestamp() - start);
        Thread.Sleep(1);
    });

    /// <summary>The longest that <see cref="KeepCompiling"/> took for one method, since this was last asked.</summary>
    public double LongestCompileMilliseconds() => Interlocked.Exchange(ref longestGap, 0) * 1000.0 / Stopwatch.Frequency;

    /// <summary>Runs this program as a child and gives its exit status.</summary>
    public int RunChild(int status)
    {
        using Process child = Process.Start(Environment.ProcessPath, [Environment.GetCommandLineArgs()[0], "Basic", $"Exit {status}"]);
        child.WaitForExit();
        return child.ExitCode;
    }

    public void ExitAsChildDoes(int status) => Environment.Exit(RunChild(status));

    /// <summary>Becomes a new runtime with the same pid and start time, which runs a scenario.</summary>
    public void Exec(string scenario) =>
        execv(Environment.ProcessPath, [Environment.ProcessPath, Environment.GetCommandLineArgs()[0], scenario, null]);

    public void Crash() => Environment.FailFast("asked to crash");

    [DllImport("libc")]
    private static extern int execv(string path, string[] arguments);
}
