"""Long runs that show whether memory stays level, in the daemon and in the application. They run side by side.

`defaults` is a daemon as it comes, beside a service whose troubles start captures. In the others, short windows, short
burst intervals and captures on request stand in for long times. Exits with 1 if something grew that must not, or if a
run had none of what it is about.
"""

import argparse
import contextlib
import os
import sqlite3
import statistics
import subprocess
import sys
import time
import traceback
from typing import Callable, Optional

import trace_event
from harness import BUILD, App, Daemon, Lab, Process, Runtime, find_runtimes, newest_runtime
from harness.runtimes import NO_SPINNING
from plot import MIB, Panel, Series, svg

SECONDS = 30 * 60
WINDOWS = 2000
BURSTS = 2000
CALM_SECONDS = 35  # so that each of two troubles is away for long enough to count as new
NEW_METHOD_MS = 40
LOOK_SECONDS = 3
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


class DaemonRun(Run):
    """The daemon's own memory, which may grow by 1 MiB."""

    def __init__(self, title: str, app: App, daemon: Daemon, progress: Callable[[], float]) -> None:
        self.app, self.daemon = app, daemon
        daemon.wait_until_attached(app.pid)
        super().__init__(title, {"dotprof daemon": daemon}, "VmRSS", progress)

    def row(self) -> dict:
        return self.daemon.row(self.app.pid)

    def finish(self) -> bool:
        (series,) = self.panel.lines.values()
        row = self.row()
        print(f"{self.panel.title}: the daemon holds {tenth(series, 2):.2f} MiB in the second tenth, "
              f"{tenth(series, 6):.2f} in the sixth and {tenth(series, 10):.2f} in the last; "
              f"{row['windows']:,} windows, {row['captures']:,} captures, {row['sessions_started']:,} sessions, "
              f"{row['events']:,} events, {row['events_lost']} lost")
        self.daemon.stop()
        self.app.kill()
        return tenth(series, 10) - tenth(series, 2) <= 1


class Windows(DaemonRun):
    def __init__(self, lab: Lab, runtime: Runtime, count: int) -> None:
        app = lab.start_app(runtime, "Soak")
        app.call("NeverRepeat", NEW_METHOD_MS)
        app.call("KeepCollecting")
        daemon = lab.start_daemon("-t", "all", "--overhead", "100%", targets=[app.pid], window="500ms")
        super().__init__(f"{count:,} windows of stacks that never repeat", app, daemon,
                         lambda: self.row()["windows"] / count)


class Captures(DaemonRun):
    """A daemon with every default. It captures at the service's troubles, or else whenever it is looked at."""

    def __init__(self, lab: Lab, runtime: Runtime, seconds: float, on_request: bool) -> None:
        self.on_request = on_request
        app = lab.start_app(runtime, "Soak", name="shop", web=True, env=NO_SPINNING)
        app.call("Serve")
        app.call("NeverRepeat", 10 * NEW_METHOD_MS)
        app.call("KeepCollecting")
        if not on_request:
            app.call("HaveTroubles", CALM_SECONDS)
        title = f"A capture on request every {LOOK_SECONDS} s" if on_request else "The defaults, with troubles"
        super().__init__(title, app, lab.start_daemon(targets=[app.pid], window=None), lambda: self.elapsed() / seconds)

    def sample(self) -> bool:
        goes_on = super().sample()
        if self.on_request:
            subprocess.run(["curl", "--silent", "--show-error", "--fail", "--output", "/dev/null", "--request", "POST",
                            "--unix-socket", self.daemon.state_dir / "control.sock",
                            "http://localhost/api/capture?seconds=1"], check=True)
        return goes_on

    def finish(self) -> bool:
        captures = self.row()["captures"]
        is_level = super().finish()
        with contextlib.closing(sqlite3.connect(self.daemon.state_dir / "profiles.db")) as db:
            dumps, awaits = db.execute("SELECT (SELECT count(*) FROM dumps WHERE kind = 0), "
                                       "count(*) FROM profiles WHERE type = 'await' AND stacks > 0").fetchone()
        print(f"  The captures have stored {dumps:,} thread dumps and {awaits:,} profiles of awaits")
        return is_level and min(captures, dumps, awaits) > 0


class Peer(Run):
    """TraceEvent's live session on the same workload, until it has shown how it grows."""

    def __init__(self, lab: Lab, runtime: Runtime, seconds: float) -> None:
        self.app = lab.start_app(runtime, "Soak")
        self.app.call("NeverRepeat", NEW_METHOD_MS)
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
    windows, bursts, seconds = (round(full * scale) for full in (WINDOWS, BURSTS, SECONDS))
    runs: list[Run] = []
    if "defaults" in parts:
        runs.append(Captures(lab, runtime, seconds, on_request=False))
    if "captures" in parts:
        runs.append(Captures(lab, runtime, seconds, on_request=True))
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


def step(run: Run) -> Optional[bool]:
    """The verdict, once there is one. A run that breaks does not end the others."""
    try:
        return None if run.sample() else run.finish()
    except (AssertionError, KeyError, OSError, TypeError, subprocess.SubprocessError):
        print(f"{run.panel.title}: it broke after {run.elapsed():.0f} s\n{traceback.format_exc()}")
        return False


def main() -> int:
    parts = ["defaults", "captures", "windows", "bursts", "threads"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shorten or lengthen every run by this factor")
    parser.add_argument("--runtime", type=int, help="the major version of .NET; by default the newest")
    parser.add_argument("--only", nargs="+", choices=[*parts, "peer"], default=parts,
                        help="by default all but TraceEvent's live session, which takes much CPU time and memory")
    options = parser.parse_args()
    runtime = find_runtimes()[options.runtime] if options.runtime else newest_runtime()
    plot = BUILD / "soak" / "memory.svg"
    plot.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Soaking on .NET {runtime.version}. The plot grows in {plot}.")
    failed = []
    with Lab() as lab:
        runs = start_runs(lab, runtime, options.scale, options.only)
        going = list(runs)
        while going:
            for run in list(going):
                if (verdict := step(run)) is not None:
                    going.remove(run)
                    failed += [] if verdict else [run.panel.title]
            plot.write_text(svg([run.panel for run in runs if all(run.panel.lines.values())]))
            time.sleep(LOOK_SECONDS if going else 0)
    used = os.times()
    print(f"It took {(used.user + used.system + used.children_user + used.children_system) / runs[0].elapsed():.2f} "
          "cores in all.")
    print(f"Failed: {'; '.join(failed)}." if failed else "Memory stayed level.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
