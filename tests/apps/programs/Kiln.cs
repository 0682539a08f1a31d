// Does one known round of work for an outside recorder, and prints the CPU time of its parts.
// Kiln Bricks|Tiles FOLDER: it makes FOLDER/ready-WARE, awaits FOLDER/go, works, makes FOLDER/done-WARE and awaits
// FOLDER/stop. The two wares burn in methods of different names.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Pottery;

[EventSource(Name = "Pottery-Kiln")]
public sealed class KilnEvents : EventSource
{
    public static readonly KilnEvents Log = new();

    [Event(1)]
    public void Fired(string ware, int number) => WriteEvent(1, ware, number);
}

public static class Shelf<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Stack<TOther>(List<T> items, TOther other) => Kiln.Burn(60);
}

public static class Kiln
{
    private static readonly object Door = new();
    private static object kept;
    private static long sum;

    [DllImport("libc")]
    private static extern int clock_gettime(int clock, long[] time);

    private static double ThreadMs()
    {
        long[] time = new long[2];
        _ = clock_gettime(3, time);
        return time[0] * 1e3 + time[1] / 1e6;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static void Burn(int ms)
    {
        for (double end = ThreadMs() + ms; ThreadMs() < end;)
            for (int i = 0; i < 200_000; i++)
                sum = sum * 31 + i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Bricks() => Burn(600);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Tiles() => Burn(300);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Glaze() => Burn(200);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Cool() => Thread.Sleep(500);

    // The recorder drops events unless it gets time to read them.
    private static void Breathe() => Thread.Sleep(20);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Mould()
    {
        for (int i = 0; i < 20_000; i++)
        {
            kept = new byte[1000];
            if (i % 200 == 0)
                Breathe();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Crack()
    {
        for (int i = 0; i < 25; i++)
        {
            try { throw new InvalidOperationException("cracked"); } catch (InvalidOperationException) { }
            Breathe();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Queue()
    {
        using var held = new ManualResetEventSlim();
        var holder = new Thread(() =>
        {
            lock (Door)
            {
                held.Set();
                Thread.Sleep(400);
            }
        });
        holder.Start();
        held.Wait();
        lock (Door)
            sum++;
        holder.Join();
    }

    private static async Task DryAsync()
    {
        await Task.Yield();
        Burn(60);
    }

    private static void Time(string name, Action work)
    {
        double cpu = ThreadMs();
        var clock = Stopwatch.StartNew();
        work();
        Console.WriteLine($"{Environment.ProcessId} {name} {ThreadMs() - cpu:F0} {clock.Elapsed.TotalMilliseconds:F0}");
    }

    private static void Meet(string folder, string made, string awaited)
    {
        File.WriteAllText(Path.Combine(folder, made), "");
        while (!File.Exists(Path.Combine(folder, awaited)))
            Thread.Sleep(100);
    }

    public static void Main(string[] arguments)
    {
        string ware = arguments[0];
        _ = KilnEvents.Log.IsEnabled();
        Time("Start", () => Burn(1));
        Meet(arguments[1], $"ready-{ware}", "go");
        Time(ware, ware == "Bricks" ? Bricks : Tiles);
        Time("Glaze", Glaze);
        Time("Cool", Cool);
        Time("Mould", Mould);
        Time("Crack", Crack);
        Time("Queue", Queue);
        Time("Stack", () => Shelf<string>.Stack([], 1));
        DryAsync().Wait();
        for (int i = 1; i <= 3; i++)
        {
            Breathe();
            KilnEvents.Log.Fired(ware, i);
        }
        Meet(arguments[1], $"done-{ware}", "stop");
    }
}
