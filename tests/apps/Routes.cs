using System;
using System.Linq;
using System.Net.Http;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>Two routes that run the same asynchronous code, one with three times the CPU and allocation.</summary>
public sealed class Routes : Scenario
{
    private static long sink;
    private static byte[] kept;

    private static Uri StartServer()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication server = builder.Build();
        server.MapGet("/orders/{id}", () => Handle(3));
        server.MapGet("/users/{id}/cart", () => Handle(1));
        server.MapGet("/ping", async _ => await Task.Yield());
        server.Start();
        return new Uri(server.Urls.First());
    }

    /// <summary>Calls a route that does nothing, as fast as it answers. A round is one request.</summary>
    public void Ping(int clients)
    {
        Uri address = StartServer();
        for (int i = 0; i < clients; i++)
        {
            var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
            socket.Connect(address.Host, address.Port);
            byte[] answer = new byte[1024];
            Loop(() =>
            {
                socket.Send("GET /ping HTTP/1.1\r\nHost: a\r\n\r\n"u8);
                socket.Receive(answer);
            });
        }
    }

    /// <summary>Calls both routes equally often.</summary>
    public void Serve(int clients)
    {
        var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = StartServer() };
        for (int i = 0; i < clients; i++)
            Loop(() => Task.WaitAll(client.GetStringAsync($"/orders/{Random.Shared.Next()}?secret=1"),
                client.GetStringAsync($"/users/{Guid.NewGuid()}/cart")));
    }

    /// <summary>The same two amounts of work under the application's own activities.</summary>
    public void Shop() => Loop(() => Task.WaitAll(Checkout(), Pay()));

    private static async Task Checkout()
    {
        ShopSource.Log.CheckoutStart();
        await Handle(3);
        ShopSource.Log.CheckoutStop();
    }

    private static async Task Pay()
    {
        ShopSource.Log.PayStart();
        await Handle(1);
        ShopSource.Log.PayStop();
    }

    private static async Task<string> Handle(int units)
    {
        Work(units);
        await Task.Yield();
        Work(units);
        await Task.Run(() => Work(units));
        await Task.Delay(1);
        Work(units);

        // A ValueTask's continuation, which the task library's own events do not report.
        Channel<int> channel = Channel.CreateUnbounded<int>();
        using var timer = new Timer(_ => channel.Writer.TryWrite(0), null, 1, Timeout.Infinite);
        await channel.Reader.ReadAsync();
        Work(units);
        return "done";
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Work(int units)
    {
        long value = sink;
        for (int i = 0; i < units * 200_000; i++)
            value = value * 31 + i;
        sink = value;
        for (int i = 0; i < units * 8; i++)
            kept = new byte[Random.Shared.Next(4000)];
    }
}
