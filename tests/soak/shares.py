"""Holds an hour's profile under the daemon's defaults against the shares that the service has counted itself.

The service's threads switch often, and it allocates and serves enough for both to be heard only in bursts. Exits with 1
if a share is off by more than 2 points, or if the run was not of that kind.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import App, Daemon, Folded, Lab, find_runtimes, newest_runtime, wait_until
from harness.runtimes import NO_SPINNING

METHODS = ["Steady.Search", "Steady.Price", "Steady.Render"]
TOLERANCE_POINTS = 2
CONNECTIONS = 12
LEAST_SWITCHES_PER_SECOND = 1000
LOOK_SECONDS = 15


@dataclass(frozen=True)
class Counted:
    methods: list[float]
    process: float

    def since(self, before: "Counted") -> "Counted":
        return Counted([now - then for now, then in zip(self.methods, before.methods)], self.process - before.process)


def count(service: App) -> dict[str, Counted]:
    return {"cpu": Counted([service.call("NanosecondsOf", i) for i in range(3)], service.cpu_seconds() * 1e9),
            "alloc": Counted([service.call("BytesOf", i) for i in range(3)], service.call("AllocatedBytes"))}


def switches(service: App) -> int:
    """Of the threads that still live, so it is a lower bound."""
    lines = [line for path in Path(f"/proc/{service.pid}/task").glob("*/status") for line in read_lines(path)]
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8").splitlines()
    except OSError:
        return []


def watch(daemon: Daemon, service: App, seconds: float) -> dict[str, bool]:
    """Waits, and returns whether each condition of the run held for most of the time."""
    looks = []
    for _ in range(round(seconds / LOOK_SECONDS)):
        before = switches(service)
        time.sleep(LOOK_SECONDS)
        row = daemon.row(service.pid)
        looks.append({"threads switched often": switches(service) - before > LEAST_SWITCHES_PER_SECOND * LOOK_SECONDS,
                      "alloc was in bursts": row["observed"]["alloc"] < 1,
                      "requests were in bursts": any(route["estimated"] > 0 for route in row["requests"])})
    print(f"At the end: CPU from the {row['cpu_source']}, {row['overhead_percent']:.2f}% of a budget of "
          f"{row['budget_percent']:g}%, {row['events_lost']} events lost, {row['captures']} captures, observed "
          + ", ".join(f"{name} {share:.0%}" for name, share in row["observed"].items()))
    for name in looks[0]:
        print(f"  {name} at {sum(look[name] for look in looks)} of {len(looks)} looks")
    return {name: sum(look[name] for look in looks) >= len(looks) / 2 for name in looks[0]}


def compare(name: str, truth: Counted, profile: Folded) -> float:
    """Returns the largest error, in points."""
    seen = Counted([profile.total_of(method) for method in METHODS], profile.total)
    print(f"{name}: the profile's total is {seen.process / truth.process:.1%} of the process's own count")
    print(f"  {'':16}{'of the process':>28}{'of the three':>28}")
    print(f"  {'':16}" + f"{'true':>12}{'seen':>8}{'error':>8}" * 2)
    errors = []
    for method, true_amount, seen_amount in zip(METHODS, truth.methods, seen.methods):
        pairs = [(100 * true_amount / truth.process, 100 * seen_amount / seen.process),
                 (100 * true_amount / sum(truth.methods), 100 * seen_amount / sum(seen.methods))]
        errors += [abs(got - true) for true, got in pairs]
        print(f"  {method:16}" + "".join(f"{true:12.2f}{got:8.2f}{got - true:+8.2f}" for true, got in pairs))
    return max(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=int, default=800, help="requests a second, on an idle machine")
    parser.add_argument("--runtime", type=int, help="the major version of .NET; by default the newest")
    options = parser.parse_args()
    runtime = find_runtimes()[options.runtime] if options.runtime else newest_runtime()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{options.minutes:g} minutes on .NET {runtime.version}")
    with Lab() as lab:
        service = lab.start_app(runtime, "Steady", name="shop", web=True, env=NO_SPINNING)
        load = lab.start_app(runtime, "Steady", web=True, env={"DOTNET_EnableDiagnostics": "0"})
        visit = ("Visit", service.call("Serve"), CONNECTIONS, round(1000 * CONNECTIONS / options.rate))
        load.call(*visit)
        wait_until(lambda: load.call("Rounds") > 5000, "the service to warm up", timeout=300, interval=0.5)
        load.call("Stop")

        # The load runs only while the daemon follows, so both count the same work.
        daemon = lab.start_daemon(targets=[service.pid], window=None)
        daemon.wait_until_attached(service.pid)
        processes = (service, load, daemon)
        before, requests, used = count(service), load.call("Rounds"), sum(each.cpu_seconds() for each in processes)
        start = time.monotonic()
        load.call(*visit)
        conditions = watch(daemon, service, options.minutes * 60)
        load.call("Stop")
        after, seconds = count(service), time.monotonic() - start
        cores = (sum(each.cpu_seconds() for each in processes) - used) / seconds
        print(f"{(load.call('Rounds') - requests) / seconds:,.0f} requests and "
              f"{after['alloc'].since(before['alloc']).process / seconds / 1e6:,.0f} MB a second; "
              f"{cores:.2f} cores with the load and the daemon")
        daemon.stop()
        error = max(compare(name, after[name].since(before[name]), daemon.report("shop", "-t", name, "--since", "7d"))
                    for name in ("cpu", "alloc"))
    unmet = [name for name, held in conditions.items() if not held]
    print(f"The largest error is {error:.2f} points, of {TOLERANCE_POINTS} allowed."
          + (f" But it is not true that {' and '.join(unmet)}: raise --rate." if unmet else ""))
    return 0 if error <= TOLERANCE_POINTS and not unmet else 1


if __name__ == "__main__":
    sys.exit(main())
