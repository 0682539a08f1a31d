using System;
using Graphs;

/// <summary>Prints the count, bytes and name of each type in a .gcdump, by dotnet-gcdump's own reader.</summary>
internal static class GcDumpTypes
{
    private static void Main(string[] args)
    {
        MemoryGraph graph = new GCHeapDump(args[0]).MemoryGraph;
        NodeType storage = graph.AllocTypeNodeStorage();
        foreach (Graph.SizeAndCount type in graph.GetHistogramByType())
            Console.WriteLine($"{type.Count}\t{type.Size}\t{graph.GetType(type.TypeIdx, storage).Name}");
    }
}
