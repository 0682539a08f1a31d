"""Reads traces with dotprof and TraceEvent, and a heap with dotprof and dotnet-gcdump: speed, memory and scaling.

The traces' results must agree. It ends with each ratio beside its target.
"""

import argparse
import collections
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

import snapshot_peer
import trace_event
from harness import BUILD, CURRENT, DOTPROF, Folded, Lab, find_runtimes, newest_runtime, wait_until
from peers import TOOLS_VERSION
from ratios import MB, Ratio, print_summary, spread

SUMMARY_TARGET = 8
MEMORY_TARGET = 10
SPELLED_ALIKE = {"Apps.Trails.Left", "Apps.Trails.Right", "Apps.Trails.Arrive", "Apps.Scenario.Repeat",
                 "new System.Byte[]", "new System.Int32[]", "new System.String[]"}


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    command: tuple[object, ...]
    providers: str
    profile_type: str
    flags: tuple[str, ...]
    convert_target: int


WORKLOADS = [
    Workload("repeating", "allocation events whose stacks repeat", ("Allocate",),
             "Microsoft-Windows-DotNETRuntime:1:5", "alloc", (), 15),
    Workload("unique", "samples whose stacks never repeat", ("Wander", 100),
             "Microsoft-DotNETCore-SampleProfiler:0:5", "wall", ("--count",), 20),
]


@dataclass(frozen=True)
class Run:
    seconds: float
    anonymous: int  # peak RssAnon
    resident: int  # peak of all resident memory
    output: str
    log: str


def record(lab: Lab, workload: Workload, megabytes: int) -> Path:
    """The runtime writes the trace itself. It is kept under build/ for the next run."""
    trace = BUILD / "traces" / f"{workload.name}-{megabytes}.nettrace"
    if trace.exists():
        return trace
    trace.parent.mkdir(parents=True, exist_ok=True)
    growing = trace.with_suffix(".unfinished")
    growing.unlink(missing_ok=True)
    runtime = find_runtimes()[min(major for major in find_runtimes() if major in CURRENT)]
    app = lab.start_app(runtime, "Trails", env={
        "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(growing),
        "DOTNET_EventPipeOutputStreaming": "1", "DOTNET_EventPipeConfig": workload.providers})
    app.call(*workload.command)
    wait_until(lambda: growing.stat().st_size >= megabytes * MB, f"a trace of {megabytes} MB", timeout=600)
    app.call("Stop")
    app.finish()
    return growing.rename(trace)


def resident_bytes(pid: int) -> tuple[int, int]:
    """RssAnon now and the peak of all resident memory; zeros once the process has ended."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    anonymous, resident = (int(fields.get(name, "0").split()[0]) * 1024 for name in ("RssAnon", "VmHWM"))
    return anonymous, resident


def run(lab: Lab, command: Sequence[object], watch_every: Optional[float] = None) -> Run:
    """Watching the memory disturbs a short run, so those are timed without it."""
    if str(command[-1]).endswith(".folded"):  # Neither program should pay for deleting an earlier run's output.
        (lab.folder / str(command[-1])).unlink(missing_ok=True)
    folder = lab.new_folder()
    with open(folder / "out", "w+", encoding="utf-8") as output, open(folder / "log", "w+", encoding="utf-8") as log:
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=log, cwd=lab.folder,
                                   env=lab.environment(folder, trace_event.ENVIRONMENT))
        readings = [(0, 0)]
        while watch_every is not None and process.poll() is None:
            readings.append(resident_bytes(process.pid))
            time.sleep(watch_every)
        status = process.wait()
        seconds = time.perf_counter() - started
    assert status == 0, (folder / "log").read_text()
    anonymous, resident = map(max, zip(*readings))
    return Run(seconds, anonymous, resident, (folder / "out").read_text(), (folder / "log").read_text())


def best_seconds(lab: Lab, command: Sequence[object]) -> float:
    return min(run(lab, command).seconds for _ in range(3))


def compare(lab: Lab, title: str, trace: Path, ours: Sequence[object], theirs: Sequence[object],
            repeats: int) -> tuple[Run, Run, list[float]]:
    """Runs the two in turn. Returns one run of each, with its memory, and how many times as fast dotprof was."""
    pairs = [(run(lab, ours), run(lab, theirs, watch_every=0.01)) for _ in range(repeats)]
    watched, peer = run(lab, ours, watch_every=0.0002), pairs[0][1]
    megabytes = trace.stat().st_size / MB
    print(f"  {title}")
    for name, runs, memory in (("dotprof", [own for own, _ in pairs], watched),
                               ("TraceEvent", [other for _, other in pairs], peer)):
        print(f"    {name:<11}{spread([megabytes / each.seconds for each in runs], 0)} MB/s, "
              f"{memory.anonymous / MB:.1f} MB anonymous, {memory.resident / MB:.1f} MB resident")
    speedups = [other.seconds / own.seconds for own, other in pairs]
    print(f"    ratio      {spread(speedups)} times as fast, "
          f"{spread([float(other.log.split()[-1]) / own.seconds for own, other in pairs])} without .NET's start-up; "
          f"1/{peer.anonymous / watched.anonymous:.1f} of the anonymous memory")
    return watched, peer, speedups


def counts_by_id(summary: str) -> collections.Counter:
    """Without the provider, which TraceEvent names only if it is asked to parse its events."""
    counts: collections.Counter = collections.Counter()
    for _, number, count in (line.split("\t") for line in summary.splitlines()):
        counts[number] += int(count)
    return counts


def comparable(path: Path) -> collections.Counter:
    """The two spell generic and compiler-made names differently, so only the workload's own names are kept."""
    stacks: collections.Counter = collections.Counter()
    for stack, value in Folded.read(path).stacks.items():
        stacks[";".join(frame if frame in SPELLED_ALIKE else "" for frame in stack)] += value
    return stacks


