namespace Fulfilment;

public sealed record Job(int Parcels, string Postcode, string Carrier);

/// <summary>Takes up to five jobs a second from the queue, and sees each through.</summary>
public sealed class Dispatcher(Settings settings, Stock stock)
{
    const int PeriodMs = 200;

    readonly Dependency queue = new(settings, "jobs");
    readonly Depots depots = new(settings.Number("addresses", 5000));
    readonly Manifests manifests = new(settings);
    readonly Journal journal = new(settings);
    readonly Notifier notifier = new(settings);

    public void Run()
    {
        for (long number = 1; ; number++)
        {
            long due = Environment.TickCount64 + PeriodMs;
            Handle(number, queue.Get<Job>("/next"));
            Thread.Sleep((int)Math.Max(0, due - Environment.TickCount64));
        }
    }

    void Handle(long number, Job job)
    {
        string depot = depots.Nearest(job.Postcode);
        int parcels = Parcels.CountDistinct(Parcels.Scan(number, job.Parcels));
        stock.Reserve(parcels); // deadlock-callback: Dispatcher.Handle, calling Ledger.Book
        manifests.Send(number, depot);
        journal.Write(number, $"{parcels} parcels from {depot} by {job.Carrier}"); // native-leak-streams: Dispatcher.Handle, calling Journal.Write
        notifier.Announce(number);
        if (settings.IsOn("save-memory"))
            GC.Collect(); // gc-collect: Dispatcher.Handle
    }
}
