using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>Idle until told otherwise. For tests that just need a .NET process, of any version.</summary>
public sealed class Basic : Scenario
{
    private static long sink;

    /// <summary>Keeps one thread in <see cref="Compute"/>, with a pause after each millisecond or so.</summary>
    public void Spin(int pauseMilliseconds = 0) => Loop(() =>
    {
        Compute();
        if (pauseMilliseconds > 0)
            Thread.Sleep(pauseMilliseconds);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Compute()
    {
        long value = sink;
        for (int i = 0; i < 1_000_000; i++)
            value = value * 31 + i;
        sink = value;
    }
}
