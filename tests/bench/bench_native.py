"""What the native profile costs: a web service, a process that does nothing but fault, and others in between.

Where the budget calls for bursts, the cost is that while sampling, times the share of the time that is sampled.
"""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Sequence

from bench_live import saturate
from harness import App, Daemon, Lab, newest_runtime
from harness.shop import Shop
from paired import PAIRS, Estimate, take_pairs, throughput_lost, type_switch

PHASE_MS = 50
SETTLING_SECONDS = 45  # for the budget's savings to be spent
WATCHING_SECONDS = 45


def cost_while_on(daemon: Daemon, pid: int, measured: App) -> Estimate:
    """Some type stays on, so that the two sides differ in the page faults alone."""
    switch = type_switch(daemon, pid, "native,locks", "locks")
    return throughput_lost(take_pairs(switch, lambda: measured.call("Rate", PHASE_MS), PAIRS))


def perf_descriptors(pid: int) -> int:
    count = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(link)
    return count


def sampled_share(daemon: Daemon, pid: int) -> float:
    """By when the daemon holds events for the process, beside the two that each CPU's rings take."""
    daemon.run("set", pid, "types=native,locks", "overhead=2%")
    time.sleep(SETTLING_SECONDS)
    readings = []
    for _ in range(WATCHING_SECONDS * 100):
        readings.append(perf_descriptors(daemon.pid) > 2 * os.cpu_count())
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


def main() -> None:
    for case in (json, shop, faults, threads):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab)


if __name__ == "__main__":
    main()
