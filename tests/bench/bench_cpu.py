"""What CPU sampling alone costs a saturated web service, whose threads switch all the time, and its neighbours."""

import os
import sys
from pathlib import Path

from harness import Lab, newest_runtime, wait_until
from harness.shop import Shop
from paired import PAIRS, Estimate, take_pairs, throughput_lost, type_switch
from services import saturate

PHASE_MS = 50
SHARED_FREQUENCY = 49
MAGNIFICATION = 40  # of the frequency, so that the cost stands out of the noise; the result is divided by it


def has_filter(pid: int) -> bool:
    try:
        return any("bpf-prog" in os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return False


def cost(lab: Lab, followed: int, measured, frequency: int, is_shared: bool = False):
    """Some type stays on, so that the two sides differ in the samples alone."""
    daemon = lab.start_daemon("-t", "locks", "--overhead", "100%", "--cpu-frequency", frequency, targets=[followed],
                              window="30s", config={"cpu_machine_timer": is_shared})
    daemon.wait_until_attached(followed)
    switch_types = type_switch(daemon, followed, "cpu,locks", "locks")

    def switch(is_on: bool) -> None:
        switch_types(is_on)
        if is_on and is_shared:
            wait_until(lambda: has_filter(daemon.pid), "the events of the machine")
    lost = throughput_lost(take_pairs(switch, lambda: measured.call("Rate", PHASE_MS), PAIRS))
    return daemon, lost


def magnified_cost(lab: Lab, followed: int, measured) -> Estimate:
    _, lost = cost(lab, followed, measured, SHARED_FREQUENCY * MAGNIFICATION, is_shared=True)
    return lost * (1 / MAGNIFICATION)


def alone(lab: Lab) -> None:
    app = lab.start_app(newest_runtime(), "Throughput")
    app.call("Compute")
    _, lost = cost(lab, app.pid, app, 1980)
    print(f"one busy thread: {lost * (99 / 1980)}; target 0.3%")


def shared(lab: Lab) -> None:
    shop = Shop(lab, newest_runtime())
    print(f"the same with the machine timer: {magnified_cost(lab, shop.pid, saturate(lab, shop))}; target 0.3%")


def bursts(lab: Lab) -> None:
    shop = Shop(lab, newest_runtime())
    daemon, while_on = cost(lab, shop.pid, saturate(lab, shop), 997)
    daemon.run("set", shop.pid, "types=cpu", "overhead=0.5%")
    share = daemon.wait_for(shop.pid, lambda row: row["observed"]["cpu"] < 1)["observed"]["cpu"]
    print(f"a saturated web service: {while_on} in bursts, {share:.2%} of the time: {while_on * share}; target 0.3%")


def neighbour(lab: Lab) -> None:
    followed, other = (lab.start_app(newest_runtime(), name) for name in ("Relay", "Throughput"))
    os.sched_setaffinity(followed.pid, {0})  # Their workers inherit it from the main threads.
    os.sched_setaffinity(other.pid, {1})
    followed.call("Run")
    other.call("Compute")
    daemon, lost = cost(lab, followed.pid, other, SHARED_FREQUENCY)
    daemon.stop()
    print(f"a busy process that is not followed: {lost}; with the machine timer, "
          f"{magnified_cost(lab, followed.pid, other)}")


def main() -> None:
    for case in (alone, bursts, shared, neighbour):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab)


if __name__ == "__main__":
    main()
