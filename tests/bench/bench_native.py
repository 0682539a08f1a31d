"""How true the native profile is, and what it costs a web service, a process that only faults, and others in between.

Where the budget calls for bursts, the cost is that while sampling, times the share of the time that is sampled.
"""

import os
import re
import statistics
import sys
import time
from typing import Sequence

from harness import CURRENT, App, Daemon, Lab, find_runtimes, newest_runtime
from harness.process import descriptors
from harness.shop import Shop
from paired import PAIRS, Estimate, take_pairs, throughput_lost, type_switch
from services import saturate

PHASE_MS = 50
RUNS = int(os.environ.get("RUNS", "5"))  # on each runtime
BLOCKS, BLOCK_BYTES = 512, 64 * 1024
LEAK, LIBRARY, CHURN = (re.compile(rf"\.{name}\b") for name in ("LeakHGlobal", "LeakInLibrary", "Churn"))
SETTLING_SECONDS = WATCHING_SECONDS = int(os.environ.get("WATCH_SECONDS", "45"))  # the budget's savings last 30 s


def cost_while_on(daemon: Daemon, pid: int, measured: App) -> Estimate:
    """Some type stays on, so that the two sides differ in the page faults alone."""
    switch = type_switch(daemon, pid, "native,locks", "locks")
    return throughput_lost(take_pairs(switch, lambda: measured.call("Rate", PHASE_MS), PAIRS))


def sampled_share(daemon: Daemon, pid: int) -> float:
    """By when the daemon holds events for the process, beside the two that each CPU's rings take."""
    daemon.run("set", pid, "types=native,locks", "overhead=2%")
    time.sleep(SETTLING_SECONDS)
    readings = []
    for _ in range(WATCHING_SECONDS * 100):
        readings.append(descriptors(daemon, "perf_event") > 2 * os.cpu_count())
        time.sleep(0.01)
    return sum(readings) / len(readings)


def report(lab: Lab, title: str, pid: int, measured: App) -> None:
    daemon = lab.start_daemon("-t", "locks", "--overhead", "100%", targets=[pid], window="30s")
    daemon.wait_until_attached(pid)
    while_on = cost_while_on(daemon, pid, measured)
    share = sampled_share(daemon, pid)
    print(f"{title}: {while_on} while on, {share:.1%} of the time: {while_on * share}; target 1%", flush=True)


def report_scenario(lab: Lab, title: str, *calls: Sequence[object]) -> None:
    app = lab.start_app(newest_runtime(), "Throughput")
    for call in calls:
        app.call(*call)
    report(lab, title, app.pid, app)


def json(lab: Lab) -> None:
    report_scenario(lab, "serialising JSON", ["Json"])


def shop(lab: Lab) -> None:
    service = Shop(lab, newest_runtime())
    report(lab, "the sample shop, saturated", service.pid, saturate(lab, service))


def faults(lab: Lab) -> None:
    report_scenario(lab, "nothing but page faults", ["Fault"])


def threads(lab: Lab) -> None:
    report_scenario(lab, "nothing but starting threads", ["StartThreads"])


def accuracy(lab: Lab) -> None:
    for major in CURRENT:
        leaks, churns = [], []
        for _ in range(RUNS):
            app = lab.start_app(find_runtimes()[major], "NativeLeaks")
            recording = lab.record(app.pid, "-t", "native")
            app.call("LeakBesideChurn", BLOCKS)
            profile = recording.stop().profile()
            app.kill()
            leaks += [profile.total_of(method) / (BLOCKS * BLOCK_BYTES) for method in (LEAK, LIBRARY)]
            churns.append(profile.total_of(CHURN) / (BLOCKS * BLOCK_BYTES))
        print(f".NET {major}: leaks read {min(leaks):.0%} to {max(leaks):.0%} of the truth, deviating by "
              f"{statistics.stdev(leaks):.1%}; what frees reads at most {max(churns):.1%} of one", flush=True)


def large(lab: Lab) -> None:
    """Over several of malloc's arenas."""
    for major in CURRENT:
        app = lab.start_app(find_runtimes()[major], "NativeLeaks")
        recording = lab.record(app.pid, "-t", "native")
        app.call("LeakBesideMalloc", 14 * BLOCKS)
        profile, leaked = recording.stop().profile(), app.call("LeakedBytes")
        app.kill()
        print(f".NET {major}: a leak of {leaked >> 20} MiB reads {profile.total_of(LEAK) / leaked:.0%}", flush=True)


def bursts(lab: Lab) -> None:
    app = lab.start_app(newest_runtime(), "NativeLeaks")
    daemon = lab.start_daemon("-t", "native", "--overhead", "0.5%", targets=[app.pid])
    daemon.wait_for_windows(app.pid)
    app.call("LeakSteadily", 20)
    app.call("ChurnSteadily", 10)
    time.sleep(WATCHING_SECONDS)
    app.call("Stop")
    share = daemon.wait_for_windows(app.pid, 2)["observed"]["native"]
    profile, leaked = daemon.report("-t", "native"), app.call("LeakedBytes")
    print(f"in bursts, lately {share:.0%} on: the leak reads {profile.total_of(LEAK) / leaked:.0%} of the truth, "
          f"what frees {profile.total_of(CHURN) / leaked:.1%}, and the total {profile.total / leaked:.0%}", flush=True)


def main() -> None:
    for case in (accuracy, large, bursts, json, shop, faults, threads):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab)


if __name__ == "__main__":
    main()
