using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Apps;

/// <summary>Holds memory in every way that there is. Each way has a type of its own, with a buffer of a known size.</summary>
public sealed class Holders : Scenario
{
    public abstract class Load
    {
        public byte[] Buffer = new byte[100_000];
    }

    public sealed class Subscriber : Load
    {
        public void OnChange() => Buffer[0]++;
    }

    public sealed class OnStack : Load;
    public sealed class InHandle : Load;
    public sealed class PerThread : Load;
    public sealed class OfGeneric : Load;
    public sealed class InStruct : Load;
    public sealed class InProperty : Load;
    public sealed class Shared : Load;
    public sealed class WeaklySeen : Load;
    public sealed class Key;
    public sealed class Attached : Load;
    public sealed class Orphan : Load;
    public sealed class Twin : Load;

    public sealed class Unfinalized : Load
    {
        ~Unfinalized() => Buffer[0]++;
    }

    public sealed class Blocker(ManualResetEventSlim entered)
    {
        ~Blocker()
        {
            entered.Set();
            Thread.Sleep(Timeout.Infinite);
        }
    }

    public sealed class Link
    {
        public Link Next;
    }

    public sealed class Branch
    {
        public List<Branch> Children = new();
    }

    public struct Pair
    {
        public InStruct Value;
        public int Number;
    }

    public static class Prices
    {
        public static event Action Changed;

        public static void Change() => Changed();
    }

    public static class Pool<T>
    {
        public static T Spare;
    }

    // Two classes with a field of one name. Their types tell the first pair apart, and nothing the second.
    public static class North
    {
        public static List<int> Stock;
        public static object Either;
    }

    public static class South
    {
        public static Dictionary<int, int> Stock;
        public static object Either;
    }

    private static readonly ConditionalWeakTable<Key, Load> Extras = new();
    private static readonly List<object> WeakOnes = new();
    private static Link chain;
    private static Branch tree;
    private static object web;
    private static Pair pair;
    private static Shared[] left, right;
    private static WeaklySeen strong;
    private static Key key;
    private static readonly TaskCompletionSource Never = new();
    [ThreadStatic] private static PerThread scratch;

    private static InProperty Current { get; set; }

    public void Subscribe(int count)
    {
        for (int i = 0; i < count; i++)
            Prices.Changed += new Subscriber().OnChange;
    }

    public void Chain(int length)
    {
        for (int i = 0; i < length; i++)
            chain = new Link { Next = chain };
    }

    /// <summary>Objects in one array, each with this many references to others that are picked at random.</summary>
    public void Web(int count, int references)
    {
        var random = new Random(1);
        var knots = new object[count][];
        for (int i = 0; i < count; i++)
            knots[i] = new object[references];
        foreach (object[] knot in knots)
            for (int i = 0; i < references; i++)
                knot[i] = knots[random.Next(count)];
        web = knots;
    }

