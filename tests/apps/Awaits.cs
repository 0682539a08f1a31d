using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;

namespace Apps;

/// <summary>Awaits of every kind. Each is timed under the name in its comment, and Waited gives the nanoseconds.</summary>
public sealed class Awaits : Scenario
{
    private readonly ConcurrentDictionary<string, long> waited = new();

    public long Waited(string name) => waited[name];

    public void Forget() => waited.Clear();

    /// <summary>Runs callers of one of the methods below, side by side, each for some rounds.</summary>
    public void Run(string method, int callers, int rounds)
    {
        var work = GetType().GetMethod(method).CreateDelegate<Func<Task>>(this);
        Task.WaitAll(Enumerable.Range(0, callers).Select(_ => Task.Run(() => Caller(work, rounds))).ToArray());
    }

    private static async Task Caller(Func<Task> work, int rounds)
    {
        for (int i = 0; i < rounds; i++)
            await work();
    }

    public async Task Split()
    {
        using (Time("long"))
            await Middle(75); // long
        using (Time("short"))
            await Middle(25); // short
    }

    private static async Task Middle(int milliseconds) => await Forward(milliseconds);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Task Forward(int milliseconds)
    {
        Task task = Inner(milliseconds);
        GC.KeepAlive(task);
        return task;
    }

    private static async Task Inner(int milliseconds) => await Task.Delay(milliseconds);

    public async Task Both() => await Task.WhenAll(Branch("slow branch", 80), Branch("quick branch", 20), Pair()); // all

    private async Task Branch(string name, int milliseconds)
    {
        using (Time(name))
            await Task.Delay(milliseconds); // branch
    }

    private async Task Pair() => await Task.WhenAll(Enumerable.Range(0, 2).Select(_ => Branch("paired", 40))); // pair

    public async Task Value()
    {
        using (Time("value"))
            await Inside(); // value
    }

    private static async ValueTask Inside() => await Task.Delay(50);

    public async Task FromChannel()
    {
        Channel<int> channel = Channel.CreateUnbounded<int>();
        using var timer = new Timer(_ => channel.Writer.TryWrite(0), null, 50, Timeout.Infinite);
        using (Time("channel"))
            await channel.Reader.ReadAsync(); // channel
    }

    public async Task Iterate()
    {
        await Task.Delay(1);
        await foreach (int item in Items())
            GC.KeepAlive(item);
    }

    private async IAsyncEnumerable<int> Items()
    {
        for (int i = 0; i < 2; i++)
        {
            using (Time("item"))
                await Inner(25); // item
            yield return i;
        }
    }

    public async Task Throttled()
    {
        using var gate = new SemaphoreSlim(0);
        using var timer = new Timer(_ => gate.Release(), null, 50, Timeout.Infinite);
        using (Time("semaphore"))
            await gate.WaitAsync(); // semaphore
    }

    public async Task Cancelled()
    {
        using var source = new CancellationTokenSource(50);
        using var gate = new SemaphoreSlim(0);
        try
        {
            await GiveUp(gate, source.Token);
        }
        catch (OperationCanceledException) { }
    }

    private async Task GiveUp(SemaphoreSlim gate, CancellationToken token)
    {
        using (Time("cancelled"))
            await gate.WaitAsync(token); // cancelled
    }

    public async Task Limited()
    {
        using (Time("limited"))
            await Inner(50).WaitAsync(TimeSpan.FromMinutes(1)); // limited
    }

    public async Task Offloaded()
    {
        using (Time("offloaded"))
            await Task.Run(async () => await Inner(50)); // offloaded
    }

    /// <summary>What it starts and forgets does not take the blame for its own wait.</summary>
    public async Task Forgetful()
    {
        _ = Inner(60);
        using (Time("forgetful"))
            await Task.Delay(50); // forgetful
    }

    /// <summary>The second await answers only for what is left of the task.</summary>
    public async Task Late()
    {
        Task early = Inner(100);
        await Task.Delay(50);
        using (Time("late"))
            await early; // late
    }

    private readonly List<Task> hung = new();

    public void Hang(int callers)
    {
        for (int i = 0; i < callers; i++)
            hung.Add(Caller(Never, 1));
    }

    private static async Task Never() => await new TaskCompletionSource().Task; // never

    public void Tick()
    {
        hung.Add(Poll());
        hung.Add(Beat());
    }

    private static async Task Poll()
    {
        while (true)
            await Task.Delay(20);
    }

    private static async Task Beat()
    {
        using var timer = new PeriodicTimer(TimeSpan.FromMilliseconds(20));
        while (await timer.WaitForNextTickAsync()) { }
    }

    private Timing Time(string name) => new(waited, name, Stopwatch.GetTimestamp());

    private readonly record struct Timing(ConcurrentDictionary<string, long> Sums, string Name, long Start) : IDisposable
    {
        public void Dispose()
        {
            long nanoseconds = Stopwatch.GetElapsedTime(Start).Ticks * 100;
            Sums.AddOrUpdate(Name, nanoseconds, (_, sum) => sum + nanoseconds);
        }
    }
}
