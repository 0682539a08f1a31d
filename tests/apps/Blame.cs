using System;
using System.Diagnostics;
using System.Linq;
using System.Net.Http;
using System.Runtime.CompilerServices;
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

/// <summary>Work whose stack holds a method that is not to blame for it.</summary>
public sealed class Blame : Scenario
{
    internal static object Kept;
    private static bool asksForCaller;
    private static bool wasInlined;

    /// <summary>Each time, a method allocates 1 MB of bytes on the stack of the one that completes its task.</summary>
    public void Resume(int times)
    {
        for (int i = 0; i < times; i++)
        {
            var signal = new TaskCompletionSource();
            Task waiting = AllocateAfter(signal.Task);
            Complete(signal);
            waiting.Wait();
        }
    }

    private static async Task AllocateAfter(Task signal)
    {
        await signal;
        Kept = new byte[1_000_000];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Complete(TaskCompletionSource signal) => signal.SetResult();

    /// <summary>Each time, one throw crosses so many awaits.</summary>
    public void Cross(int times, int awaits)
    {
        for (int i = 0; i < times; i++)
        {
            var signal = new TaskCompletionSource();
            Task outermost = Relay(ThrowAfter(signal.Task), awaits);
            Complete(signal);
            Kept = outermost.Exception;
        }
    }

    /// <summary>The same with an exception that is put into a task without a throw, as a socket's is.</summary>
    public void CrossUnthrown(int times, int awaits)
    {
        for (int i = 0; i < times; i++)
        {
            var signal = new TaskCompletionSource();
            Task outermost = Relay(Receive(signal.Task), awaits - 1);
            signal.SetException(new System.IO.EndOfStreamException());
            Kept = outermost.Exception;
        }
    }

    public void CrossForever(int awaits) => Loop(() => Cross(1, awaits));

    private static async Task ThrowAfter(Task signal)
    {
        await signal;
        throw new TimeoutException();
    }

    private static async Task Receive(Task signal) => await signal;

    private static async Task Relay(Task failing, int awaits) => await (awaits > 1 ? Relay(failing, awaits - 1) : failing);

    /// <summary>Allocates 1 MB in Pack each time. Under 30 calls leave both methods unoptimised.</summary>
    public void Ship(int times)
    {
        for (int i = 0; i < times; i++)
            Order(1_000_000);
    }

    /// <summary>Returns once the JIT has inlined Pack into Order.</summary>
    public void WarmUp()
    {
        for (asksForCaller = true; !wasInlined; Thread.Sleep(1))
            Order(1);
        asksForCaller = false;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Order(int bytes) => Pack(bytes) + 1;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static int Pack(int bytes)
    {
        Kept = new byte[bytes];
        return asksForCaller ? NoteCaller() + 1 : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int NoteCaller()
    {
        wasInlined = new StackFrame(1).GetMethod().Name == nameof(Order);
        return 0;
    }

    /// <summary>Two handlers that get inlined allocate 1 MB each a round, and the middleware above them 0.5 MB.</summary>
    public void Serve(int rounds) => Web.Serve(rounds);

    private static class Web
    {
        public static void Serve(int rounds)
        {
            WebApplicationBuilder builder = WebApplication.CreateBuilder();
            builder.Logging.ClearProviders();
            builder.WebHost.UseUrls("http://127.0.0.1:0");
            builder.Services.AddControllers().AddApplicationPart(typeof(ReportController).Assembly);
            WebApplication server = builder.Build();
            server.UseMiddleware<Audit>();
            server.MapControllers();
            server.MapGet("/minimal", Minimal);
            server.Start();
            var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new(server.Urls.First()) };
            for (int i = 0; i < 2 * rounds; i++)
                client.GetStringAsync(i % 2 == 0 ? "/report" : "/minimal").Wait();
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        private static void Minimal() => Kept = new long[125_000];
    }
}

public sealed class Audit(RequestDelegate next)
{
    public async Task InvokeAsync(HttpContext context)
    {
        Blame.Kept = new short[125_000];
        await next(context);
    }
}

public sealed class ReportController
{
    [HttpGet("/report")]
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public void Get() => Blame.Kept = new long[125_000];
}
