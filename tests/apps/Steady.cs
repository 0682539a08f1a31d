using System;
using System.Linq;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;

namespace Apps;

/// <summary>A web service that counts its own CPU time and bytes by method, and a cheap load for it.</summary>
public sealed class Steady : Scenario
{
    private const MethodImplOptions Fixed = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    private const int ThreadCpuClock = 3;

    private static readonly string[] Routes = { "search", "price", "render" };
    private static ulong sink = 1;
    private static object kept;

    private readonly long[] nanoseconds = new long[3];
    private readonly long[] bytes = new long[3];
    private volatile double[] mix = { 1, 1, 1 };

    /// <summary>Returns its port. With equal traffic the routes' CPU time is about 60:30:10, and their bytes 15:25:60.</summary>
    public int Serve()
    {
        WebApplication server = Loopback.SlimServer();
        Map(server, 0, Search);
        Map(server, 1, Price);
        Map(server, 2, Render);
        server.Start();
        return new Uri(server.Urls.First()).Port;
    }

    /// <summary>So far, in <see cref="Search"/> (0), <see cref="Price"/> (1) or <see cref="Render"/> (2).</summary>
    public long NanosecondsOf(int route) => Interlocked.Read(ref nanoseconds[route]);

    public long BytesOf(int route) => Interlocked.Read(ref bytes[route]);

    /// <summary>Requests come at random times, and the routes' mix changes every few seconds.</summary>
    public void Visit(int port, int connections, int meanPauseMs)
    {
        for (int i = 0; i < connections; i++)
        {
            var socket = new Socket(SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
            socket.Connect("127.0.0.1", port);
            var reply = new byte[1024];
            Loop(() =>
            {
                socket.Send(Encoding.ASCII.GetBytes($"GET /{Routes[PickRoute()]} HTTP/1.1\r\nHost: shop\r\n\r\n"));
                if (!reply.AsSpan(0, socket.Receive(reply)).StartsWith("HTTP/1.1 200"u8))
                    throw new InvalidOperationException("the service has failed");
                Thread.Sleep((int)Math.Round(-meanPauseMs * Math.Log(1 - Random.Shared.NextDouble())));
            });
        }
        Loop(() =>
        {
            mix = Routes.Select(_ => 0.5 + Random.Shared.NextDouble()).ToArray();
            Thread.Sleep(Random.Shared.Next(500, 8000));
        });
    }

    private int PickRoute()
    {
        double[] weights = mix;
        double place = Random.Shared.NextDouble() * weights.Sum();
        return place < weights[0] ? 0 : place < weights[0] + weights[1] ? 1 : 2;
    }

    private void Map(WebApplication server, int route, Action<double> work) => server.MapGet(Routes[route], (HttpContext _) =>
    {
        double size = 0.5 + Random.Shared.NextDouble();
        long bytesBefore = GC.GetAllocatedBytesForCurrentThread(), before = ThreadNanoseconds();
        work(size);
        Interlocked.Add(ref nanoseconds[route], ThreadNanoseconds() - before);
        Interlocked.Add(ref bytes[route], GC.GetAllocatedBytesForCurrentThread() - bytesBefore);
    });

    [MethodImpl(Fixed)]
    private static void Search(double size) => Work(size * 560_000, size * 135_000, 1000);

    [MethodImpl(Fixed)]
    private static void Price(double size) => Work(size * 235_000, size * 225_000, 4000);

    [MethodImpl(Fixed)]
    private static void Render(double size) => Work(size * 5_000, size * 540_000, 24_000);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static void Work(double steps, double allocatedBytes, int arrayBytes)
    {
        for (; allocatedBytes > 0; allocatedBytes -= arrayBytes)
            kept = new byte[arrayBytes];
        ulong value = sink;
        for (int i = (int)steps; i > 0; i--)
            value = value * 31 + (ulong)i;
        sink = value;
    }

    private static unsafe long ThreadNanoseconds()
    {
        long* time = stackalloc long[2];
        ClockGetTime(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [DllImport("libc", EntryPoint = "clock_gettime")]
    private static extern unsafe int ClockGetTime(int clock, long* time);
}
