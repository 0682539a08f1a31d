"""What the application pays: for each source on its own, and for bursts within the budget.

RUNTIME picks the major version (the newest by default), and arguments pick cases by name.
"""

import os
import sys
from pathlib import Path

from harness import App, Daemon, Lab, Runtime, find_runtimes, newest_runtime
from paired import PAIRS, PHASE_MS, Estimate, median_of, take_pairs, throughput_lost, type_switch

DEFAULT_TYPES = "cpu,alloc,exceptions,locks"
BURST_INTERVAL_SECONDS = 10
LARGE_COST_PAIRS = max(PAIRS // 2, 2)


class Subject:
    """One workload under one daemon, with no type on."""

    def __init__(self, lab: Lab, runtime: Runtime, *work: str, sleepers: int = 0, options: tuple = ()) -> None:
        self.app: App = lab.start_app(runtime, "Throughput")
        self.app.call("Sleepers", sleepers)
        for command in work:
            self.app.call(command)
        self.daemon: Daemon = lab.start_daemon("-t", "none", "--overhead", "100%", *options, targets=[self.app.pid],
                                               window="30s")
        self.daemon.wait_for(self.app.pid, lambda row: row["state"] == "idle")
        self.rate = self.app.call("Rate", 2000)  # and the last tier is compiled meanwhile

    def cost(self, types: str, pairs: int = PAIRS) -> Estimate:
        switch = type_switch(self.daemon, self.app.pid, types)
        taken = take_pairs(switch, lambda: self.app.call("Rate", PHASE_MS), pairs)
        self.rate = median_of([off for off, _ in taken]).value
        return throughput_lost(taken)

    def under_budget(self, types: str, limited: str = "") -> dict:
        """The status under the default budget, once it has seen the workload."""
        self.daemon.run("set", self.app.pid, f"types={types}", "overhead=2%")
        self.app.call("Sleep", 4000)
        row = self.daemon.wait_for(self.app.pid, lambda row: not limited or row["observed"][limited] < 1)
        self.daemon.run("set", self.app.pid, "types=none", "overhead=100%")
        return row


def seconds_per_burst(lab: Lab, runtime: Runtime, sleepers: int) -> Estimate:
    """Work lost to the shortest burst of the sampler: an upper bound for starting and stopping one."""
    subject = Subject(lab, runtime, "Compute", sleepers=sleepers, options=("--burst-interval", "50ms"))
    subject.daemon.run("set", subject.app.pid, "overhead=0.1%")

    def measure() -> tuple[float, int]:
        before = subject.daemon.row(subject.app.pid)["sessions_started"]
        rate = subject.app.call("Rate", 3 * PHASE_MS)
        return rate, subject.daemon.row(subject.app.pid)["sessions_started"] - before

    def switch(is_on: bool) -> None:
        subject.daemon.run("set", subject.app.pid, "types=wall" if is_on else "types=locks")
    pairs = take_pairs(switch, measure, LARGE_COST_PAIRS // 2)
    bursts_per_phase = sum(on[1] for _, on in pairs) / len(pairs)
    subject.app.finish()
    return throughput_lost([(off[0], on[0]) for off, on in pairs]) * (3 * PHASE_MS / 1000 / bursts_per_phase)


def kernel(lab: Lab, runtime: Runtime) -> None:
    print(f"kernel source, one busy thread: {Subject(lab, runtime, 'Compute').cost('cpu')}; target under 1%")


def thread_start(lab: Lab, runtime: Runtime) -> None:
    subject = Subject(lab, runtime, "StartThreads")
    print(f"kernel source, starting and joining threads: {subject.cost('cpu')} of {1e6 / subject.rate:.0f} us each")


def sampler(lab: Lab, runtime: Runtime) -> None:
    per_burst = seconds_per_burst(lab, runtime, 1000)
    print(f"starting and stopping a burst, 1,000 threads: at most {1000 * per_burst.value:.1f} ms "
          f"({1000 * per_burst.low:.1f} to {1000 * per_burst.high:.1f})")
    for sleepers in (10, 200, 1000):
        subject = Subject(lab, runtime, "Compute", sleepers=sleepers)
        while_on = subject.cost("wall", LARGE_COST_PAIRS)
        row = subject.under_budget("wall", "wall")
        share = row["observed"]["wall"]
        print(f"runtime sampler, {sleepers} sleeping threads: {while_on} while on, {100 * share:.1f}% of the time: "
              f"{while_on * share + per_burst * (1 / BURST_INTERVAL_SECONDS)}; "
              f"estimated {row['overhead_percent']:.2f}%; budget 2%")
        subject.app.finish()


def defaults(lab: Lab, runtime: Runtime, work: str, target: str) -> None:
    subject = Subject(lab, runtime, work)
    row = subject.under_budget(DEFAULT_TYPES)
    share = row["observed"]["alloc"]
    cost = while_on = subject.cost(DEFAULT_TYPES, PAIRS if share == 1 else LARGE_COST_PAIRS)
    detail = "all on"
    if share < 1:
        between = subject.cost("cpu,exceptions,locks")
        subject.app.finish()
        per_burst = seconds_per_burst(lab, runtime, 10)
        cost = while_on * share + between * (1 - share) + per_burst * (1 / BURST_INTERVAL_SECONDS)
        detail = f"{while_on} in bursts, {100 * share:.1f}% of the time, and {between} between them"
    print(f"defaults, {work.lower()}: {cost}: {detail}; estimated {row['overhead_percent']:.2f}%; target {target}")


def json(lab: Lab, runtime: Runtime) -> None:
    defaults(lab, runtime, "Json", "2%")


def allocation(lab: Lab, runtime: Runtime) -> None:
    defaults(lab, runtime, "Allocate", "5%")


def cpu_seconds(app: App) -> float:
    """Of its live threads, to the nanosecond."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{app.pid}/task").glob("*/schedstat")) / 1e9


def events(lab: Lab, runtime: Runtime) -> None:
    """The costs that the budget estimates with: extra CPU time, the runtime's own streaming thread included."""
    for profile_type, work, rounds_per_event in (("alloc", "Allocate", 102400 / 224000), ("exceptions", "Throw", 1)):
        subject = Subject(lab, runtime, work)

        def seconds_per_round(app: App = subject.app) -> float:
            rounds, seconds = app.call("Rounds"), cpu_seconds(app)
            app.call("Sleep", PHASE_MS)
            return (cpu_seconds(app) - seconds) / (app.call("Rounds") - rounds)
        switch = type_switch(subject.daemon, subject.app.pid, profile_type)
        pairs = take_pairs(switch, seconds_per_round, LARGE_COST_PAIRS // 2)
        cost = median_of([on - off for off, on in pairs]) * (1e6 * rounds_per_event)
        print(f"{profile_type}: {cost.value:.1f} us an event ({cost.low:.1f} to {cost.high:.1f})")
        subject.app.finish()


def main() -> None:
    runtime = find_runtimes()[int(os.environ["RUNTIME"])] if "RUNTIME" in os.environ else newest_runtime()
    print(f"Throughput lost on .NET {runtime.version}: the median of up to {PAIRS} on/off pairs of {PHASE_MS} ms, "
          "with its 95% interval")
    for case in (kernel, thread_start, sampler, json, allocation, events):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab, runtime)


if __name__ == "__main__":
    main()
