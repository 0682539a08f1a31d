using System.Diagnostics;
using System.Linq;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>Handlers with ASP.NET Core's own async methods above them, in a service that times its requests.</summary>
public sealed class Middleware : Scenario
{
    private long waited;
    private int entered;

    /// <summary>The nanoseconds of all requests since the last call.</summary>
    public long Waited() => Interlocked.Exchange(ref waited, 0);

    /// <summary>How many requests the middleware has passed on, and now waits for.</summary>
    public int Entered() => Volatile.Read(ref entered);

    /// <summary>Returns its URL. Only /orders has a middleware.</summary>
    public string Serve()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication server = builder.Build();
        server.UseWhen(context => context.Request.Path == "/orders", branch => branch.Use(Enter).Use(Time));
        server.MapPost("/orders", Place);
        server.MapGet("/news", Listen);
        server.Start();
        return server.Urls.First();
    }

    public sealed record Order(int Milliseconds);

    private async Task Time(HttpContext context, RequestDelegate next)
    {
        long start = Stopwatch.GetTimestamp();
        await next(context); // middleware
        Count(start);
        Interlocked.Decrement(ref entered);
    }

    /// <summary>The call returns only once the middleware has reached its await.</summary>
    private Task Enter(HttpContext context, RequestDelegate next)
    {
        Task rest = next(context);
        Interlocked.Increment(ref entered);
        return rest;
    }

    private static async Task Place(Order order) => await Task.Delay(order.Milliseconds); // handler

    private async Task Listen()
    {
        Channel<int> channel = Channel.CreateUnbounded<int>();
        using var timer = new Timer(_ => channel.Writer.TryWrite(0), null, 200, Timeout.Infinite);
        long start = Stopwatch.GetTimestamp();
        await channel.Reader.ReadAsync(); // channel
        Count(start);
    }

    private void Count(long start) => Interlocked.Add(ref waited, Stopwatch.GetElapsedTime(start).Ticks * 100);
}
