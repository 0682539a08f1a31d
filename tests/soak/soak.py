"""Long runs that show whether memory stays level, in the daemon and in the application. They run side by side.

Short windows and short burst intervals stand in for long times. Exits with 1 if something grew that must not.
"""

import argparse
import statistics
import sys
import time
from typing import Callable

import trace_event
from harness import BUILD, App, Daemon, Lab, Process, Runtime, find_runtimes, newest_runtime
from plot import MIB, Panel, Series, svg

WINDOWS = 2000
BURSTS = 2000
CHURN_SECONDS = 30 * 60
THREADS_PER_SECOND = 50
# The peer grows until it is stopped.
PEER_SECONDS = 1000
PEER_MEMORY_CAP = 1024 * MIB
ALL_PROVIDERS = "Microsoft-DotNETCore-SampleProfiler:0:4,Microsoft-Windows-DotNETRuntime:40c019:5"


def tenth(series: Series, index: int) -> float:
    """The median size in one tenth of a run, counted from 1, in MiB."""
    start = len(series) * (index - 1) // 10
    return statistics.median(size for _, size in series[start:max(len(series) * index // 10, start + 1)]) / MIB


class Run:
    """Samples the memory of some processes until `progress()` reaches 1."""

    def __init__(self, title: str, processes: dict[str, Process], field: str, progress: Callable[[], float]) -> None:
        self.panel = Panel(title, {name: [] for name in processes})
        self.processes = processes
        self.field = field
        self.progress = progress
        self.start = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def sample(self) -> bool:
        """Returns whether the run goes on."""
        for name, process in self.processes.items():
            process.assert_running()
            self.panel.lines[name].append((self.elapsed(), process.proc_status(self.field)))
        return self.progress() < 1

    def finish(self) -> bool:
        """Prints the result, and returns whether it is good."""
        raise NotImplementedError


class Windows(Run):
    def __init__(self, lab: Lab, runtime: Runtime, count: int) -> None:
        self.app = lab.start_app(runtime, "Soak")
        self.app.call("NeverRepeat")
        self.app.call("KeepCollecting")
        self.daemon = lab.start_daemon("-t", "all", "--overhead", "100%", targets=[self.app.pid], window="500ms")
        self.daemon.wait_until_attached(self.app.pid)
        super().__init__(f"{count:,} windows of stacks that never repeat", {"dotprof daemon": self.daemon}, "VmRSS",
                         lambda: self.daemon.row(self.app.pid)["windows"] / count)

    def finish(self) -> bool:
        (series,) = self.panel.lines.values()
        row = self.daemon.row(self.app.pid)
        print(f"{self.panel.title}: the daemon holds {tenth(series, 2):.2f} MiB in the second tenth and "
              f"{tenth(series, 10):.2f} MiB in the last; {row['events']:,} events, {row['events_lost']} lost, "
              f"{row['sessions_started']} sessions")
        self.daemon.stop()
        self.app.call("Stop")
        return tenth(series, 10) - tenth(series, 2) <= 1


class Peer(Run):
    """TraceEvent's live session on the same workload, until it has shown how it grows."""

    def __init__(self, lab: Lab, runtime: Runtime, seconds: float) -> None:
        self.app = lab.start_app(runtime, "Soak")
        self.app.call("NeverRepeat")
        peer = trace_event.follow(lab, self.app, ALL_PROVIDERS)
        super().__init__("TraceEvent's live session on the same stacks", {"TraceEvent": peer}, "VmRSS",
                         lambda: max(self.elapsed() / seconds, peer.proc_status("VmRSS") / PEER_MEMORY_CAP))

    def finish(self) -> bool:
        (series,) = self.panel.lines.values()
        print(f"{self.panel.title}: {tenth(series, 2):.0f} MiB in the second tenth and {tenth(series, 10):.0f} MiB in "
              f"the last, of {self.elapsed():.0f} s")
        self.processes["TraceEvent"].kill()
        self.app.kill()
        return True


class Twins(Run):
    """Two copies of a workload, of which the daemon follows one."""

    def __init__(self, lab: Lab, runtime: Runtime, title: str, commands: list[tuple], options: list[str],
                 progress: Callable[["Twins"], float]) -> None:
        self.apps: dict[str, App] = {name: lab.start_app(runtime, "Soak") for name in ("profiled", "unprofiled twin")}
        for app in self.apps.values():
            for command in [*commands, ("KeepCollecting",)]:
                app.call(*command)
        self.daemon: Daemon = lab.start_daemon(*options, targets=[self.apps["profiled"].pid], window="5s")
        self.daemon.wait_until_attached(self.apps["profiled"].pid)
        super().__init__(title, dict(self.apps), "RssAnon", lambda: progress(self))

    def sessions(self) -> int:
        return self.daemon.row(self.apps["profiled"].pid)["sessions_started"]

    def finish(self) -> bool:
        profiled, twin = self.panel.lines.values()
        extra = {index: tenth(profiled, index) - tenth(twin, index) for index in (2, 7, 10)}
        threads = [app.proc_status("Threads") for app in self.apps.values()]
        print(f"{self.panel.title}: the application holds {extra[2]:.2f} MiB more than its twin in the second tenth, "
              f"{extra[7]:.2f} in the seventh and {extra[10]:.2f} in the last; {threads[0]} threads against "
              f"{threads[1]}; {self.sessions():,} sessions")
        self.daemon.stop()
        for app in self.apps.values():
            app.finish()
        return extra[10] - extra[7] <= 2


def start_runs(lab: Lab, runtime: Runtime, scale: float, parts: list[str]) -> list[Run]:
    windows, bursts, seconds = (round(full * scale) for full in (WINDOWS, BURSTS, CHURN_SECONDS))
    runs: list[Run] = []
    if "windows" in parts:
        runs.append(Windows(lab, runtime, windows))
    if "peer" in parts:
        runs.append(Peer(lab, runtime, PEER_SECONDS * scale))
    if "bursts" in parts:
        runs.append(Twins(lab, runtime, f"The application over {bursts:,} bursts", [("Repeat",), ("Sleepers", 20)],
                          ["-t", "wall,alloc,exceptions,locks", "--burst-interval", "500ms"],
                          lambda run: run.sessions() / bursts))
    if "threads" in parts:
        runs.append(Twins(lab, runtime, f"The application with {THREADS_PER_SECOND} new threads a second",
                          [("ChurnThreads", THREADS_PER_SECOND)], [], lambda run: run.elapsed() / seconds))
    return runs


def main() -> int:
    parts = ["windows", "peer", "bursts", "threads"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shorten or lengthen every run by this factor")
    parser.add_argument("--runtime", type=int, help="the major version of .NET; by default the newest")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    runtime = find_runtimes()[options.runtime] if options.runtime else newest_runtime()
    plot = BUILD / "soak" / "memory.svg"
    plot.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Soaking on .NET {runtime.version}. The plot grows in {plot}.")
    verdicts = []
    with Lab() as lab:
        runs = start_runs(lab, runtime, options.scale, options.only)
        going = list(runs)
        while going:
            for run in [run for run in going if not run.sample()]:
                verdicts.append(run.finish())
                going.remove(run)
            plot.write_text(svg([run.panel for run in runs]))
            time.sleep(2)
    print("Memory stayed level." if all(verdicts) else "Memory grew.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
