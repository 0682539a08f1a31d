using System;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Light workloads that never stop making something new: stacks, methods or threads.</summary>
public sealed class Soak : Scenario
{
    private const int Depth = 40;

    private readonly object gate = new();
    private readonly object[] recent = new object[2000];
    private readonly Random random = new(1);
    private long made;

    /// <summary>Computes, allocates, keeps, throws and locks under a new stack and a new dynamic method each time.</summary>
    public void NeverRepeat()
    {
        Loop(() =>
        {
            ThroughNewMethod(() =>
            {
                for (int i = 0; i < 8; i++)
                    Left(random.NextInt64(), Depth);
            });
            Thread.Sleep(10);
        });
        Loop(() =>
        {
            lock (gate)
                Thread.Sleep(2);
            Thread.Sleep(50);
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
        recent[random.Next(recent.Length)] = new byte[10_000];
        Thread.SpinWait(200);
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { }
    }
}
