using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Apps;

/// <summary>A process that works, and starts others like itself.</summary>
public sealed class Family : Scenario
{
    public void Fail(int times)
    {
        for (int i = 0; i < times; i++)
            try { int.Parse("x"); } catch (FormatException) { }
    }

    /// <summary>Computes until the process has used that much CPU time in all.</summary>
    public void BurnUpTo(int milliseconds)
    {
        while (Process.GetCurrentProcess().TotalProcessorTime.TotalMilliseconds < milliseconds)
            Burn();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Burn()
    {
        long sum = 0;
        for (int i = 0; i < 10_000_000; i++)
            sum += i ^ sum;
        return sum;
    }

    public void Say(string text) => Console.WriteLine(text);

    public void RunChild(string command)
    {
        string[] arguments = [Environment.GetCommandLineArgs()[0], nameof(Family), command, "Exit 0"];
        Process.Start(Environment.ProcessPath, arguments).WaitForExit();
    }
}
