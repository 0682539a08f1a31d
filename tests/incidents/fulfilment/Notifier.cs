namespace Fulfilment;

/// <summary>Tells the recipients, on the thread pool, so that the dispatcher need not wait.</summary>
public sealed class Notifier(Settings settings)
{
    const int Recipients = 2, Attempts = 3;

    readonly Dependency mail = new(settings, "mail");

    public void Announce(long job)
    {
        for (int i = 0; i < Recipients; i++)
            Task.Run(() => Deliver(job));
    }

    void Deliver(long job)
    {
        for (int attempt = 1; attempt <= Attempts; attempt++)
        {
            if (mail.TryPost("/messages", BitConverter.GetBytes(job)))
                return;
            Thread.Sleep(1000 * attempt); // starvation-sleep: Notifier.Deliver
        }
    }
}
