// Compiled by itself, once for each name that a test wants the application to have.
internal static class Entry
{
    private static int Main(string[] args) => Apps.Host.Run(args);
}
