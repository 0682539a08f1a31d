using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Apps;

/// <summary>Async methods that use the CPU before and after they are resumed.</summary>
public sealed class AsyncWork : Scenario
{
    private long sum;

    public void Work() => Loop(Round);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void Round()
    {
        var signal = new TaskCompletionSource();
        Task outer = Outer(signal.Task); // starts
        signal.SetResult();
        outer.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private async Task Outer(Task signal)
    {
        sum++;
        await Forward(signal); // awaits
        Burn(); // last
        sum++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private Task Forward(Task signal)
    {
        sum++;
        Task inner = Inner(signal); // forwards
        sum++;
        return inner;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private async Task Inner(Task signal)
    {
        Burn(); // before
        await signal;
        Burn(); // after
        sum++;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private void Burn()
    {
        for (int i = 0; i < 200_000; i++)
            sum = sum * 31 + i;
    }
}
