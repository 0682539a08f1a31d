using System;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Apps;

/// <summary>A light, steady load, and a spike of CPU in one method. For the web page and for top.</summary>
public sealed class Spike : Scenario
{
    private static long sink;
    private static object garbage;
    private Action named;

    public void Steady() => Loop(() =>
    {
        Innocent();
        Thread.Sleep(10);
    });

    /// <summary>Keeps the calling thread in <see cref="Guilty"/>.</summary>
    public void Burn(int milliseconds)
    {
        var clock = Stopwatch.StartNew();
        while (clock.ElapsedMilliseconds < milliseconds)
            Guilty();
    }

    public void KeepBurning() => Loop(() => Burn(10));

    /// <summary>Throws and catches, each time in a dynamic method of the given name.</summary>
    public void ThrowFrom(string name, int times)
    {
        var method = new DynamicMethod(name, typeof(void), Type.EmptyTypes, typeof(Spike).Module);
        ILGenerator code = method.GetILGenerator();
        code.ThrowException(typeof(InvalidOperationException));
        named = method.CreateDelegate<Action>();
        for (int i = 0; i < times; i++)
            try { named(); } catch (InvalidOperationException) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Innocent() => garbage = new byte[50_000];

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Guilty()
    {
        long value = sink;
        for (int i = 0; i < 500_000; i++)
            value = (value ^ i) * 33;
        sink = value;
    }
}
