using System;
using System.Collections.Generic;
using System.Linq;
using System.Net.Http;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>Faults that go on until the process ends, each on a marked line.</summary>
public sealed class Troubles : Scenario
{
    private static readonly List<byte[]> Receipts = new();
    private volatile int delayMs = 2;
    private ulong state = 1;

    public void Starve() => Loop(() =>
    {
        ThreadPool.QueueUserWorkItem(_ => LoadQuote());
        Thread.Sleep(50);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int LoadQuote()
    {
        Task<int> fetch = FetchAsync();
        return fetch.Result; // blocks
    }

    private static async Task<int> FetchAsync()
    {
        await Task.Delay(4000);
        return 1;
    }

    public void Induce() => Loop(() =>
    {
        Tidy();
        Thread.Sleep(200);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void Tidy()
    {
        GC.Collect(); // collects
        state++;
    }

    public void Spin() => Loop(Stir);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private void Stir()
    {
        for (int i = 0; i < 1_000_000; i++) state = (state * 6364136223846793005) ^ (state >> 29); // spins
    }

    public void Keep() => Loop(() =>
    {
        Receipts.Add(new byte[50_000]);
        Thread.Sleep(50);
    });

    public void LeakNative() => Loop(() =>
    {
        Scribble();
        Thread.Sleep(100);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static unsafe void Scribble()
    {
        byte* block = (byte*)NativeMemory.Alloc(200_000);
        for (int i = 0; i < 200_000; i += 1000) block[i] = 1; // touches
    }

    /// <summary>Serves one route, and calls it twenty times a second.</summary>
    public void Serve()
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication server = builder.Build();
        server.MapGet("/rates/{id}", (int id) => RateAsync());
        server.Start();
        var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(server.Urls.First()) };
        client.GetStringAsync("/rates/0").Wait();
        Loop(() =>
        {
            _ = client.GetStringAsync("/rates/1");
            Thread.Sleep(50);
        });
    }

    public void SlowDown() => delayMs = 800;

    private async Task<string> RateAsync()
    {
        await Task.Yield();
        await Task.Delay(delayMs); // awaits
        return "1.0";
    }
}
