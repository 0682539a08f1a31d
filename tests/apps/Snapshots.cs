using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

namespace Apps;

/// <summary>Heaps of known shapes, and static fields that are hard to name. A field's size says which one it is.</summary>
public sealed class Snapshots : Scenario
{
    private sealed class Customer
    {
        public string Name;
        public List<Purchase> Purchases = new();
    }

    private sealed class Purchase
    {
        public Customer Buyer;
        public long Cents;
    }

    public class Crate(int megabytes)
    {
        public readonly byte[] Bytes = new byte[megabytes * 1_000_000];
    }

    public sealed class Barrel(int megabytes) : Crate(megabytes);

    public sealed class Sack(int megabytes) : Crate(megabytes);

    public struct Pallet
    {
        public Crate Top;
    }

    public static class Depot
    {
        public static class Cellar
        {
            public static volatile Crate Deepest;
        }

        public static Crate Latest { get; set; }

        public static Pallet Loaded;

        [ThreadStatic] public static Crate InHand;
    }

    public static class Shelf<T>
    {
        public static T Reserve;

        public sealed class Label;
    }

    // Namesakes: two that their types tell apart, one that its neighbours do, and one that nothing does.
    public static class East
    {
        public static List<Barrel> Rows;
        public static Barrel Sample;
        public static object Middle;
        public static object Undecided;

        public sealed class Tag;
    }

    public static class West
    {
        public static object Undecided;
        public static List<Sack> Rows;
        public static Sack Sample;

        public sealed class Tag;
    }

    public static class Harbour
    {
        public static object FirstInHarbour = new(), Middle, LastInHarbour = new();
        public static byte[] AlsoInPlugin;
    }

    private static readonly Dictionary<int, Customer> Customers = new();
    private static readonly List<object> Vault = new();

    /// <summary>In fives: a customer, a name, a list, its array and a purchase.</summary>
    public void Shop(int objects)
    {
        for (int i = 0; i < objects / 5; i++)
        {
            var customer = new Customer { Name = "customer " + i };
            customer.Purchases.Add(new Purchase { Buyer = customer, Cents = i });
            Customers[Customers.Count] = customer;
        }
    }

    /// <summary>A little garbage all the time, so that a session is never silent.</summary>
    public void Trickle() => Loop(() =>
    {
        GC.KeepAlive(new byte[50_000]);
        Thread.Sleep(10);
    });

    /// <summary>On a thread that then ends, so that no stack keeps a stale reference.</summary>
    private static void Apart(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    public void FillStatics()
    {
        Apart(() =>
        {
            Depot.Cellar.Deepest = new Crate(1);
            Depot.Latest = new Crate(2);
            Depot.Loaded = new Pallet { Top = new Crate(3) };
            Shelf<Crate>.Reserve = new Crate(4);
            West.Rows = [new Sack(5)];
            West.Sample = new Sack(6);
            Harbour.Middle = new Crate(7);
            West.Undecided = new Crate(8);
            GC.KeepAlive(Harbour.FirstInHarbour);
        });
        Depot.InHand = new Crate(9);
    }

    public void Namesakes(int east, int west) => Apart(() =>
    {
        for (int i = 0; i < east + west; i++)
            Vault.Add(i < east ? new East.Tag() : new West.Tag());
        Vault.AddRange([new East.Tag[1], new West.Tag[1][], new Shelf<int>.Label(), Remember(east)]);
    });

    private static Func<int> Remember(int number) => () => number;

    /// <summary>From bytes, so that nothing outside the process can read its metadata.</summary>
    public void LoadPlugin(string path) =>
        Apart(() => Assembly.Load(File.ReadAllBytes(path)).GetType("Plugin").GetMethod("Fill").Invoke(null, null));

    /// <summary>Its pages are never touched.</summary>
    public void Huge(int elements) => Vault.Add(GC.AllocateUninitializedArray<long>(elements));

    /// <summary>Keeps the text in three forms, and returns the address of one.</summary>
    public long Secret(string text)
    {
        byte[] bytes = Encoding.ASCII.GetBytes(text);
        Vault.Add(new object[] { text, bytes, BitConverter.ToInt64(bytes) });
        return GCHandle.Alloc(bytes, GCHandleType.Pinned).AddrOfPinnedObject() - 2 * IntPtr.Size;
    }
}
