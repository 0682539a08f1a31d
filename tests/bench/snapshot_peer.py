"""`dotprof snapshot`, which saves and analyses, against the newest dotnet-gcdump, which only saves; and its scaling."""

import os
import statistics
import time
from dataclasses import dataclass
from typing import Sequence

from harness import DOTPROF, App, Lab, newest_runtime
from harness.gcdump import dotheap_totals, gcdump_command
from harness.nuget import nuget_package
from peers import TOOLS_VERSION
from ratios import MB, Ratio, spread

PEER_ENVIRONMENT = {"DOTNET_GCHeapHardLimit": f"{8 << 30:x}"}  # Far above what it takes.


@dataclass(frozen=True)
class Run:
    seconds: float
    own_seconds: float  # of CPU; the rest is mostly the application's pause, which is the same for any tool
    resident: int
    has_idled: bool  # dotnet-gcdump has waited for a timeout of its own


def run(lab: Lab, command: Sequence[object]) -> Run:
    """GNU time starts it, because a child of this process would begin with our own peak."""
    for path in lab.folder.glob("heap.*"):
        path.unlink()
    peak = lab.folder / "peak"
    started = time.perf_counter()
    process = lab.spawn(["/usr/bin/time", "-f", "%M", "-o", peak, *command], PEER_ENVIRONMENT)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0, process.output() + process.log()
    return Run(seconds, usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024,
               "Assume no .NET Heap" in process.output() or "Timed out" in process.output())


def snapshot(lab: Lab, app: App) -> Run:
    return run(lab, [DOTPROF, "snapshot", app.pid, "--force", "-o", lab.folder / "heap.dotheap"])


def peer(lab: Lab, app: App) -> Run:
    """A run in which it has idled would flatter us."""
    tools = nuget_package("dotnet-gcdump", TOOLS_VERSION) / "tools/net8.0/any"
    for _ in range(5):
        result = run(lab, gcdump_command(app, lab.folder / "heap.gcdump", patience_seconds=15, tools=tools))
        if not result.has_idled:
            return result
        print("  (dotnet-gcdump idled, and is run again)", flush=True)
    raise AssertionError("dotnet-gcdump idles every time")


def start(lab: Lab, objects: int) -> App:
    """Returns after a first snapshot, which must hold every object."""
    app = lab.start_app(newest_runtime(), "Snapshots", heap_limit_mb=512 + objects // 8000)
    app.call("Shop", objects, timeout=600)
    app.call("Collect", timeout=600)
    app.call("Trickle")
    snapshot(lab, app)
    totals = dotheap_totals(lab.folder / "heap.dotheap")
    assert totals["Customer"][0] == totals["Purchase"][0] == objects // 5, totals
    print(f"A snapshot of {sum(count for count, _ in totals.values()):,} objects, whole", flush=True)
    return app


def show(name: str, runs: Sequence[Run]) -> None:
    print(f"  {name:<14}{spread([each.seconds for each in runs], 2)} s, "
          f"{spread([each.own_seconds for each in runs], 2)} s of its own CPU, "
          f"{spread([each.resident / MB for each in runs], 0)} MB", flush=True)


def median(runs: Sequence[Run], field: str) -> float:
    return statistics.median(getattr(each, field) for each in runs)


def scale(objects: int, factor: int, small: Sequence[Run]) -> None:
    with Lab() as lab:
        app = start(lab, factor * objects)
        large = [snapshot(lab, app) for _ in small]
    show("dotprof", large)
    seconds, own_seconds, resident = (median(large, field) / median(small, field)
                                      for field in ("seconds", "own_seconds", "resident"))
    print(f"  {factor} times the objects: {seconds:.1f} times the time, {own_seconds:.1f} times the CPU, "
          f"{resident:.1f} times the memory")


def benchmark(objects: int, factor: int, repeats: int) -> list[Ratio]:
    """`factor` is that of a larger heap, which only dotprof reads; 1 leaves it out."""
    with Lab() as lab:
        app = start(lab, objects)
        pairs = [(snapshot(lab, app), peer(lab, app)) for _ in range(repeats)]
    ours, theirs = zip(*pairs)
    show("dotprof", ours)
    show("dotnet-gcdump", theirs)
    if factor > 1:
        scale(objects, factor, ours)
    return [Ratio("snapshot: time", [other.seconds / own.seconds for own, other in pairs], 1.5),
            Ratio("snapshot: memory", [other.resident / own.resident for own, other in pairs], 3)]
