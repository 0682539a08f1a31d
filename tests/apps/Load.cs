using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Text;
using System.Threading;

namespace Apps;

/// <summary>Saturates a server on loopback, and notes when each request ended and how long it took.</summary>
public sealed class Load : Scenario
{
    private const int Pipeline = 64;
    private readonly List<(long EndNs, long TookNs)> log = new();
    private bool logs;

    public void StartLog(int capacity)
    {
        lock (log)
        {
            log.Clear();
            log.Capacity = capacity;
            logs = true;
        }
    }

    /// <summary>Two 64-bit numbers a request, in the order of their ends, by CLOCK_MONOTONIC.</summary>
    public void SaveLog(string path)
    {
        lock (log)
            logs = false;
        using var file = new BinaryWriter(File.Create(path));
        foreach (var (endNs, tookNs) in log)
        {
            file.Write(endNs);
            file.Write(tookNs);
        }
    }

    /// <summary>Requests a path again and again, over one connection. The reply must be chunked.</summary>
    public void Request(int port, string path) =>
        Exchange(port, 1, [$"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"], "\r\n0\r\n\r\n");

    /// <summary>The same with pipelines of Redis commands on strings, a counter and a sorted set. The connections
    /// take turns: Garnet stays with one that answers at once, and starves the others for a time that is all chance.</summary>
    public void Commands(int port, int connections)
    {
        var random = new Random(1);
        string[] Command() => random.Next(16) switch
        {
            0 => ["INCR", $"count:{random.Next(100)}"],
            1 => ["ZADD", $"board:{random.Next(10)}", $"{random.Next(1000)}", $"player:{random.Next(1000)}"],
            < 6 => ["SET", $"key:{random.Next(10_000)}", new string('v', 64)],
            _ => ["GET", $"key:{random.Next(10_000)}"],
        };
        static string Encode(string[] words) => $"*{words.Length}\r\n" + string.Concat(words.Select(word => $"${word.Length}\r\n{word}\r\n"));
        string Batch() => string.Concat(Enumerable.Range(1, Pipeline).Select(i => Encode(i < Pipeline ? Command() : ["PING"])));
        Exchange(port, connections, Enumerable.Range(0, 200 * connections).Select(_ => Batch()).ToArray(), "+PONG\r\n");
    }

    /// <summary>Starts an HTTP server that does the least that it can, for a proxy to call. Returns its port.</summary>
    public int Serve()
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        new Thread(() =>
        {
            while (true)
                new Thread(Answer) { IsBackground = true }.Start(listener.AcceptSocket());
        })
        { IsBackground = true }.Start();
        return ((IPEndPoint)listener.LocalEndpoint).Port;
    }

    private static void Answer(object connection)
    {
        using var socket = (Socket)connection;
        byte[] reply = Encoding.ASCII.GetBytes($"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n100\r\n{new string('x', 256)}\r\n0\r\n\r\n");
        byte[] request = new byte[4096];
        while (socket.Receive(request, SocketFlags.None, out _) > 0)
            socket.Send(reply, SocketFlags.None, out _);
    }

    private void Exchange(int port, int connections, string[] texts, string lastBytes)
    {
        byte[][] requests = texts.Select(Encoding.ASCII.GetBytes).ToArray();
        byte[] end = Encoding.ASCII.GetBytes(lastBytes), reply = new byte[1 << 20];
        var waiting = new Queue<(Socket Socket, long Start)>();
        int turn = 0;
        void Send(Socket socket)
        {
            waiting.Enqueue((socket, Stopwatch.GetTimestamp()));
            socket.Send(requests[turn = (turn + 1) % requests.Length]);
        }
        for (int i = 0; i < connections; i++)
        {
            var socket = new Socket(SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
            socket.Connect(IPAddress.Loopback, port);
            Send(socket);
        }
        Loop(() =>
        {
            var (socket, start) = waiting.Dequeue();
            for (int size = 0; !reply.AsSpan(0, size).EndsWith(end);)
                size += socket.Receive(reply.AsSpan(size)) is > 0 and int read ? read : throw new SocketException();
            lock (log)
            {
                long now = Stopwatch.GetTimestamp();
                if (logs)
                    log.Add((now, now - start));
            }
            Send(socket);
        });
    }
}
