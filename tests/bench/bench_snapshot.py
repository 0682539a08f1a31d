"""What `dotprof snapshot` says that it will cost, against the application's own pause and the peaks of memory.

For each runtime it then fits the constants of daemon/snapshot/estimate.c, which must be no lower than any of the fits.
"""

import argparse
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from harness import CURRENT, DOTPROF, Lab, find_runtimes
from harness.snapshots import Estimate, estimate_in

HEAPS = {"nothing": ("Chain", 0), "a list": ("Chain", 5_000_000), "a dictionary": ("Entries", 5_000_000),
         "references": ("References", 20_000_000), "buffers": ("Buffers", 1000)}
SETUPS = {"workstation": (False, False), "server": (True, False), "beside a daemon": (False, True)}


@dataclass(frozen=True)
class Cost:
    objects: int
    references: int
    heap_bytes: int
    pause_ns: float  # of one collection
    inside_bytes: int
    own_bytes: int


def counts_in(path: Path) -> tuple[int, int]:
    """The objects and the references, by the description in daemon/heap/file.h."""
    with open(path, "rb") as file:
        _, objects, _, references = struct.unpack_from("<4Q", file.read(272), 208)
    return objects, references


def measure(lab: Lab, major: int, method: str, size: int, setup: str) -> tuple[Cost, Estimate, float]:
    """The last is the pause of all collections, in seconds."""
    server_gc, with_daemon = SETUPS[setup]
    app = lab.start_app(find_runtimes()[major], "Dumped", heap_limit_mb=2048, server_gc=server_gc)
    app.call(method, size)
    app.call("Collect")
    app.call("WatchPauses")
    if with_daemon:
        lab.start_daemon(targets=[app.pid], state_dir=lab.folder / "state", window=None).wait_until_attached(app.pid)
    Path(f"/proc/{app.pid}/clear_refs").write_text("5")
    paused, collections, resident = app.call("PausedSeconds"), app.call("FullCollections"), app.proc_status("VmRSS")
    peak, saved = lab.folder / "peak", lab.folder / "heap.dotheap"
    snapshot = lab.spawn(["/usr/bin/time", "-f", "%M", "-o", peak, DOTPROF, "snapshot", app.pid, "--force", "-o", saved,
                          "--state-dir", lab.folder / "state"])
    assert snapshot.wait(600) == 0, snapshot.log()
    paused, collections = app.call("PausedSeconds") - paused, app.call("FullCollections") - collections
    cost = Cost(*counts_in(saved), app.call("HeapBytes"), 1e9 * paused / collections,
                app.proc_status("VmHWM") - resident, int(peak.read_text()) * 1024)
    return cost, estimate_in(snapshot.log()), paused


def describe(cost: Cost, said: Estimate, paused: float) -> str:
    pairs = (("objects", cost.objects / 1e6, said.objects / 1e6, "M"), ("pause", paused, said.pause_seconds, "s"),
             ("inside", cost.inside_bytes / 1e6, said.inside_bytes / 1e6, "MB"),
             ("own", cost.own_bytes / 1e6, said.own_bytes / 1e6, "MB"))
    return "; ".join(f"{name} {true:.3g} {unit} ({true / estimate:.2f}{' TOO LOW' * (true > estimate)})"
                     for name, true, estimate, unit in pairs)


def fit(costs: dict[str, Sequence[Cost]], field: str) -> tuple[float, float, float, float]:
    """The base, and the cost of an object, a reference and a byte. Each is the worst over the setups."""
    base = max(getattr(cost, field) for cost in costs["nothing"])
    per_byte = max(0, *((getattr(cost, field) - base) / cost.heap_bytes for cost in costs["buffers"]))
    per_byte *= field == "pause_ns"

    def rest(cost: Cost) -> float:
        return getattr(cost, field) - base - per_byte * cost.heap_bytes

    per_reference = max(0, *(rest(cost) / cost.references for cost in costs["references"]))
    per_object = max((rest(cost) - per_reference * cost.references) / cost.objects
                     for cost in (*costs["a list"], *costs["a dictionary"]))
    return base, per_object, per_reference, per_byte


def report(major: int, scale: float, setups: Sequence[str]) -> None:
    costs: dict[str, list[Cost]] = {heap: [] for heap in HEAPS}
    for heap, (method, size) in HEAPS.items():
        for setup in setups:
            with Lab() as lab:
                cost, said, paused = measure(lab, major, method, round(size * scale), setup)
            costs[heap].append(cost)
            print(f".NET {major}, {heap}, {setup}: {describe(cost, said, paused)}", flush=True)
    print(".NET {}: PAUSE_BASE_NS {:,.0f}, PAUSE_NS_PER_OBJECT {:.0f}, PAUSE_NS_PER_REFERENCE {:.1f}, "
          "PAUSE_NS_PER_HEAP_BYTE {:.3f}".format(major, *fit(costs, "pause_ns")))
    for name, field in (("INSIDE", "inside_bytes"), ("OWN", "own_bytes")):
        base, per_object, per_reference, _ = fit(costs, field)
        print(f".NET {major}: {name}_BASE_BYTES {base / 2**20:.1f} MiB, {name}_BYTES_PER_OBJECT {per_object:.1f}, "
              f"{name}_BYTES_PER_REFERENCE {per_reference:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of every heap")
    parser.add_argument("--runtimes", type=int, nargs="+", default=CURRENT)
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    options = parser.parse_args()
    print("In parentheses: the truth as a share of the estimate.")
    for major in options.runtimes:
        report(major, options.scale, options.setups)


if __name__ == "__main__":
    main()
