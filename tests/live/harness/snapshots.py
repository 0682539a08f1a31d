"""What `dotprof snapshot` says before it stops a process."""

import re
from typing import NamedTuple

_UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "ms": 1e-3, "s": 1}
_ESTIMATE = re.compile(r"has at most about ([\d,]+) objects\. A snapshot stops it for up to ([\d.]+) (m?s)\b.*"
                       r"up to ([\d.]+) (\w+) inside it and ([\d.]+) (\w+) in dotprof")


class Estimate(NamedTuple):
    objects: int
    pause_seconds: float
    inside_bytes: float
    own_bytes: float


def estimate_in(log: str) -> Estimate:
    found = _ESTIMATE.search(log)
    assert found, log
    objects, *rest = found.groups()
    return Estimate(int(objects.replace(",", "")), *(float(rest[i]) * _UNITS[rest[i + 1]] for i in (0, 2, 4)))
