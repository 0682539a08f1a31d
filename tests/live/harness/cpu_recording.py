"""Recordings of a known amount of CPU time, for the tests of the cpu and wall profiles."""

import re
from typing import Any, Sequence

from . import App, Folded, Lab, Process, wait_until

# With this many, a share of 75% is within 5 points by four standard deviations.
ENOUGH_SAMPLES = 1200
KERNEL = ("--cpu-source", "kernel", "--cpu-frequency", 1000)
RUNTIME = ("--cpu-source", "runtime")
NAMELESS_MANAGED = re.compile(r"^\[(stub|.*\.dll)\]$")


def wait_for_cpu(process: Process, seconds: float) -> None:
    goal = process.cpu_seconds() + seconds
    wait_until(lambda: process.assert_running() or process.cpu_seconds() >= goal, f"{seconds} s of CPU time")


def record_work(lab: Lab, app: App, work: Sequence[object], *flags: object, seconds: float = 1.5,
                **options: Any) -> tuple[Folded, float]:
    """Attaches, then runs a command's loops for `seconds` of CPU time. Gives the profile and /proc's nanoseconds."""
    recording = lab.record(app.pid, *flags, **options)
    before = app.cpu_seconds()
    app.call(*work)
    wait_for_cpu(app, seconds)
    app.call("Stop")
    used = app.cpu_seconds() - before
    return recording.stop().profile("cpu"), used * 1e9


def count_samples(lab: Lab, app: App, work: Sequence[object], frame: str, *flags: object, **options: Any) -> Folded:
    """Records until there are enough samples under `frame`, and gives their counts."""
    samples = Folded()
    for _ in range(30):
        profile, _ = record_work(lab, app, work, "--count", *flags, **options)
        samples.stacks.update(profile.under(frame).stacks)
        assert samples.total > 0, profile
        if samples.total >= ENOUGH_SAMPLES:
            return samples
    raise AssertionError(f"too few samples: {samples}")
