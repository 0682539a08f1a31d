using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Apps;

/// <summary>Works below a dynamic method whose name may be too long for an event.</summary>
public sealed class LongName : Scenario
{
    private static long sink;

    public void Start(int length)
    {
        var method = new DynamicMethod(new string('x', length), null, null, typeof(LongName));
        ILGenerator il = method.GetILGenerator();
        MethodInfo callee = typeof(LongName).GetMethod(nameof(Callee), BindingFlags.NonPublic | BindingFlags.Static);
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Call, callee); // Made a jump, so half of the work lies directly under Caller.
        il.Emit(OpCodes.Ret);
        var run = method.CreateDelegate<Action>();
        Loop(() => Caller(run));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Caller(Action run)
    {
        run();
        sink++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Callee()
    {
        for (int i = 0; i < 500; i++)
            sink = sink * 31 + i;
    }
}
