"""What `dotprof snapshot` says that it will cost, against the application's own pause and the peaks of memory."""

import os
from pathlib import Path

from harness import CURRENT, DOTPROF, Lab, find_runtimes
from harness.snapshots import estimate_in

HEAPS = (("Chain", 1_000_000), ("Chain", 5_000_000), ("Entries", 5_000_000), ("References", 20_000_000),
         ("Buffers", 1000))


def measure(lab: Lab, major: int, method: str, size: int, with_daemon: bool) -> str:
    app = lab.start_app(find_runtimes()[major], "Dumped", heap_limit_mb=2048)
    app.call(method, size)
    app.call("Collect")
    if with_daemon:
        lab.start_daemon(targets=[app.pid], state_dir=lab.folder / "state", window=None).wait_until_attached(app.pid)
    Path(f"/proc/{app.pid}/clear_refs").write_text("5")
    paused, resident = app.call("PausedSeconds"), app.proc_status("VmRSS")
    snapshot = lab.spawn([DOTPROF, "snapshot", app.pid, "--force"])
    own_bytes = os.wait4(snapshot.pid, 0)[2].ru_maxrss * 1024
    estimate = estimate_in(snapshot.log())
    pairs = (("pause", app.call("PausedSeconds") - paused, estimate.pause_seconds, "s"),
             ("inside", (app.proc_status("VmHWM") - resident) / 1e6, estimate.inside_bytes / 1e6, "MB"),
             ("own", own_bytes / 1e6, estimate.own_bytes / 1e6, "MB"))
    return "; ".join(f"{name} {true:.3g} {unit}, {true / said:.2f} of the estimate" for name, true, said, unit in pairs)


if __name__ == "__main__":
    for version in CURRENT:
        for heap in HEAPS:
            for beside_daemon in (False, True):
                with Lab() as opened:
                    print(f".NET {version}, {heap[0]} {heap[1]:,}{', beside a daemon' * beside_daemon}: "
                          f"{measure(opened, version, *heap, beside_daemon)}", flush=True)
