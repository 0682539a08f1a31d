"""Reads folded profiles."""

import collections
import re
from pathlib import Path
from typing import Callable, Union

# A string names a frame, or its last dotted parts: "Basic.Compute" fits "Apps.Basic.Compute". A pattern is searched.
Frame = Union[str, re.Pattern]
Stack = tuple[str, ...]


def _fits(wanted: Frame, frame: str) -> bool:
    if isinstance(wanted, str):
        return frame == wanted or frame.endswith("." + wanted)
    return wanted.search(frame) is not None


class Folded:
    """`stacks` maps each stack, root first, to its value."""

    def __init__(self, text: str = "") -> None:
        self.stacks: collections.Counter[Stack] = collections.Counter()
        for line in filter(None, text.split("\n")):
            frames, _, value = line.rpartition(" ")
            self.stacks[tuple(frames.split(";"))] += int(value)

    @classmethod
    def read(cls, path: Path) -> "Folded":
        return cls(path.read_text(encoding="utf-8"))

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    def frames(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack}

    def where(self, keep: Callable[[Stack], bool]) -> "Folded":
        part = Folded()
        part.stacks.update({stack: value for stack, value in self.stacks.items() if keep(stack)})
        return part

    def under(self, frame: Frame) -> "Folded":
        """The stacks that hold the frame."""
        return self.where(lambda stack: any(_fits(frame, name) for name in stack))

    def total_of(self, frame: Frame) -> int:
        return self.under(frame).total

    def self_of(self, frame: Frame) -> int:
        return self.where(lambda stack: _fits(frame, stack[-1])).total

    def total_share(self, frame: Frame) -> float:
        """From 0 to 1. An empty profile has no shares, and fails."""
        return self.total_of(frame) / self.total

    def self_share(self, frame: Frame) -> float:
        return self.self_of(frame) / self.total

    def __repr__(self) -> str:
        heaviest = (f"{value} {';'.join(stack[-4:])}" for stack, value in self.stacks.most_common(12))
        return "\n".join([f"total {self.total}", *heaviest])
