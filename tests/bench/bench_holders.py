"""What it takes to find the holders in a saved snapshot, for heaps of several shapes."""

import os
import re
import statistics

from harness import DOTPROF, Lab, newest_runtime

RUNS = 3
SHAPES = {
    "a list": ("Chain", 5_000_000),
    "a longer list": ("Chain", 20_000_000),
    "one wide array": ("Web", 5_000_000, 0),
    "a tree": ("Tree", 13),
    "10 random references each": ("Web", 1_000_000, 10),
}


def cost(lab: Lab, *arguments: object) -> tuple[float, int]:
    """The median of the CPU seconds, and the peak of resident bytes."""
    usages = []
    for _ in range(RUNS):
        _, status, usage = os.wait4(lab.spawn([DOTPROF, "snapshot", *arguments]).pid, 0)
        assert status == 0
        usages.append(usage)
    return statistics.median(one.ru_utime + one.ru_stime for one in usages), usages[0].ru_maxrss * 1024


def measure(lab: Lab, command: tuple[object, ...]) -> str:
    app = lab.start_app(newest_runtime(), "Holders", heap_limit_mb=2048)
    app.call(*command)
    saved = lab.folder / "heap.dotheap"
    table = lab.dotprof("snapshot", app.pid, "--force", "-o", saved, "-o", "-").stdout
    app.kill()
    objects = int(re.findall(r"in ([\d,]+) objects", table)[0].replace(",", ""))
    seconds, peak = cost(lab, saved)
    # These heaps have no async call, so that view is little more than reading the file.
    reading_seconds, reading_peak = cost(lab, saved, "--awaits")
    return (f"{objects:,} objects in {seconds:.2f} s and {peak / 1e6:.0f} MB; the analysis takes "
            f"{seconds - reading_seconds:.2f} s and {(peak - reading_peak) / objects:.1f} bytes an object")


if __name__ == "__main__":
    for name, shape in SHAPES.items():
        with Lab() as opened:
            print(f"{name}: {measure(opened, shape)}", flush=True)
