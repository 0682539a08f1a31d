namespace Fulfilment;

public sealed class Tariffs(Settings settings)
{
    readonly Dependency carrier = new(settings, "shipping");
    readonly Dictionary<int, decimal> byZone = new();

    public decimal Postage(int zone, int grams)
    {
        lock (byZone) // contention-reload: Tariffs.Postage
            return byZone.GetValueOrDefault(zone, 5) * (1 + grams / 1000);
    }

    public void KeepFresh()
    {
        while (true)
        {
            lock (byZone)
            {
                for (int zone = 0; zone < settings.Number("tariff-zones", 1); zone++)
                    byZone[zone] = carrier.Get<decimal>($"/rates/{zone}");
            }
            Thread.Sleep(1000);
        }
    }
}

public sealed class LabelPrinter(Tariffs tariffs)
{
    public string LastLabel { get; private set; }

    public void Run()
    {
        while (true)
        {
            LastLabel = $"Postage paid: {tariffs.Postage(Random.Shared.Next(9), Random.Shared.Next(5000))}";
            // Stands for the printer's own work.
            Thread.Sleep(Random.Shared.Next(100, 300));
        }
    }
}