def benchmark(lab: Lab, workload: Workload, megabytes: int, repeats: int) -> list[Ratio]:
    trace, tenth = record(lab, workload, megabytes), record(lab, workload, megabytes // 10)
    size = trace.stat().st_size
    reading = best_seconds(lab, ["dd", f"if={trace}", "of=/dev/null", "bs=512K"])
    print(f"{size / MB:.0f} MB of {workload.title}; merely reading them: {size / MB / reading:,.0f} MB/s")

    own, peer, counting = compare(lab, "events --summary", trace, [DOTPROF, "events", trace, "--summary"],
                                  trace_event.command("count", trace), 2 * repeats)
    assert counts_by_id(own.output) == counts_by_id(peer.output), (own.output, peer.output)
    print(f"    the counts agree: {sum(counts_by_id(own.output).values()):,} events")

    def convert(path: Path) -> list[object]:
        return [DOTPROF, "convert", path, "-t", workload.profile_type, *workload.flags, "-o", f"{path.stem}.folded"]

    own, peer, converting = compare(lab, "convert to folded", trace, convert(trace),
                                    trace_event.command("folded", trace, workload.profile_type, "peer.folded"), repeats)
    stacks = comparable(lab.folder / f"{trace.stem}.folded")
    expected = comparable(lab.folder / "peer.folded")
    assert stacks == expected, ((stacks - expected).most_common(3), (expected - stacks).most_common(3))
    print(f"    the stacks and their values agree: {len(stacks):,} stacks")

    small = run(lab, convert(tenth), watch_every=0.0002)
    print(f"  {size / tenth.stat().st_size:.1f} times the input, with "
          f"{len(stacks) / len(comparable(lab.folder / f'{tenth.stem}.folded')):.1f} times the stacks: "
          f"{best_seconds(lab, convert(trace)) / best_seconds(lab, convert(tenth)):.1f} times the time, "
          f"{own.anonymous / small.anonymous:.1f} times the anonymous memory")
    return [Ratio(f"events --summary, {workload.name} stacks: time", counting, SUMMARY_TARGET),
            Ratio(f"convert, {workload.name} stacks: time", converting, workload.convert_target),
            Ratio(f"convert, {workload.name} stacks: memory", [peer.anonymous / own.anonymous], MEMORY_TARGET)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--objects", type=int, default=5_000_000, help="in the snapshot's heap")
    parser.add_argument("--factor", type=int, default=4, help="for a second, larger heap; 1 leaves it out")
    parts = [*(workload.name for workload in WORKLOADS), "snapshot"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    print(f"TraceEvent {trace_event.VERSION} and dotnet-gcdump {TOOLS_VERSION}, "
          f"on .NET {newest_runtime().version}")
    ratios = []
    with Lab() as lab:
        for workload in WORKLOADS:
            if workload.name in options.only:
                ratios += benchmark(lab, workload, options.megabytes, options.repeats)
    if "snapshot" in options.only:
        ratios += snapshot_peer.benchmark(options.objects, options.factor, options.repeats)
    print_summary(ratios)


if __name__ == "__main__":
    main()
