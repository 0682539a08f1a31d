using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using Microsoft.Diagnostics.NETCore.Client;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

/// <summary>Does dotprof's jobs with TraceEvent, in the way that its documentation suggests.</summary>
internal static class TraceEventDriver
{
    private const string Sampler = "Microsoft-DotNETCore-SampleProfiler";

    /// <summary>count TRACE | folded TRACE wall|alloc OUTPUT | live PID NAME:KEYWORDS:LEVEL,...</summary>
    private static void Main(string[] args)
    {
        var working = Stopwatch.StartNew();
        switch (args[0])
        {
            case "count": Count(args[1]); break;
            case "folded": Fold(args[1], args[2] == "alloc", args[3]); break;
            case "live": Follow(int.Parse(args[1]), args[2]); break;
            default: throw new ArgumentException($"no such command: {args[0]}");
        }
        Console.Error.WriteLine(working.Elapsed.TotalSeconds);
    }

    private static void Count(string trace)
    {
        var counts = new Dictionary<(Guid, TraceEventID), Tally>();
        using var source = new EventPipeEventSource(trace);
        source.AllEvents += e =>
        {
            if (!counts.TryGetValue((e.ProviderGuid, e.ID), out Tally tally))
                counts[(e.ProviderGuid, e.ID)] = tally = new Tally { Provider = e.ProviderName };
            tally.Count++;
        };
        source.Process();
        foreach (((_, TraceEventID id), Tally tally) in counts)
            Console.WriteLine($"{tally.Provider}\t{(int)id}\t{tally.Count}");
    }

    /// <summary>Bytes by type and stack, or samples by stack.</summary>
    private static void Fold(string trace, bool allocations, string output)
    {
        string converted = TraceLog.CreateFromEventPipeDataFile(trace, output + ".etlx");
        using var log = new TraceLog(converted);
        var sums = new Dictionary<(CallStackIndex, string), long>();
        foreach (TraceEvent e in log.Events)
        {
            if (allocations && e is GCAllocationTickTraceData tick)
                Add(sums, (e.CallStackIndex(), ";new " + tick.TypeName), tick.AllocationAmount64);
            else if (!allocations && e.ProviderName == Sampler)
                Add(sums, (e.CallStackIndex(), ""), 1);
        }

        using var writer = new StreamWriter(output);
        var names = new Dictionary<CodeAddressIndex, string>();
        var frames = new List<string>();
        foreach (((CallStackIndex leaf, string type), long sum) in sums)
        {
            frames.Clear();
            for (CallStackIndex at = leaf; at != CallStackIndex.Invalid; at = log.CallStacks.Caller(at))
            {
                CodeAddressIndex address = log.CallStacks.CodeAddressIndex(at);
                if (!names.TryGetValue(address, out string name))
                    names[address] = name = log.CodeAddresses[address].FullMethodName.Split('(')[0];
                frames.Add(name);
            }
            frames.Reverse();
            writer.WriteLine($"{string.Join(';', frames)}{type} {sum}");
        }
        File.Delete(converted);
    }

    /// <summary>Sums every event by its stack, until it is killed or the process ends.</summary>
    private static void Follow(int pid, string providers)
    {
        var client = new DiagnosticsClient(pid);
        using EventPipeSession session = client.StartEventPipeSession(
            providers.Split(',').Select(provider => provider.Split(':')).Select(parts =>
                new EventPipeProvider(parts[0], (EventLevel)int.Parse(parts[2]), Convert.ToInt64(parts[1], 16))),
            requestRundown: false);
        using TraceLogEventSource source =
            TraceLog.CreateFromEventPipeSession(session, TraceLog.EventPipeRundownConfiguration.Enable(client));
        var sums = new Dictionary<CallStackIndex, long>();
        source.AllEvents += e => Add(sums, e.CallStackIndex(), 1);
        Console.Error.WriteLine("Listening");
        source.Process();
    }

    private static void Add<TKey>(Dictionary<TKey, long> sums, TKey key, long value) =>
        sums[key] = sums.GetValueOrDefault(key) + value;

    private sealed class Tally
    {
        public string Provider;
        public long Count;
    }
}
