"""Builds TraceEventDriver.cs against the newest TraceEvent, and runs it."""

from pathlib import Path

from harness import BUILD, App, Lab, Process, newest_runtime
from harness.trace_event import VERSION, compile_with_trace_event

SOURCE = Path(__file__).with_name("TraceEventDriver.cs")
FOR_LIVE_SESSIONS = [("Microsoft.Diagnostics.NETCore.Client", "0.2.750501")]
SAMPLES_AND_NAMES = "Microsoft-DotNETCore-SampleProfiler:0:4,Microsoft-Windows-DotNETRuntime:18:5"

# The lab's cap on the heap is for the applications. This one is far above what TraceEvent takes.
ENVIRONMENT = {"DOTNET_GCHeapHardLimit": f"{3 << 30:x}"}


def command(*arguments: object) -> list[str]:
    """See the driver's Main for the arguments."""
    driver = BUILD / f"trace-event-{VERSION}" / "driver.dll"
    if not driver.exists() or driver.stat().st_mtime < SOURCE.stat().st_mtime:
        driver.parent.mkdir(parents=True, exist_ok=True)
        compile_with_trace_event(driver, SOURCE, FOR_LIVE_SESSIONS)
    return [str(word) for word in (newest_runtime().host, driver, *arguments)]


def follow(lab: Lab, app: App, providers: str = SAMPLES_AND_NAMES) -> Process:
    """Starts a live session that resolves every event's stack. Providers are NAME:HEX:LEVEL, with commas between."""
    process = lab.spawn(command("live", app.pid, providers), {**ENVIRONMENT, "TMPDIR": str(app.folder)})
    process.wait_for_log("Listening")
    return process
