using System;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Apps;

[EventSource(Name = "Test-Shop")]
internal sealed class ShopSource : EventSource
{
    public static readonly ShopSource Log = new();

    public static class Keywords
    {
        public const EventKeywords Audit = (EventKeywords)0x20;
    }

    [Event(1)]
    public void Everything(bool flag, byte u8, sbyte i8, short i16, ushort u16, int i32, uint u32, long i64, ulong u64,
        float f32, double f64, char letter, string text, Guid guid, DateTime when, DayOfWeek day) =>
        WriteEvent(1, flag, u8, i8, i16, u16, i32, u32, i64, u64, f32, f64, letter, text, guid, when, day);

    [Event(2)]
    public void Blob(byte[] bytes) => WriteEvent(2, bytes);

    [Event(3, Level = EventLevel.Verbose, Keywords = Keywords.Audit)]
    public void Audited(int number) => WriteEvent(3, number);

    [Event(4)]
    public void Numbered(int number, string padding) => WriteEvent(4, number, padding);

    [Event(5)]
    public void CheckoutStart() => WriteEvent(5);

    [Event(6)]
    public void CheckoutStop() => WriteEvent(6);

    [Event(7)]
    public void PayStart() => WriteEvent(7);

    [Event(8)]
    public void PayStop() => WriteEvent(8);
}

[EventSource(Name = "Test-Lists")]
internal sealed class ListSource : EventSource
{
    public static readonly ListSource Log = new();

    private ListSource() : base(EventSourceSettings.EtwSelfDescribingEventFormat) { }

    [Event(1)]
    public void Lists(int[] sizes, long[] none, bool paid) => WriteEvent(1, sizes, none, paid);
}

/// <summary>Writes events whose fields are known.</summary>
public sealed class Events : Scenario
{
    private static readonly EventSource Free = new("Test-Free", EventSourceSettings.EtwSelfDescribingEventFormat);
    private static readonly DateTime When = new(2024, 2, 29, 12, 34, 56, 789, DateTimeKind.Utc);
    private static readonly Guid Id = new("00112233-4455-6677-8899-aabbccddeeff");
    private readonly PollingCounter depth = new("queue-depth", ShopSource.Log, () => 42.5);

    public void Fields()
    {
        ShopSource.Log.Everything(true, 200, -100, -30000, 60000, int.MinValue, uint.MaxValue, long.MinValue,
            ulong.MaxValue, 0.1f, 1e-300, 'é', "a\"\\\n\u001b[0m\u009b日本😀\ud800", Id, When, DayOfWeek.Friday);
        ShopSource.Log.Blob(new byte[] { 1, 2, 255 });
        ShopSource.Log.Audited(7);
        Free.Write("Order", new
        {
            Paid = true,
            Customer = new { Name = "Ada", Address = new { Zip = 12345, Known = false } },
            Price = 19.99m,
            Ratio = double.NaN,
        });
        ListSource.Log.Lists(new[] { 1, -2, 3 }, Array.Empty<long>(), true);
    }

    /// <summary>One activity within another, which ends on another thread.</summary>
    public void Nested() => NestedAsync().Wait();

    private static async Task NestedAsync()
    {
        ShopSource.Log.CheckoutStart();
        ShopSource.Log.PayStart();
        await Task.Yield();
        ShopSource.Log.Numbered(0, "");
        ShopSource.Log.PayStop();
        ShopSource.Log.CheckoutStop();
    }

    /// <summary>Numbers its events in time order, on threads that take turns.</summary>
    public void Relay(int count)
    {
        int next = 0;
        object turn = new();
        Parallel.Invoke(Run, Run, Run);

        void Run()
        {
            for (bool more = true; more; Thread.Yield())
                lock (turn)
                    if (more = next < count)
                        ShopSource.Log.Numbered(next++, "");
        }
    }

    public void Flood(int count)
    {
        string padding = new('x', 1000);
        for (int i = 0; i < count; i++)
            ShopSource.Log.Numbered(i, padding);
    }

    /// <summary>Writes an event from under precompiled code that nothing has run before.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void UnderFramework() => System.Text.RegularExpressions.Regex.Replace("a", "a", Evaluate);

    private static string Evaluate(System.Text.RegularExpressions.Match match)
    {
        ShopSource.Log.Numbered(1, "");
        return "";
    }

    public void Throw()
    {
        try { throw new InvalidOperationException("out of tea"); }
        catch (InvalidOperationException) { }
    }
}