    /// <summary>Returns the bytes of the tree, by the runtime's own count.</summary>
    public long Tree(int depth)
    {
        Grow(1);
        long before = GC.GetAllocatedBytesForCurrentThread();
        tree = Grow(depth);
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    private static Branch Grow(int depth)
    {
        var branch = new Branch();
        for (int i = 0; i < 3 && depth > 0; i++)
            branch.Children.Add(Grow(depth - 1));
        return branch;
    }

    /// <summary>On a thread that then ends, so that no stack keeps a stale reference.</summary>
    public void HoldInEveryWay()
    {
        var thread = new Thread(Hold);
        thread.Start();
        thread.Join();
        Park(() => scratch = new PerThread());
        ParkWithLocal();
    }

    private static void Hold()
    {
        GCHandle.Alloc(new InHandle());
        GCHandle.Alloc(new short[50_000], GCHandleType.Pinned);
        Pool<OfGeneric>.Spare = new OfGeneric();
        pair = new Pair { Value = new InStruct(), Number = 1 };
        Current = new InProperty();
        var shared = new Shared();
        (left, right) = (new[] { shared }, new[] { shared });
        strong = new WeaklySeen();
        WeakOnes.Add(new WeakReference(strong));
        WeakOnes.Add(new WeakReference<WeaklySeen>(strong, trackResurrection: true));
        WeakOnes.Add(new WeakReference(new Orphan()));
        key = new Key();
        Extras.Add(key, new Attached());
        Extras.Add(new Key(), new Orphan());
        North.Stock = new List<int>(10_000);
        South.Stock = new Dictionary<int, int>(10_000);
        South.Either = new Twin();
    }

    private static void Park(Action before)
    {
        using var done = new ManualResetEventSlim();
        new Thread(() =>
        {
            before();
            done.Set();
            Thread.Sleep(Timeout.Infinite);
        })
        { IsBackground = true }.Start();
        done.Wait();
    }

    private static void ParkWithLocal()
    {
        using var done = new ManualResetEventSlim();
        new Thread(() =>
        {
            var local = new OnStack();
            done.Set();
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(local);
        })
        { IsBackground = true }.Start();
        done.Wait();
    }

    /// <summary>Blocks the finalizer thread for ever, and leaves objects in its queue.</summary>
    public void JamFinalizers(int count)
    {
        var entered = new ManualResetEventSlim();
        Drop(() => new Blocker(entered));
        entered.Wait();
        for (int i = 0; i < count; i++)
            Drop(() => new Unfinalized());
    }

    private static void Drop(Func<object> make)
    {
        var thread = new Thread(() => make());
        thread.Start();
        thread.Join();
        GC.Collect();
    }

    /// <summary>Leaves calls that never end: plain ones, and ones that each wait for three at once.</summary>
    public void Hang(int checkouts, int batches)
    {
        for (int i = 0; i < checkouts; i++)
            _ = CheckoutAsync();
        for (int i = 0; i < batches; i++)
            _ = BatchAsync();
    }

    /// <summary>Calls that have ended, and whose tasks are kept.</summary>
    public void Finish(int count)
    {
        var signal = new TaskCompletionSource();
        for (int i = 0; i < count; i++)
            WeakOnes.Add(FinishedAsync(signal.Task));
        signal.SetResult();
    }

    /// <summary>One call that never ends for each other way to wait, and as many as asked that wait for one task.</summary>
    public void HangInEveryWay(int readers)
    {
        Task load = LoadAsync();
        for (int i = 0; i < readers; i++)
            _ = ReadAsync(load);
        _ = RaceAsync();
        _ = TypedBatchAsync();
        _ = RunAsync();
        _ = ContinueAsync();
        _ = LaterAsync();
        _ = PooledCallerAsync();
        _ = ConsumeAsync();
        _ = RecurseAsync(500);
        _ = new Stage<string>().PassAsync(1);
        Forget();
        var other = new TaskCompletionSource<Task>();
        other.SetResult(circle = PingAsync(PongAsync(other.Task)));
        SynchronizationContext.SetSynchronizationContext(new OwnContext());
        _ = InContextAsync();
        SynchronizationContext.SetSynchronizationContext(null);
        Idle.Add(IdleItemsAsync().GetAsyncEnumerator());
        _ = Idle[0].MoveNextAsync().AsTask();
        Go.SetResult();
        _ = WalkAsync();
    }

    private sealed class OwnContext : SynchronizationContext;

    private sealed class Stage<T>
    {
        public async Task<TItem> PassAsync<TItem>(TItem item)
        {
            await CallBankAsync();
            return item;
        }
    }

    private static readonly List<IAsyncEnumerator<int>> Idle = new();
    private static readonly TaskCompletionSource Go = new();
    private static Task circle;

    private static async Task LoadAsync() => await Never.Task;

    private static async Task ReadAsync(Task load) => await load;

    private static async Task RaceAsync() => await Task.WhenAny(CallBankAsync(), Task.Delay(TimeSpan.FromDays(1)));

    private static async Task TypedBatchAsync() =>
        await Task.WhenAll(ChargeAsync().AsTask(), ChargeAsync().AsTask()).WaitAsync(TimeSpan.FromDays(1));

    private static async Task RunAsync() => await Go.Task.ContinueWith(_ => CallBankAsync(), new Inline()).Unwrap();

    private sealed class Inline : TaskScheduler
    {
        protected override void QueueTask(Task task) => TryExecuteTask(task);

        protected override bool TryExecuteTaskInline(Task task, bool wasQueued) => false;

        protected override IEnumerable<Task> GetScheduledTasks() => [];
    }

    private static async Task ContinueAsync() => await CallBankAsync().ContinueWith(_ => { });

    /// <summary>Has started a call, but waits for something else first.</summary>
    private static async Task LaterAsync()
    {
        Task started = StartedEarlyAsync();
        await Never.Task;
        await started;
    }

    private static async Task StartedEarlyAsync() => await Never.Task;

    private static async Task PooledCallerAsync() => await PooledAsync();

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    private static async ValueTask PooledAsync() => await CallBankAsync();

    private static async Task ConsumeAsync()
    {
        await foreach (int item in ItemsAsync())
            GC.KeepAlive(item);
    }

    private static async IAsyncEnumerable<int> ItemsAsync()
    {
        yield return 1;
        await CallBankAsync();
    }

    /// <summary>Has awaited once, and now stands at a `yield return`.</summary>
    private static async IAsyncEnumerable<int> IdleItemsAsync()
    {
        await Go.Task;
        yield return 1;
    }

    /// <summary>Its state machine has the loop's enumerator after the awaiter.</summary>
    private static async Task WalkAsync()
    {
        await Task.CompletedTask;
        foreach (string step in new List<string> { "pay", "ship" })
            await CallBankAsync();
    }

    private static async Task RecurseAsync(int depth) => await (depth > 0 ? RecurseAsync(depth - 1) : CallBankAsync());

    private static async void Forget() => await CallBankAsync();

    // These two wait for each other.
    private static async Task PingAsync(Task pong) => await pong;

    private static async Task PongAsync(Task<Task> ping) => await await ping;

    private static async Task InContextAsync() => await CallBankAsync();

    private static async Task FinishedAsync(Task signal) => await signal;

    private static async Task CheckoutAsync() => await ChargeAsync().ConfigureAwait(false);

    private static async ValueTask<int> ChargeAsync()
    {
        await CallBankAsync().WaitAsync(TimeSpan.FromDays(1));
        return 1;
    }

    private static async Task CallBankAsync() => await Never.Task;

    private static async Task BatchAsync() => await Task.WhenAll(ItemAsync(), ItemAsync(), ItemAsync());

    private static async Task ItemAsync() => await Task.Delay(TimeSpan.FromDays(1));
}
