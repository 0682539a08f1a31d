"""What a comparison with a peer comes to: a ratio for each pair of runs, and the target for their median."""

import statistics
from dataclasses import dataclass
from typing import Sequence

MB = 10**6


def spread(values: Sequence[float], digits: int = 1) -> str:
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f}-{max(values):,.{digits}f})"


@dataclass(frozen=True)
class Ratio:
    """The peer's time or memory over dotprof's, so more is better."""

    work: str
    values: Sequence[float]
    target: float


def print_summary(ratios: Sequence[Ratio]) -> None:
    print(f"\n{'The peer takes so many times as much':<48}{'Median (range)':<22}Target")
    for ratio in ratios:
        verdict = "met" if statistics.median(ratio.values) >= ratio.target else "MISSED"
        print(f"{ratio.work:<48}{spread(ratio.values):<22}{ratio.target:<5g}{verdict}")
