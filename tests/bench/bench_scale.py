"""What 10 and 100 mostly idle processes cost a daemon with its default settings.

Two daemons run side by side, each on processes of its own, so both meet the same machine. Each process computes for
about a millisecond a second. PROCESSES, WINDOW_SECONDS and WINDOWS change the size.
"""

import os
import statistics
import time

from harness import Daemon, Lab, newest_runtime, wait_until

MANY = int(os.environ.get("PROCESSES", "100"))
FEW = MANY // 10
WINDOW_SECONDS = int(os.environ.get("WINDOW_SECONDS", "30"))
WINDOWS = int(os.environ.get("WINDOWS", "2"))
MIB = 1 << 20


def start_group(lab: Lab, count: int) -> Daemon:
    apps = [lab.start_app(newest_runtime(), name="idle", heap_limit_mb=128) for _ in range(count)]
    for app in apps:
        app.call("Spin", 1000)
    return lab.start_daemon(targets=[app.pid for app in apps], window=f"{WINDOW_SECONDS}s")


def has_settled(daemon: Daemon, count: int) -> bool:
    rows = daemon.status()["processes"]
    return len(rows) == count and all(row["state"] == "profiling" and row["windows"] > 0 for row in rows)


def measure_cpu(daemons: dict[int, Daemon]) -> dict[int, list[float]]:
    """Percent of one core, over whole windows."""
    shares: dict[int, list[float]] = {count: [] for count in daemons}
    for _ in range(WINDOWS):
        start, before = time.monotonic(), {count: daemon.scheduled_seconds() for count, daemon in daemons.items()}
        time.sleep(WINDOW_SECONDS)
        for count, daemon in daemons.items():
            shares[count].append(100 * (daemon.scheduled_seconds() - before[count]) / (time.monotonic() - start))
    return shares


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    with Lab() as lab:
        daemons = {count: start_group(lab, count) for count in (MANY, FEW)}
        for count, daemon in daemons.items():
            wait_until(lambda: has_settled(daemon, count), "a window of every process", 300, interval=1)
        cpu = measure_cpu(daemons)
        anon = {count: daemon.proc_status("RssAnon") / MIB for count, daemon in daemons.items()}
        source = daemons[MANY].status()["processes"][0]["cpu_source"]
        print(f".NET {newest_runtime().version}, CPU samples from the {source}, "
              f"{WINDOWS} windows of {WINDOW_SECONDS} s")
        print(f"{'processes':>9}  {'% of a core':<22}{'RssAnon MiB':>12}{'each':>7}{'resident MiB':>14}{'each':>7}")
        for count in (FEW, MANY):
            resident = daemons[count].proc_status("VmRSS") / MIB
            print(f"{count:>9}  {spread(cpu[count]):<22}{anon[count]:>12.1f}{anon[count] / count:>7.2f}"
                  f"{resident:>14.1f}{resident / count:>7.2f}")
        print(f"{MANY} against {FEW}: CPU x{spread([many / few for many, few in zip(cpu[MANY], cpu[FEW])])}, "
              f"RssAnon x{anon[MANY] / anon[FEW]:.1f}")
        print("Targets for 100: under 2% of a core, under 80 MiB resident, at most 10 times the cost of 10.")


if __name__ == "__main__":
    main()
