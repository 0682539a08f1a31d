"""Builds TraceEventDriver.cs against the TraceEvent that comes with conda-forge's dotnet-diagnostics."""

import shutil
from pathlib import Path

from harness import BUILD, App, Lab, Process, newest_runtime
from harness.compiler import compile_csharp, write_runtime_config
from harness.paths import CACHE

SOURCE = Path(__file__).with_name("TraceEventDriver.cs")
LIBRARIES = CACHE / "dotnet-diagnostics" / "libexec" / "dotnet-diagnostics"
NEEDED = ["Microsoft.Diagnostics.Tracing.TraceEvent", "Microsoft.Diagnostics.FastSerialization",
          "Microsoft.Diagnostics.NETCore.Client", "Dia2Lib", "TraceReloggerLib"]
SAMPLES_AND_NAMES = "Microsoft-DotNETCore-SampleProfiler:0:4,Microsoft-Windows-DotNETRuntime:18:5"

# The lab's cap on the heap is for the applications. This one is far above what TraceEvent takes.
ENVIRONMENT = {"DOTNET_GCHeapHardLimit": f"{3 << 30:x}"}


def command(*arguments: object) -> list[str]:
    """See the driver's Main for the arguments."""
    runtime = newest_runtime()
    driver = BUILD / "trace-event" / "driver.dll"
    if not driver.exists() or driver.stat().st_mtime < SOURCE.stat().st_mtime:
        driver.parent.mkdir(parents=True, exist_ok=True)
        references = [Path(shutil.copy(LIBRARIES / f"{name}.dll", driver.parent)) for name in NEEDED]
        write_runtime_config(driver, runtime)
        compile_csharp(driver, [SOURCE], runtime, references, executable=True)
    return [str(word) for word in (runtime.host, driver, *arguments)]


def follow(lab: Lab, app: App, providers: str = SAMPLES_AND_NAMES) -> Process:
    """Starts a live session that resolves every event's stack. Providers are NAME:HEX:LEVEL, with commas between."""
    process = lab.spawn(command("live", app.pid, providers), {**ENVIRONMENT, "TMPDIR": str(app.folder)})
    process.wait_for_log("Listening")
    return process
