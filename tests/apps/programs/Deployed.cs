using System;
using System.Collections.Generic;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Corner.Shop_Floor;

/// <summary>
/// A program with a known profile that uses no reflection, so it can be published in any form. Each argument, and then
/// each line of input, is a command and a number. A line is answered as a scenario does.
/// </summary>
internal static class Deployed
{
    private static void Main(string[] args)
    {
        foreach (string command in args)
            Execute(command.Split(' '));
        for (string line; (line = Console.ReadLine()) != null;)
            Console.WriteLine("ok " + Execute(line.Split(' ')).ToString(CultureInfo.InvariantCulture));
    }

    private static long Execute(string[] words)
    {
        int count = words.Length > 1 ? int.Parse(words[1], CultureInfo.InvariantCulture) : 0;
        return words[0] switch
        {
            "Pid" => Environment.ProcessId,
            "Compute" => Till.Compute(count),
            "ComputeOnThread" => OnSmallThread(() => Till.Compute(count)),
            "Shapes" => Till.Shapes(count),
            "Clear" => OnSmallThread(() => Store.Clear(count)),
            "Allocate" => Store.Allocate(count),
            "Leak" => Store.Leak(count),
            "Throw" => Door.Throw(count),
            "Contend" => Door.Contend(count),
            "Collect" => Collect(count),
            "Exit" => Exit(count),
            _ => throw new ArgumentException(words[0]),
        };
    }

    private static long OnSmallThread(Func<long> work)
    {
        long result = 0;
        var thread = new Thread(() => result = work(), 128 * 1024);
        thread.Start();
        thread.Join();
        return result;
    }

    private static long Collect(int times)
    {
        for (int i = 0; i < times; i++)
            GC.Collect();
        return GC.CollectionCount(2);
    }

    private static long Exit(int status)
    {
        Environment.Exit(status);
        return 0;
    }
}

internal static class Till
{
    private static int steps = 100_000;

    /// <summary>Three quarters of the time go to <see cref="Add_Tax"/>, and the rest to <see cref="Round"/>.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Compute(int milliseconds)
    {
        long sum = 1;
        for (long end = CpuMilliseconds() + milliseconds; CpuMilliseconds() < end;)
        {
            steps = 50_000 + (steps * 7919 + 1) % 100_003; // rounds of one length could keep step with the sampling
            sum += Add_Tax(sum); // calls Add_Tax
            sum += Round(sum); // calls Round
        }
        return sum & 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Add_Tax(long value)
    {
        for (int i = 0; i < 3 * steps; i++) value = value * value + i; // taxes
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Round(long value)
    {
        for (int i = 0; i < steps; i++) value = value * value - i; // rounds
        return value;
    }

    /// <summary>Spends its time in members whose names a compiler has to spell in some way of its own.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Shapes(int milliseconds)
    {
        long sum = 1;
        Func<long, long> lambda = [MethodImpl(MethodImplOptions.NoInlining)] (value) => Round(value) + 1;
        for (long end = CpuMilliseconds() + milliseconds; CpuMilliseconds() < end;)
        {
            var drawer = new Drawer<string>(sum);
            sum += drawer.Total + drawer.Count(sum) + drawer.Count(sum, 2) + Pick<int>(sum) + lambda(sum);
        }
        return sum & 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Pick<T>(long value) => Round(value) + Unsafe.SizeOf<T>();

    private sealed class Drawer<T>
    {
        private readonly long cash;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public Drawer(long value) => cash = Round(value) + 2;

        public long Total
        {
            [MethodImpl(MethodImplOptions.NoInlining)]
            get => Round(cash) + 3;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public long Count(long value) => Round(value) + cash;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public long Count(long value, int more) => Round(value) + cash + more;
    }

    [DllImport("libc", EntryPoint = "clock")]
    private static extern long Clock();

    /// <summary>Of the whole process, so that a busy machine changes no profile.</summary>
    public static long CpuMilliseconds() => Clock() / 1000;
}

internal static class Store
{
    private static readonly List<IntPtr> Leaked = new();
    private static object latest;

    /// <summary>Returns the bytes, by the runtime's own count.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Allocate(int megabytes)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < megabytes * 1024; i++)
            latest = new long[125]; // allocates
        GC.KeepAlive(latest);
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [DllImport("libc", EntryPoint = "memset")]
    private static extern IntPtr Fill(IntPtr memory, int value, nint size);

    /// <summary>Spends its time in the C library.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Clear(int milliseconds)
    {
        IntPtr block = Marshal.AllocHGlobal(1 << 22);
        for (long end = Till.CpuMilliseconds() + milliseconds; Till.CpuMilliseconds() < end;)
            Fill(block, 0, 1 << 22);
        Marshal.FreeHGlobal(block);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Leak(int megabytes)
    {
        const int Size = 16 * 1024;
        for (int i = 0; i < megabytes * 64; i++)
            Leaked.Add(Fill(Marshal.AllocHGlobal(Size), 1, Size));
        return (long)megabytes << 20;
    }
}

internal static class Door
{
    private static readonly object Latch = new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Throw(int times)
    {
        int caught = 0;
        for (int i = 0; i < times; i++)
        {
            try { Refuse(); }
            catch (InvalidOperationException) { caught++; }
        }
        return caught;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Refuse() => throw new InvalidOperationException("closed"); // throws

    /// <summary>Another thread waits for a lock that is held until the runtime has counted the wait.</summary>
    public static long Contend(int times)
    {
        for (int i = 0; i < times; i++)
        {
            var waiter = new Thread(Queue);
            lock (Latch)
            {
                waiter.Start();
                while ((waiter.ThreadState & ThreadState.WaitSleepJoin) == 0)
                    Thread.Sleep(1);
                Thread.Sleep(20);
            }
            waiter.Join();
        }
        return Monitor.LockContentionCount;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Queue()
    {
        lock (Latch) // waits
            GC.KeepAlive(Latch);
    }
}
