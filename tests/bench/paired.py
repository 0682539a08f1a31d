"""Measures what profiling costs by switching it on and off in one running process.

Separate runs, or phases of seconds, drown a cost of 1% in noise. Short neighbouring phases do not.
"""

import math
import os
import statistics
import time
from dataclasses import dataclass
from typing import Callable, Sequence

from harness import Daemon, wait_until

PAIRS = int(os.environ.get("PAIRS", "200"))
PHASE_MS = 100
SETTLE_SECONDS = 0.12  # the runtime flushes, and the daemon steps, every 0.1 s


@dataclass(frozen=True)
class Estimate:
    """A share, with its 95% interval."""
    value: float
    low: float
    high: float

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def __add__(self, other: "Estimate") -> "Estimate":
        """For independent measurements."""
        value = self.value + other.value
        return Estimate(value, value - math.hypot(self.value - self.low, other.value - other.low),
                        value + math.hypot(self.high - self.value, other.high - other.value))

    def __str__(self) -> str:
        return f"{100 * self.value:.2f}% ({100 * self.low:.2f} to {100 * self.high:.2f})"


def median_of(values: Sequence[float]) -> Estimate:
    """The interval is between two order statistics, so it assumes nothing of the distribution."""
    ordered = sorted(values)
    rank = max(0, math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2) - 1)
    return Estimate(statistics.median(ordered), ordered[rank], ordered[-1 - rank])


def take_pairs(switch: Callable[[bool], None], measure: Callable[[], object], count: int = PAIRS) -> list[tuple]:
    """Returns (off, on) pairs. The order alternates, which cancels drift and halves the switching."""
    pairs = []
    is_on = False
    switch(is_on)
    for _ in range(count):
        first = measure()
        is_on = not is_on
        switch(is_on)
        second = measure()
        pairs.append((first, second) if is_on else (second, first))
    switch(False)
    return pairs


def throughput_lost(pairs: Sequence[tuple[float, float]]) -> Estimate:
    return median_of([1 - on / off for off, on in pairs if off > 0])


def type_switch(daemon: Daemon, pid: int, on: str, off: str = "none") -> Callable[[bool], None]:
    """Switches between two lists of types, and waits until the daemon's sessions have followed.

    Attaching and leaving happen once in a process's life, so their work is kept out of the phases: the rundown, reading
    libraries, and storing the last window.
    """
    def switch(is_on: bool) -> None:
        types = on if is_on else off
        daemon.run("set", pid, f"types={types}")
        seen = [None]

        def has_settled() -> bool:
            row = daemon.row(pid)
            has_companion = int(row["runtime"].split(".")[0]) < 10 and "alloc" not in types
            seen.append((row["sessions_started"], row["sessions_open"]))
            # Beside the main session, one has the counters and one the requests. A server has one for their details.
            return seen[-1] == seen[-2] and row["sessions_open"] in (
                (0,) if types == "none" else (3 + has_companion, 4 + has_companion))
        wait_until(has_settled, "the sessions", interval=0.01)
        time.sleep(SETTLE_SECONDS)
    return switch
