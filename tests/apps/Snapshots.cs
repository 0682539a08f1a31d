using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Apps;

/// <summary>Heaps of known shapes and sizes, and the application's own account of what a snapshot did to it.</summary>
public sealed class Snapshots : Scenario
{
    private sealed class Link
    {
        public Link Next;
    }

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

    private sealed class Voucher
    {
        public decimal Amount = 1, Spent = 2, Left = 3;
    }

    private static Link chain;
    private static readonly Dictionary<int, Customer> Customers = new();
    private static readonly List<object> Kept = new();
    private static object garbage;

    /// <summary>A list of the smallest objects that there are: 24 bytes and one reference each.</summary>
    public void Chain(int count)
    {
        for (int i = 0; i < count; i++)
            chain = new Link { Next = chain };
    }

    /// <summary>Five objects for each five asked for: a customer, a name, a list, its array and a purchase.</summary>
    public void Shop(int objects)
    {
        for (int i = 0; i < objects / 5; i++)
        {
            var customer = new Customer { Name = "customer " + i };
            customer.Purchases.Add(new Purchase { Buyer = customer, Cents = i });
            Customers[Customers.Count] = customer;
        }
    }

    /// <summary>An array that points at one object over and over: the most references that a byte of heap can hold.</summary>
    public void References(int count)
    {
        var references = new object[count];
        Array.Fill(references, new object());
        Kept.Add(references);
    }

    public void Buffers(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            var buffer = new byte[1 << 20];
            Array.Fill(buffer, (byte)1);
            Kept.Add(buffer);
        }
    }

    public void Native(int megabytes)
    {
        byte[] ones = new byte[1 << 20];
        Array.Fill(ones, (byte)1);
        for (int i = 0; i < megabytes; i++)
            Marshal.Copy(ones, 0, Marshal.AllocHGlobal(ones.Length), ones.Length);
    }

    public void Vouchers(int count)
    {
        for (int i = 0; i < count; i++)
            Kept.Add(new Voucher()); // line: voucher
    }

    public void Secret(string text) => Kept.Add(new object[] { text, System.Text.Encoding.ASCII.GetBytes(text) });

    /// <summary>Throws all the time, so that a daemon takes exceptions in bursts.</summary>
    public void Storm() => Loop(() =>
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException exception)
        {
            garbage = exception;
        }
    });

    public void Churn() => Loop(() => garbage = new byte[200]);

    public int FullCollections() => GC.CollectionCount(2);

    public int Collections() => GC.CollectionCount(0);

    public double PausedSeconds() => GC.GetTotalPauseDuration().TotalSeconds;
}
