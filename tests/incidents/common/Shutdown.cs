namespace Common;

public static class Shutdown
{
    /// <summary>Makes SIGTERM end the process with 0 after a time, also when its threads hang.</summary>
    public static IDisposable Within(TimeSpan grace) => PosixSignalRegistration.Create(PosixSignal.SIGTERM, signal =>
    {
        signal.Cancel = true;
        new Thread(() =>
        {
            Thread.Sleep(grace);
            Environment.Exit(0);
        })
        { IsBackground = true }.Start();
    });
}
