"""What real, saturated services pay for dotprof with every default on, and for its peers.

The machine's speed wanders by a tenth within a second, which drowns half a percent in phases that follow each other.
So two copies of a service share one core in equal parts, a few milliseconds at a time. One is followed and the other
is not, and they take turns, which cancels what differs between the two. Every burst and session is in the result.

Each copy has half of the core, but dotprof's budget is that of a whole one. So the share of a core that it takes, which
is what a service with a whole core loses, is half of what the copy loses.

Arguments pick services and tools by name; `nothing` is a control. SCALE shortens the run. Its cgroups need root.
"""

import array
import bisect
import contextlib
import math
import os
import statistics
import sys
import time
from dataclasses import dataclass
from typing import Callable, Iterator, Sequence

import peers
from harness import Lab, Process, newest_runtime
from harness.limits import Cgroup
from paired import Estimate
from services import OTHER_CORE, QUICK_TIERS, SERVICE_CORE, SERVICES, WARM_UP_SECONDS, Service, pinned

SCALE = float(os.environ.get("SCALE", "1"))
SETTLE_SECONDS = 15  # attaching, and being found busy, happen once in a process's life
PAIR_NS = 500_000_000
PAIRS_IN_BATCH = 8  # neighbouring pairs are alike, so the interval is taken from batches of them

# Turns, and seconds in each. They are long, to hold the rare bursts. Garnet's copies differ by 2% from batch to batch
# with no tool at all, and need more.
OUR_TURNS = {"shop": (4, 60), "yarp": (4, 60), "garnet": (8, 60)}
PEER_TURNS = (2, 8)


@dataclass
class Batch:
    """Logarithms of the followed copy's figure over the other's."""
    requests: float
    p99: float


@contextlib.contextmanager
def nothing(_lab: Lab, _process: Process) -> Iterator[None]:
    yield


@contextlib.contextmanager
def dotprof(lab: Lab, process: Process) -> Iterator[Process]:
    daemon = lab.start_daemon(targets=[process.pid], window=None)
    daemon.wait_until_attached(process.pid)
    yield daemon
    row = daemon.row(process.pid)
    assert row["state"] == "profiling" and row["cpu_source"] == "kernel", row
    observed = ", ".join(f"{name} {share:.1%}" for name, share in row["observed"].items())
    print(f"    status estimates {row['overhead_percent']:.2f}%; {observed}; {row['captures']} captures")
    daemon.stop()


TOOLS = (dotprof, peers.dotnet_trace, peers.dotnet_counters, peers.dotnet_monitor)


def read_log(lab: Lab, service: Service) -> tuple[Sequence[int], Sequence[int]]:
    path = lab.folder / "requests"
    service.load.call("SaveLog", path)
    numbers = array.array("q", path.read_bytes())
    return numbers[0::2], numbers[1::2]


def figures(log: tuple[Sequence[int], Sequence[int]], since_ns: int, until_ns: int) -> tuple[int, int]:
    ends, durations = log
    within = sorted(durations[bisect.bisect(ends, since_ns):bisect.bisect(ends, until_ns)])
    return len(within), within[len(within) * 99 // 100]


def take_turn(lab: Lab, followed: Service, other: Service, seconds: float) -> list[Batch]:
    for service in (followed, other):
        service.load.call("StartLog", round(40_000 * seconds))
    since_ns, batch_ns = time.monotonic_ns(), PAIR_NS * PAIRS_IN_BATCH
    count = max(round(seconds * 1e9 / batch_ns), 2)
    time.sleep(count * batch_ns / 1e9)
    logs = [read_log(lab, service) for service in (followed, other)]
    starts = range(since_ns, since_ns + count * batch_ns, batch_ns)
    pairs = ([figures(log, start, start + batch_ns) for log in logs] for start in starts)
    return [Batch(math.log(on[0] / off[0]), math.log(on[1] / off[1])) for on, off in pairs]


def change(sides: Sequence[Sequence[float]]) -> Estimate:
    """The mean of both copies' means. It is no median, because the cost of bursts lies in the outliers."""
    mean = statistics.mean(statistics.mean(side) for side in sides)
    margin = 2 * math.sqrt(sum(statistics.variance(side) / len(side) for side in sides)) / len(sides)
    return Estimate(*(math.exp(value) - 1 for value in (mean, mean - margin, mean + margin)))


def measure(lab: Lab, copies: Sequence[Service], tool: Callable, turns: int, seconds: float) -> None:
    sides: tuple[list[Batch], list[Batch]] = ([], [])
    for turn in range(turns):
        side = (turn + 1) // 2 % 2  # A, B, B, A, which cancels a drift
        with tool(lab, copies[side].process):
            time.sleep(SETTLE_SECONDS if tool is dotprof else 2)
            sides[side].extend(take_turn(lab, copies[side], copies[1 - side], seconds * SCALE))
    gain = change([[batch.requests for batch in side] for side in sides])
    lost = Estimate(-gain.value, -gain.high, -gain.low)
    of_core = f", or {lost * 0.5} of a core" if tool is dotprof else ""
    print(f"  {tool.__name__.replace('_', '-')}, {sum(map(len, sides)) * PAIRS_IN_BATCH} pairs: {lost} lost on half a "
          f"core{of_core}; p99 {change([[batch.p99 for batch in side] for side in sides])} more", flush=True)


def warm_up(lab: Lab, copies: Sequence[Service]) -> None:
    """The runtime's own code for tracing must reach its last tier too, which at the defaults takes many minutes."""
    daemon = lab.start_daemon("--burst-interval", "100ms", "--overhead", "10%", window=None,
                              targets=[copy.process.pid for copy in copies])
    time.sleep(WARM_UP_SECONDS * 1.75)
    daemon.stop()


def chosen(cases: Sequence[Callable], default: Sequence[Callable]) -> Sequence[Callable]:
    return [case for case in cases if case.__name__ in sys.argv] or default


def main() -> None:
    os.sched_setaffinity(0, {OTHER_CORE})  # The tools inherit it.
    print(f".NET {newest_runtime().version}. Targets: 0.5% of a core, with the interval under 1%; p99 3%")
    for start in chosen(SERVICES, SERVICES):
        with Cgroup("cpu") as first, Cgroup("cpu") as second, Lab() as lab:
            copies = [start(lab, [*group.wrapper, *pinned(SERVICE_CORE)], QUICK_TIERS | peers.monitor_port(lab))
                      for group in (first, second)]
            warm_up(lab, copies)
            print(f"{copies[0].name}, {copies[0].load.call('Rate', 1000):,.0f} requests a second on half a core")
            for tool in chosen((*TOOLS, nothing), TOOLS):
                measure(lab, copies, tool, *(OUR_TURNS[start.__name__] if tool in (dotprof, nothing) else PEER_TURNS))


if __name__ == "__main__":
    main()
