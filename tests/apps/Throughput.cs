using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Threading;

namespace Apps;

/// <summary>Steady work in short rounds, and its rate, for measuring what profiling costs.</summary>
public sealed class Throughput : Scenario
{
    public sealed record Line(string Product, int Quantity, decimal Price);
    public sealed record Order(long Id, string Customer, List<Line> Lines);

    private readonly object gate = new();
    private static object sink;
    private static long number;

    public void Compute() => Loop(() =>
    {
        long value = number;
        for (int i = 0; i < 10_000; i++)
            value = value * 31 + i;
        number = value;
    });

    public void Allocate() => AllocateUnder(0);

    /// <summary>With this many more frames on the stack, which the runtime walks for each event.</summary>
    public void AllocateUnder(int frames) => Loop(() => Under(frames, () =>
    {
        for (int i = 0; i < 1000; i++)
            sink = new byte[200];
    }));

    public void Json()
    {
        var order = new Order(1, "customer", Enumerable.Range(0, 20).Select(i => new Line($"product {i}", i, 9.5m)).ToList());
        Loop(() => sink = JsonSerializer.Deserialize<Order>(JsonSerializer.Serialize(order)));
    }

    public void Throw() => ThrowUnder(0);

    public void ThrowUnder(int frames) => Loop(() => Under(frames, () =>
    {
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { }
    }));

    // Adding to the result keeps the call from becoming a jump.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Under(int frames, Action work)
    {
        if (frames > 0)
            return Under(frames - 1, work) + 1;
        work();
        return 0;
    }

    /// <summary>Four threads take turns at a lock, and nearly every turn begins with a wait.</summary>
    public void Contend()
    {
        for (int i = 0; i < 4; i++)
            Loop(() =>
            {
                lock (gate)
                    Thread.Sleep(1);
                Thread.Sleep(1);
            });
    }

    /// <summary>Maps a megabyte, touches each page of it and unmaps it.</summary>
    public void Fault() => Loop(() => NativeLeaks.Churn(1 << 20));

    public void StartThreads() => Loop(() =>
    {
        var thread = new Thread(() => { }, 256 * 1024);
        thread.Start();
        thread.Join();
    });
}
