using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Apps;

/// <summary>Throws known numbers of exceptions, from code and from the processor.</summary>
public sealed class Throws : Scenario
{
    public const string Secret = "password=hunter2";

    private static int[] missing = null;
    private byte[] kept;

    public void Invalid(int times) => Swallow(ThrowInvalid, times);

    public void NullReference(int times) => Swallow(ReadMissing, times);

    /// <summary>Two throws each time: the first, and the rethrow.</summary>
    public void Rethrown(int times) => Swallow(Rethrow, times);

    /// <summary>Two throws each time: the first, and the one at the await.</summary>
    public void Awaited(int times) => Swallow(() => AwaitFailureAsync().Wait(0), times);

    /// <summary>So that the heap and lock profiles hold something too.</summary>
    public void KeepAndContend()
    {
        kept = new byte[5_000_000];
        var holder = new Thread(() => { lock (kept) Thread.Sleep(200); });
        holder.Start();
        while (Monitor.TryEnter(kept) && holder.IsAlive)
            Monitor.Exit(kept);
        lock (kept)
            holder.Join();
    }

    private static void Swallow(Action action, int times)
    {
        for (int i = 0; i < times; i++)
        {
            try { action(); }
            catch (SystemException) { }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void ThrowInvalid() => throw new InvalidOperationException(Secret);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void ReadMissing() => missing[0]++;

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void ThrowFormat() => throw new FormatException();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Rethrow()
    {
        try { ThrowFormat(); }
        catch (FormatException) { throw; }
    }

    private static async Task AwaitFailureAsync()
    {
        try { await FailAsync(); }
        catch (TimeoutException) { }
    }

    private static async Task FailAsync()
    {
        await Task.CompletedTask;
        throw new TimeoutException();
    }
}
