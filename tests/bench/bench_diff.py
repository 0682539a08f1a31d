"""How often `dotprof diff --fail-above` fails two runs of one program, and how often it finds a real regression.

Each run is compared with every other, so the pairs are not independent. Arguments: runs, rounds of each, runtimes.
"""

import itertools
import sys
from pathlib import Path
from typing import Iterable

from harness import CURRENT, Lab, find_runtimes

BUILDS = {"the same": (1, 0), "a method doubled": (2, 0), "a new method": (1, 3)}
SHARES = ("0%", "5%", "10%")


def record(lab: Lab, major: int, rounds: int, build: str) -> Path:
    folder = lab.new_folder()
    command = lab.app_command(find_runtimes()[major], "Batch", ("Run", rounds, *BUILDS[build]))
    lab.dotprof("record", "-t", "cpu,alloc", "--cpu-frequency", 999, "-o", folder / "run.pb.gz", "--", *command)
    return folder


def failures(lab: Lab, pairs: Iterable[tuple[Path, ...]], kind: str, share: str) -> str:
    statuses = [lab.dotprof("diff", *(run / f"run.{kind}.pb.gz" for run in pair), "--fail-above", share,
                            check=False).returncode for pair in pairs]
    refused = f" ({statuses.count(2)} refused)" if 2 in statuses else ""
    return f"{statuses.count(1)} of {len(statuses)}{refused} above {share}"


def measure(lab: Lab, major: int, runs: int, rounds: int) -> None:
    good = [record(lab, major, rounds, "the same") for _ in range(runs)]
    for build in BUILDS:
        if build == "the same":
            pairs = list(itertools.permutations(good, 2))
        else:
            pairs = list(itertools.product(good, [record(lab, major, rounds, build) for _ in range(2)]))
        for kind in ("cpu", "alloc"):
            print(f".NET {major}, {build}, {kind}: failed",
                  ", ".join(failures(lab, pairs, kind, share) for share in SHARES), flush=True)


def main(runs: int = 15, rounds: int = 10_000, *majors: int) -> None:
    for major in majors or CURRENT:
        with Lab() as lab:
            measure(lab, major, runs, rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
