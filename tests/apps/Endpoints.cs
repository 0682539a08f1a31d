using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using System.Net.Http;
using System.Net.Sockets;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Mvc;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

[Route("api/[controller]")]
public sealed class StockController : ControllerBase
{
    [HttpGet("{sku}")]
    public string Get(string sku) => sku;
}

/// <summary>A service whose routes take a known time, or fail.</summary>
public sealed class Endpoints : Scenario
{
    private readonly ConcurrentDictionary<string, ConcurrentQueue<double>> seconds = new();
    private readonly TaskCompletionSource released = new();
    private readonly MeterListener listener = new();

    /// <summary>Returns its port.</summary>
    public int Serve()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.SetMinimumLevel(LogLevel.Critical);
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Services.AddControllers().AddApplicationPart(typeof(StockController).Assembly);
        WebApplication server = builder.Build();
        server.MapControllers();
        server.MapGet("/ping", async _ => await Task.Yield());
        server.MapGet("/fast/{user}", () => Spin(1));
        server.MapGet("/slow/{id:int}", () => Task.Delay(150));
        server.MapGet("/wait/{ms}", (int ms) => Task.Delay(ms));
        server.MapGet("/status/{code}", (int code) => Results.StatusCode(code));
        server.Map("/files/{**path}", () => "");
        server.MapGet("/throw/{what}", Throw);
        server.MapGet("/hang/{ticket}", () => released.Task);
        var plain = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        var signing = new HttpClient(new Signer(plain) { InnerHandler = new SocketsHttpHandler { UseProxy = false } });
        server.MapGet("/call", async (string url) => (await plain.GetAsync(url)).Dispose());
        server.MapGet("/signed-call", async (string url) => (await signing.GetAsync(url)).Dispose());
        server.Start();
        return new Uri(server.Urls.First()).Port;
    }

    /// <summary>Keeps the durations that ASP.NET Core itself measures.</summary>
    public void Measure()
    {
        listener.InstrumentPublished = (instrument, _) =>
        {
            if (instrument.Name == "http.server.request.duration")
                listener.EnableMeasurementEvents(instrument);
        };
        listener.SetMeasurementEventCallback<double>((_, value, tags, _) =>
        {
            foreach (var tag in tags)
                if (tag.Key == "http.route")
                    seconds.GetOrAdd((string)tag.Value, _ => new()).Enqueue(value);
        });
        listener.Start();
    }

    public double MeasuredMs(string route, double quantile)
    {
        double[] sorted = seconds[route].Order().ToArray();
        return 1000 * sorted[(int)Math.Ceiling(quantile * sorted.Length) - 1];
    }

    /// <summary>Calls a path as fast as it answers, or so many times a second in all. A round is one request.</summary>
    public void Ping(int port, int clients, int perSecond = 0, string path = "/ping")
    {
        byte[] request = System.Text.Encoding.ASCII.GetBytes($"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n");
        long start = Stopwatch.GetTimestamp(), before = Rounds();
        for (int i = 0; i < clients; i++)
        {
            var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
            socket.Connect("127.0.0.1", port);
            byte[] answer = new byte[1024];
            Loop(() =>
            {
                while (perSecond > 0 && Rounds() - before > Stopwatch.GetElapsedTime(start).TotalSeconds * perSecond)
                    Thread.Sleep(1);
                socket.Send(request);
                socket.Receive(answer);
            });
        }
    }

    /// <summary>Begins a request that takes so long, again and again, without waiting for the answers.</summary>
    public void Wait(int port, int milliseconds, int pauseMilliseconds)
    {
        var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        Loop(() =>
        {
            _ = client.GetAsync($"http://127.0.0.1:{port}/wait/{milliseconds}");
            Thread.Sleep(pauseMilliseconds);
        });
    }

    /// <summary>Starts programs/Telemetry.cs, and sends what it prints to a file.</summary>
    public void Export(string assembly, string file)
    {
        Console.SetOut(new Splitter(Console.Out, new StreamWriter(file) { AutoFlush = true }));
        Assembly.LoadFrom(assembly).GetType("Telemetry").GetMethod("Start").Invoke(null, null);
    }

    public bool IsCounting() =>
        EventSource.GetSources().Any(source => source.Name == "Microsoft.AspNetCore.Hosting" && source.IsEnabled());

    public void Release() => released.SetResult();

    private static void Spin(double milliseconds)
    {
        long start = Stopwatch.GetTimestamp();
        while (Stopwatch.GetElapsedTime(start).TotalMilliseconds < milliseconds)
        {
        }
    }

    private static async Task Throw(string what)
    {
        await Task.Yield();
        throw new InvalidOperationException($"No stock of {what}");
    }

    /// <summary>The thread that answers commands keeps the console.</summary>
    private sealed class Splitter(TextWriter console, TextWriter file) : StringWriter
    {
        private readonly Thread answering = Thread.CurrentThread;

        public override void WriteLine(string line) => (Thread.CurrentThread == answering ? console : file).WriteLine(line);
    }

    /// <summary>Makes a call of its own before each one, as a handler that fetches tokens does.</summary>
    private sealed class Signer(HttpClient issuer) : DelegatingHandler
    {
        protected override async Task<HttpResponseMessage> SendAsync(HttpRequestMessage request, CancellationToken stop)
        {
            (await issuer.GetAsync(new Uri(request.RequestUri, "/ping"), stop)).Dispose();
            return await base.SendAsync(request, stop);
        }
    }
}
