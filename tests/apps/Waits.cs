using System;
using System.Collections.Concurrent;
using System.IO.Pipes;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

namespace Apps;

/// <summary>Blocks one thread for ever in each of the framework's usual ways.</summary>
public sealed class Waits : Scenario
{
    private readonly ConcurrentBag<object> kept = new();

    public void Start()
    {
        var listener = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        listener.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        listener.Listen(2);
        Socket Connect()
        {
            var client = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
            client.Connect(listener.LocalEndPoint);
            kept.Add(listener.Accept());
            return client;
        }
        Socket blocking = Connect(), asynchronous = Connect();
        var pipe = new AnonymousPipeServerStream(PipeDirection.In);
        var readWrite = new ReaderWriterLockSlim();
        readWrite.EnterWriteLock();
        var signal = new object();
        Thread main = Thread.CurrentThread;
        kept.Add(new Timer(_ => { }, null, 3_600_000, 0));
        kept.Add(asynchronous.ReceiveAsync(new byte[1], SocketFlags.None));
        Task.Run(() => { }).Wait();

        Action[] waits =
        {
            () => Thread.Sleep(Timeout.Infinite),
            () => main.Join(),
            () => new ManualResetEvent(false).WaitOne(),
            () => WaitHandle.WaitAny(new WaitHandle[] { new AutoResetEvent(false), new Semaphore(0, 1) }),
            () => new ManualResetEventSlim().Wait(),
            () => new SemaphoreSlim(0).Wait(),
            () => Task.Delay(Timeout.Infinite).Wait(),
            () => new BlockingCollection<int>().Take(),
            () => readWrite.EnterReadLock(),
            () => { lock (signal) Monitor.Wait(signal); },
            () => listener.Accept(),
            () => blocking.Receive(new byte[1]),
            () => blocking.Poll(-1, SelectMode.SelectRead),
            () => pipe.ReadByte(),
        };
        foreach (Action wait in waits)
            new Thread(() => wait()) { IsBackground = true }.Start();
    }
}
