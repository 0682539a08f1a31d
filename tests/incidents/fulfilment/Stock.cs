namespace Fulfilment;

public sealed class Stock
{
    readonly object shelves = new();
    long onShelves = 1_000_000_000;

    public Ledger Ledger { get; } = new();

    public void Reserve(int parcels)
    {
        lock (shelves)
        {
            onShelves -= parcels;
            Ledger.Book(parcels);
        }
    }

    public long Count()
    {
        lock (shelves) // deadlock-callback: Stock.Count
            return onShelves;
    }
}

public sealed class Ledger
{
    readonly object books = new();
    long booked;

    public void Book(int parcels)
    {
        lock (books) // deadlock-callback: Ledger.Book
            booked += parcels;
    }

    public long Reconcile(Func<long> count)
    {
        lock (books)
        {
            // Stands for reading the day's entries from a disk.
            Thread.Sleep(300);
            return booked + count();
        }
    }
}

public sealed class Stocktaking(Settings settings, Stock stock)
{
    public void Run()
    {
        while (true)
        {
            Thread.Sleep(1000);
            if (settings.IsOn("stocktaking"))
                Console.WriteLine($"{stock.Ledger.Reconcile(stock.Count)} accounted for");
        }
    }
}
