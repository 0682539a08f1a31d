using System;
using System.IO;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Dotprof;

/// <summary>
/// Turns this process into dotprof. SDKs before 10 can only install a tool that is a .NET program, and 10 installs any
/// other so that only its owner may run it.
/// </summary>
internal static class Launcher
{
    private const int SigPipe = 13;
    private const int AccessDenied = 13;
    private const int CloseOnExec = 1;
    private const int CannotRun = 126;

    [DllImport("libc", SetLastError = true)]
    private static extern int execv(string path, string?[] arguments);

    [DllImport("libc", SetLastError = true)]
    private static extern int memfd_create(string name, int flags);

    [DllImport("libc")]
    private static extern nint signal(int number, nint handler);

    private static int Main(string[] arguments)
    {
        string platform = $"linux-{RuntimeInformation.ProcessArchitecture}".ToLowerInvariant();
        string program = Path.Combine(AppContext.BaseDirectory, platform, "dotprof");
        if (!OperatingSystem.IsLinux() || !File.Exists(program))
            return Fail($"this package has no program for {RuntimeInformation.RuntimeIdentifier}");
        RemoveDiagnosticFiles();
        signal(SigPipe, 0); // The runtime ignores it, and that would be inherited.
        string?[] commandLine = ["dotprof", .. arguments, null];
        execv(program, commandLine);
        if (Marshal.GetLastPInvokeError() == AccessDenied)
            RunCopy(program, commandLine);
        return Fail($"cannot run {program}: {Marshal.GetLastPInvokeErrorMessage()}");
    }

    /// <summary>NuGet lets other users only read what it unpacks, as when root has installed the tool in an image.</summary>
    private static void RunCopy(string program, string?[] commandLine)
    {
        int copy = memfd_create("dotprof", CloseOnExec);
        if (copy < 0)
            return;
        RandomAccess.Write(new SafeFileHandle(copy, ownsHandle: false), File.ReadAllBytes(program), 0);
        execv($"/proc/self/fd/{copy}", commandLine);
    }

    /// <summary>The runtime removes these when it exits, which it never will. They would make dotprof look like .NET.</summary>
    private static void RemoveDiagnosticFiles()
    {
        string stat = File.ReadAllText("/proc/self/stat");
        string startTime = stat[(stat.LastIndexOf(')') + 2)..].Split(' ')[19];
        string key = $"{Environment.ProcessId}-{startTime}";
        string[] names = [$"dotnet-diagnostic-{key}-socket", $"clr-debug-pipe-{key}-in", $"clr-debug-pipe-{key}-out"];
        foreach (string name in names)
        {
            string path = Path.Combine(Path.GetTempPath(), name);
            if (File.Exists(path))
                File.Delete(path);
        }
    }

    private static int Fail(string message)
    {
        Console.Error.WriteLine($"dotprof: {message}");
        return CannotRun;
    }
}
