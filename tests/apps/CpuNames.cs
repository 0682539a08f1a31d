using System;
using System.Collections.Generic;
using System.Linq;
using System.Net.Http;
using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using System.Xml.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>Code that is hard to name.</summary>
public sealed class CpuNames : Scenario
{
    private const MethodImplOptions Fixed = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    private static long sink;
    private static int made;

    /// <summary>Spends time in each kind of method that the compiler generates.</summary>
    public void Generated() => Loop(() =>
    {
        CheckoutAsync().Wait();
        _ = Items().Count();
        new Box<double>().Fill();
        WithLambda();
        WithLocalFunction();
    });

    /// <summary>Runs precompiled framework code that nothing has called before.</summary>
    public void Framework() => Loop(() =>
    {
        string xml = new XElement("list", Enumerable.Range(0, 50).Select(i => new XElement("item", i))).ToString();
        sink += XDocument.Parse(xml).Descendants("item").OrderBy(item => item.Value).Count();
        sink += Regex.Matches(xml, @"<(\w+)>\d+</\1>").Count;
        sink += BigInteger.Pow(7, 500).ToString().Length;
    });

    /// <summary>Runs generic code that the framework has precompiled for all reference types.</summary>
    public void Sorting() => Loop(() =>
    {
        var set = new SortedSet<string>(StringComparer.Ordinal);
        for (int i = 0; i < 1000; i++)
            set.Add(i.ToString());
    });

    /// <summary>Spends its time in the runtime's stubs: it stores references and calls through an interface.</summary>
    public void Stubs() => Loop(() => StoreAndCall(new object[2], new IComparable[] { 1, 2L, "3" }));

    /// <summary>Serves JSON on a free loopback port, and requests it from two threads. Needs ASP.NET Core.</summary>
    public void Web()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        WebApplication server = builder.Build();
        server.Urls.Add("http://127.0.0.1:0");
        server.MapGet("/orders/{id}", (int id) => Enumerable.Range(id, 30).ToDictionary(i => $"line {i}"));
        server.StartAsync().Wait();
        var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        string url = server.Urls.First() + "/orders/7";
        for (int i = 0; i < 2; i++)
            Loop(() => JsonDocument.Parse(client.GetStringAsync(url).Result).Dispose());
    }

    /// <summary>
    /// Makes, runs and drops code, whose addresses are then reused. <see cref="CallRed"/> calls only methods named
    /// Red, and <see cref="CallBlue"/> only those named Blue.
    /// </summary>
    public void Churn(bool assemblies) => Loop(() =>
    {
        bool red = Random.Shared.Next(2) == 0;
        string name = (red ? "Red" : "Blue") + made++;
        Action code = assemblies ? InNewAssembly(name) : AsDynamicMethod(name);
        if (red)
            CallRed(code);
        else
            CallBlue(code);
        if (made % 8 == 0)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    });

    /// <summary>Nearly all time goes to collections, under <see cref="CollectNow"/>.</summary>
    public void Collections()
    {
        var live = Enumerable.Range(0, 300_000).Select(i => new object[1]).ToList();
        Loop(() => CollectNow(live));
    }

    /// <summary>Most time goes to compiling.</summary>
    public void Compilations() => Loop(() => AsDynamicMethod("Once", steps: 1, copies: 100)());

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void StoreAndCall(object[] slots, IComparable[] items)
    {
        for (int i = 0; i < 10_000; i++)
        {
            ref object slot = ref slots[i & 1];
            for (int store = 0; store < 8; store++)
                slot = items;
            sink += items[i % 3].CompareTo(null);
        }
    }

    [MethodImpl(Fixed)]
    private static void CollectNow(object live)
    {
        GC.Collect();
        GC.KeepAlive(live);
    }

    // Through a method with a frame, since one without hides its caller.
    [MethodImpl(Fixed)]
    private static void CallRed(Action code) => Call(code);

    [MethodImpl(Fixed)]
    private static void CallBlue(Action code) => Call(code);

    [MethodImpl(Fixed)]
    private static void Call(Action code) => code();

    private static Action AsDynamicMethod(string name, int steps = 3_000_000, int copies = 1)
    {
        var method = new DynamicMethod(name, null, null);
        EmitLoops(method.GetILGenerator(), steps, copies);
        return method.CreateDelegate<Action>();
    }

    private static Action InNewAssembly(string name)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), AssemblyBuilderAccess.RunAndCollect);
        TypeBuilder type = assembly.DefineDynamicModule(name).DefineType("Plugin");
        EmitLoops(type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static).GetILGenerator(), 3_000_000, 1);
        return type.CreateType().GetMethod(name).CreateDelegate<Action>();
    }

    private static void EmitLoops(ILGenerator il, int steps, int copies)
    {
        for (int i = 0; i < copies; i++)
        {
            LocalBuilder left = il.DeclareLocal(typeof(int));
            Label again = il.DefineLabel();
            il.Emit(OpCodes.Ldc_I4, steps);
            il.Emit(OpCodes.Stloc, left);
            il.MarkLabel(again);
            il.Emit(OpCodes.Ldloc, left);
            il.Emit(OpCodes.Ldc_I4_1);
            il.Emit(OpCodes.Sub);
            il.Emit(OpCodes.Dup);
            il.Emit(OpCodes.Stloc, left);
            il.Emit(OpCodes.Brtrue, again);
        }
        il.Emit(OpCodes.Ret);
    }

    [MethodImpl(Fixed)]
    private static void Work()
    {
        for (int i = 0; i < 100_000; i++)
            sink += i;
    }

    private static async Task CheckoutAsync()
    {
        await Task.Yield();
        Work();
    }

    private static IEnumerable<int> Items()
    {
        Work();
        yield return 1;
    }

    private static void WithLambda() => Call([MethodImpl(Fixed)] () => Work());

    private static void WithLocalFunction()
    {
        Helper();

        [MethodImpl(Fixed)]
        static void Helper() => Work();
    }

    private sealed class Box<T>
    {
        [MethodImpl(Fixed)]
        public void Fill() => Work();
    }
}
