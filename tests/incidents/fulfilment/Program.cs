namespace Fulfilment;

/// <summary>A warehouse's worker, without ASP.NET Core or a host. Its argument is the settings file.</summary>
public static class Program
{
    public static void Main(string[] args)
    {
        using var shutdown = Shutdown.Within(TimeSpan.Zero);
        var settings = new Settings(args[0]);
        var tariffs = new Tariffs(settings);
        var stock = new Stock();
        var dispatcher = new Dispatcher(settings, stock);

        for (int number = 1; number <= 6; number++)
            Start($"printer {number}", new LabelPrinter(tariffs).Run);
        Start("tariffs", tariffs.KeepFresh);
        Start("stocktaking", new Stocktaking(settings, stock).Run);

        Console.WriteLine("working");
        dispatcher.Run();
    }

    static void Start(string name, ThreadStart work) => new Thread(work) { Name = name, IsBackground = true }.Start();
}
