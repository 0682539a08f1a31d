// Prints what TraceEvent reads in a trace, as one JSON object for each event, and last the number of lost events.
// TraceEventDump events|stacks TRACE
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Parsers;

internal static class TraceEventDump
{
    private static object Plain(object value) => value switch
    {
        IDictionary<string, object> members => members.ToDictionary(pair => pair.Key, pair => Plain(pair.Value)),
        Array items => items.Cast<object>().Select(Plain).ToArray(),
        Enum choice => Convert.ToInt64(choice),
        IntPtr address => (long)address,
        _ => value,
    };

    private static void Print(TraceEvent told, object more) => Console.WriteLine(JsonSerializer.Serialize(new
    {
        provider = told.ProviderName,
        id = (int)told.ID,
        name = told.EventName,
        version = told.Version,
        pid = told.ProcessID,
        thread = told.ThreadID,
        ms = told.TimeStampRelativeMSec,
        opcode = (int)told.Opcode,
        activity = told.ActivityID,
        more,
    }));

    private static int PrintEvents(string path)
    {
        using var source = new EventPipeEventSource(path);
        source.Clr.All += _ => { };
        source.Dynamic.All += _ => { };
        new UniversalSystemTraceEventParser(source).All += _ => { };
        source.AllEvents += told =>
            Print(told, told.PayloadNames.Distinct().ToDictionary(name => name, name => Plain(told.PayloadByName(name))));
        source.Process();
        return source.EventsLost;
    }

    private static int PrintStacks(string path)
    {
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path));
        foreach (TraceEvent told in log.Events)
        {
            var frames = new List<string[]>();
            for (TraceCallStack frame = told.CallStack(); frame != null; frame = frame.Caller)
                frames.Add([frame.CodeAddress.ModuleName, frame.CodeAddress.FullMethodName]);
            if (frames.Count > 0)
                Print(told, frames);
        }
        return log.EventsLost;
    }

    private static void Main(string[] arguments) =>
        Console.WriteLine(arguments[0] == "events" ? PrintEvents(arguments[1]) : PrintStacks(arguments[1]));
}
