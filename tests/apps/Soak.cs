using System;
using System.Diagnostics;
using System.Linq;
using System.Net.Http;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Hosting;

namespace Apps;

/// <summary>Light workloads that never stop making something new: stacks, methods or threads.</summary>
public sealed class Soak : Scenario
{
    private const int Depth = 40;

    private readonly object gate = new();
    private readonly object[] recent = new object[2000];
    private readonly Random random = new(1);
    private long made;
    private volatile int delayMs = 1;

    /// <summary>Computes, allocates, keeps, throws and locks under a new stack and a new dynamic method each time.</summary>
    public void NeverRepeat(int pauseMs)
    {
        Loop(() =>
        {
            ThroughNewMethod(() =>
            {
                for (int i = 0; i < 8; i++)
                    Left(random.NextInt64(), Depth);
            });
            Thread.Sleep(pauseMs);
        });
        Loop(() =>
        {
            lock (gate)
                Thread.Sleep(2);
            Thread.Sleep(50);
        });
    }

    /// <summary>Serves one route, under a new stack each time, and calls it ten times a second.</summary>
    public void Serve()
    {
        WebApplication server = Loopback.SlimServer();
        server.MapGet("/orders/{id}", async (long id) =>
        {
            await Task.Delay(delayMs);
            return Left(id, Depth);
        });
        server.Start();
        var client = new HttpClient { BaseAddress = new Uri(server.Urls.First()) };
        Loop(() =>
        {
            _ = client.GetStringAsync($"/orders/{Random.Shared.NextInt64()}");
            Thread.Sleep(100);
        });
    }

    /// <summary>Has two troubles in turn, each for 12 s: requests that pile up, and a long wait for a lock.</summary>
    public void HaveTroubles(int calmSeconds)
    {
        var held = new object();
        Loop(() =>
        {
            Thread.Sleep(TimeSpan.FromSeconds(calmSeconds));
            delayMs = 3000;
            Thread.Sleep(12_000);
            delayMs = 1;
            Thread.Sleep(TimeSpan.FromSeconds(calmSeconds));
            lock (held)
            {
                new Thread(() => { lock (held) { } }) { IsBackground = true }.Start();
                Thread.Sleep(12_000);
            }
        });
    }

    /// <summary>Each thread causes an event, which makes the runtime keep a record of it for the session.</summary>
    public void ChurnThreads(int perSecond)
    {
        var clock = Stopwatch.StartNew();
        Loop(() =>
        {
            for (; made < clock.Elapsed.TotalSeconds * perSecond; made++)
            {
                var thread = new Thread(Work);
                thread.Start();
                thread.Join();
            }
            Thread.Sleep(10);
        });
    }

    /// <summary>The same work again and again.</summary>
    public void Repeat() => Loop(() =>
    {
        Work();
        Thread.Sleep(10);
    });

    /// <summary>Collects regularly, so that the size of the managed heap does not hide native growth.</summary>
    public void KeepCollecting() => Loop(() =>
    {
        GC.Collect();
        Thread.Sleep(1000);
    });

    private void ThroughNewMethod(Action action)
    {
        var method = new DynamicMethod("Made" + made++, null, new[] { typeof(Action) });
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke"));
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Action<Action>>()(action);
    }

    // The bits of `path` choose the frames. Using the result prevents tail calls.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private int Left(long path, int depth) =>
        1 + (depth == 0 ? Leaf() : (path & 1) == 0 ? Left(path >> 1, depth - 1) : Right(path >> 1, depth - 1));

    [MethodImpl(MethodImplOptions.NoInlining)]
    private int Right(long path, int depth) =>
        2 + (depth == 0 ? Leaf() : (path & 1) == 0 ? Left(path >> 1, depth - 1) : Right(path >> 1, depth - 1));

    private int Leaf()
    {
        lock (gate)
            Work();
        return 0;
    }

    private void Work()
    {
        recent[Random.Shared.Next(recent.Length)] = new byte[10_000];
        Thread.SpinWait(200);
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { }
    }
}
