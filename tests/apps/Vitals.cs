using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Http;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>Known amounts of memory, descriptors, collections, queued work and requests; and ways to die.</summary>
public sealed class Vitals : Scenario
{
    private readonly List<object> kept = new();
    private readonly ManualResetEventSlim gate = new();
    private HttpClient client;

    public unsafe void TouchNative(int megabytes)
    {
        nuint bytes = (nuint)megabytes * 1_000_000;
        NativeMemory.Fill(NativeMemory.Alloc(bytes), bytes, 1);
    }

    public void KeepLarge(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            byte[] block = new byte[1_000_000];
            Array.Fill(block, (byte)1);
            kept.Add(block);
        }
    }

    public void OpenFiles(int count)
    {
        for (int i = 0; i < count; i++)
            kept.Add(File.OpenHandle("/dev/null"));
    }

    /// <summary>Each item blocks its thread until <see cref="Unblock"/>.</summary>
    public void Starve(int items)
    {
        for (int i = 0; i < items; i++)
            ThreadPool.QueueUserWorkItem(_ => gate.Wait());
    }

    public void Unblock() => gate.Set();

    public int PoolThreads() => ThreadPool.ThreadCount;

    public void Spin() => Loop(() => Thread.SpinWait(1000));

    public void Listen()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication server = builder.Build();
        server.MapGet("/ok/{id}", (int id) => "ok");
        server.MapGet("/fail", () => Results.StatusCode(500));
        server.MapGet("/hang", () => Task.Delay(Timeout.Infinite));
        server.Start();
        client = new HttpClient(new SocketsHttpHandler { UseProxy = false })
        {
            BaseAddress = new Uri(server.Urls.First()),
            Timeout = Timeout.InfiniteTimeSpan,
        };
    }

    /// <summary>A round is three requests that succeed and one that fails.</summary>
    public void KeepCalling() => Loop(() =>
    {
        foreach (string path in new[] { "/ok/1", "/ok/2", "/ok/3", "/fail" })
            client.GetAsync(path).Result.Dispose();
        Thread.Sleep(100);
    });

    public void Hang(int requests)
    {
        for (int i = 0; i < requests; i++)
            kept.Add(client.GetAsync("/hang"));
    }

    public void Crash()
    {
        new Thread(() => throw new InvalidOperationException("nobody catches this")).Start();
        Thread.Sleep(Timeout.Infinite);
    }
}
