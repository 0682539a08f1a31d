using System.IO.Compression;
using System.Text;

namespace Fulfilment;

/// <summary>Sends each job's manifest to customs. What they refuse waits for the next attempt.</summary>
public sealed class Manifests(Settings settings)
{
    const int Rows = 400;

    readonly Dependency customs = new(settings, "customs");
    readonly Queue<List<string>> unsent = new();

    public void Send(long job, string depot)
    {
        var rows = new List<string>();
        for (int row = 0; row < Rows; row++)
            rows.Add($"{job};{row};{depot}".PadRight(120));
        unsent.Enqueue(rows);
        while (unsent.TryPeek(out var oldest) && customs.TryPost("/manifests", Encoding.ASCII.GetBytes(oldest[0])))
            unsent.Dequeue();
    }
}

/// <summary>A compressed log with one open stream for each partition.</summary>
public sealed class Journal(Settings settings)
{
    readonly Dictionary<long, GZipStream> partitions = new();

    public void Write(long job, string text)
    {
        long partition = settings.IsOn("journal-per-job") ? job : 0;
        if (!partitions.TryGetValue(partition, out var stream))
            partitions[partition] = stream = new GZipStream(Stream.Null, CompressionLevel.Optimal); // native-leak-streams: Journal.Write
        stream.Write(Encoding.UTF8.GetBytes(text));
    }
}
