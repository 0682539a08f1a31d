"""What the application pays: for each source on its own, and for bursts within the budget.

RUNTIME picks the major version (the newest by default), and arguments pick cases by name.
"""

import os
import sys

from harness import App, Daemon, Lab, Runtime, find_runtimes, newest_runtime
from paired import PAIRS, PHASE_MS, Estimate, median_of, take_pairs, throughput_lost, type_switch

DEFAULT_TYPES = "cpu,alloc,exceptions,locks"
BETWEEN_BURSTS = "cpu,exceptions,locks"
BURST_INTERVAL_SECONDS = 10
EXTRA_FRAMES = 50
HIGH_FREQUENCY = 2000  # of kernel samples, so that their cost stands out of the noise
SMALL_COST_PAIRS = 3 * PAIRS  # for work whose speed varies by a tenth from one phase to the next
LARGE_COST_PAIRS = max(PAIRS // 2, 2)


class Subject:
    """One workload under one daemon, with no type on."""

    def __init__(self, lab: Lab, runtime: Runtime, *work: object, sleepers: int = 0, options: tuple = ()) -> None:
        self.app: App = lab.start_app(runtime, "Throughput")
        self.app.call("Sleepers", sleepers)
        self.app.call(*work)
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
        """The status under a budget of 2%, once it has seen the workload."""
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


def with_bursts(while_on: Estimate, share: float, between: Estimate, per_burst: Estimate) -> Estimate:
    return while_on * share + between * (1 - share) + per_burst * (1 / BURST_INTERVAL_SECONDS)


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
              f"{with_bursts(while_on, share, Estimate(0, 0, 0), per_burst)}; "
              f"estimated {row['overhead_percent']:.2f}%; budget 2%")
        subject.app.finish()


def defaults(lab: Lab, runtime: Runtime, work: str, target: str) -> None:
    subject = Subject(lab, runtime, work)
    row = subject.under_budget(DEFAULT_TYPES)
    share = row["observed"]["alloc"]
    cost = while_on = subject.cost(DEFAULT_TYPES, SMALL_COST_PAIRS if share == 1 else LARGE_COST_PAIRS)
    detail = "all on"
    if share < 1:
        between = subject.cost(BETWEEN_BURSTS, SMALL_COST_PAIRS)
        subject.app.finish()
        cost = with_bursts(while_on, share, between, seconds_per_burst(lab, runtime, 10))
        detail = f"{while_on} in bursts, {100 * share:.1f}% of the time, and {between} between them"
    print(f"defaults, {work.lower()}: {cost}: {detail}; estimated {row['overhead_percent']:.2f}%; target {target}")


def json(lab: Lab, runtime: Runtime) -> None:
    defaults(lab, runtime, "Json", "2%")


def allocation(lab: Lab, runtime: Runtime) -> None:
    defaults(lab, runtime, "Allocate", "5%")


def microseconds_per_event(lab: Lab, runtime: Runtime, profile_type: str, work: tuple, rounds: float) -> Estimate:
    """Extra CPU time, the runtime's own streaming thread included. An event comes once in `rounds` rounds."""
    subject = Subject(lab, runtime, *work)

    def seconds_per_round() -> float:
        before, seconds = subject.app.call("Rounds"), subject.app.scheduled_seconds()
        subject.app.call("Sleep", PHASE_MS)
        return (subject.app.scheduled_seconds() - seconds) / (subject.app.call("Rounds") - before)
    switch = type_switch(subject.daemon, subject.app.pid, profile_type)
    pairs = take_pairs(switch, seconds_per_round, LARGE_COST_PAIRS // 2)
    subject.app.finish()
    return median_of([on - off for off, on in pairs]) * (1e6 * rounds)


def events(lab: Lab, runtime: Runtime) -> None:
    """The costs that the budget estimates with."""
    subject = Subject(lab, runtime, "Compute", options=("--cpu-frequency", HIGH_FREQUENCY))
    sample = subject.cost("cpu", LARGE_COST_PAIRS // 2) * (1e6 / HIGH_FREQUENCY)
    print(f"kernel source: {sample.value:.1f} us a sample ({sample.low:.1f} to {sample.high:.1f})")
    subject.app.finish()
    for profile_type, work, rounds in (("alloc", "AllocateUnder", 102400 / 224000), ("exceptions", "ThrowUnder", 1)):
        shallow, deep = (microseconds_per_event(lab, runtime, profile_type, (work, frames), rounds)
                         for frames in (0, EXTRA_FRAMES))
        print(f"{profile_type}: {shallow.value:.1f} us an event ({shallow.low:.1f} to {shallow.high:.1f}); "
              f"{deep.value:.1f} ({deep.low:.1f} to {deep.high:.1f}) with {EXTRA_FRAMES} more frames, "
              f"{(deep.value - shallow.value) / EXTRA_FRAMES:.2f} us for each")


def main() -> None:
    runtime = find_runtimes()[int(os.environ["RUNTIME"])] if "RUNTIME" in os.environ else newest_runtime()
    print(f"Throughput lost on .NET {runtime.version}: the median of up to {SMALL_COST_PAIRS} on/off pairs of "
          f"{PHASE_MS} ms, with its 95% interval")
    for case in (kernel, thread_start, sampler, json, allocation, events):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab, runtime)


if __name__ == "__main__":
    main()
