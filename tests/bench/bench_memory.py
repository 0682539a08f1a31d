"""What the two costly memory profiles cost: `record --every-allocation`, and the pause that `heap` adds."""

import argparse
import statistics
import sys
import time

from harness import Lab, Runtime, find_runtimes, newest_runtime

MB = 1_000_000


def every_allocation(lab: Lab, runtime: Runtime, objects: int) -> bool:
    command = lab.app_command(runtime, "Allocations", ("MakeObjects", objects))
    start = time.monotonic()
    lab.spawn(command).wait()
    alone = time.monotonic() - start
    start = time.monotonic()
    recording = lab.record("--every-allocation", "--count", "--", *command)
    peak = 0
    while recording.running():
        try:
            peak = recording.proc_status("VmHWM")
        except KeyError:  # it has just ended
            break
        time.sleep(0.02)
    counted = recording.finish().profile().under("MakeObjects").total
    print(f"record --every-allocation: {counted:,} of {objects:,} objects in {time.monotonic() - start:.1f} s "
          f"({alone:.2f} s unprofiled); dotprof's peak is {peak / MB:.1f} MB resident")
    return counted == objects


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.1f} ms ({min(values):.1f} to {max(values):.1f})"


def heap_pause(lab: Lab, runtime: Runtime, megabytes: int, pairs: int) -> None:
    app = lab.start_app(runtime, "LiveHeap", heap_limit_mb=4 * megabytes + 256)
    app.call("KeepTinyObjects", megabytes)
    app.call("Collect")
    pauses: dict[str, list[float]] = {"alloc": [], "heap": []}
    for _ in range(pairs):
        for profile_type, seen in pauses.items():
            recording = lab.record(app.pid, "-t", profile_type)
            seen.append(app.call("BackgroundPause"))
            recording.stop()
    app.finish()
    print(f"longest pause of a background collection, {megabytes} MiB of 32-byte objects: "
          f"{spread(pauses['heap'])} with heap, {spread(pauses['alloc'])} with alloc alone")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=10_000_000)
    parser.add_argument("--heaps", type=int, nargs="+", default=[256, 1024], metavar="MIB")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--runtime", type=int, help="the major version of .NET; by default the newest")
    options = parser.parse_args()
    runtime = find_runtimes()[options.runtime] if options.runtime else newest_runtime()
    print(f".NET {runtime.version}")
    with Lab() as lab:
        exact = every_allocation(lab, runtime, options.objects)
        for megabytes in options.heaps:
            heap_pause(lab, runtime, megabytes, options.pairs)
    return 0 if exact else 1


if __name__ == "__main__":
    sys.exit(main())
