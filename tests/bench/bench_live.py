"""What dotprof itself takes to follow a service, and how soon it answers. Arguments pick cases by name."""

import os
import re
import statistics
import subprocess
import sys
import time

import peers
from harness import Lab, Process, newest_runtime, wait_until
from harness.shop import Shop
from services import OTHER_CORE, QUICK_TIERS, SERVICE_CORE, SERVICES, WARM_UP_SECONDS, pinned

FOLLOW_SECONDS = 30
MIB = 1 << 20


def warm_shop(lab: Lab, env: dict[str, str] | None = None) -> Shop:
    shop = Shop(lab, newest_runtime(), env)
    shop.start_load(shoppers=4, pause_ms=10)
    wait_until(lambda: shop.process.cpu_seconds() > 6, "the shop to warm up")
    return shop


def watch(*processes: Process) -> list[tuple[float, float, float]]:
    """For each: its share of a core, and its largest total and anonymous resident MiB."""
    time.sleep(5)  # past the rundown
    before = [process.cpu_seconds() for process in processes]
    readings = []
    for _ in range(FOLLOW_SECONDS):
        time.sleep(1)
        readings.append([(process.proc_status("VmRSS"), process.proc_status("RssAnon")) for process in processes])
    return [((process.cpu_seconds() - before[i]) / FOLLOW_SECONDS, max(row[i][0] for row in readings) / MIB,
             max(row[i][1] for row in readings) / MIB) for i, process in enumerate(processes)]


def describe(name: str, figures: tuple[float, float, float]) -> str:
    return f"  {name}: {100 * figures[0]:.2f}% of a core, {figures[1]:.1f} MiB resident ({figures[2]:.1f} anonymous)"


def memory(lab: Lab) -> None:
    shop = warm_shop(lab, peers.monitor_port(lab))
    daemon = lab.start_daemon("-t", "all", targets=[shop.pid], window=None)
    with peers.dotnet_monitor(lab, shop.process) as monitor:
        ours, theirs = watch(daemon, monitor)
    print("The sample shop under a moderate load, all types on", describe("dotprof", ours),
          describe("dotnet-monitor", theirs), f"  1/{theirs[1] / ours[1]:.1f} of the resident memory; target 1/5",
          sep="\n")


def saturated(_: Lab) -> None:
    print("The defaults, beside a service that saturates a core; targets 1% of a core and 25 MiB")
    for start in SERVICES:
        with Lab() as lab:
            service = start(lab, pinned(SERVICE_CORE), QUICK_TIERS)
            time.sleep(WARM_UP_SECONDS / 2)
            daemon = lab.start_daemon(targets=[service.process.pid], window=None)
            for thread in os.listdir(f"/proc/{daemon.pid}/task"):
                os.sched_setaffinity(int(thread), {OTHER_CORE})
            figures = describe(service.name, watch(daemon)[0])
            print(f"{figures}; {daemon.proc_status('VmHWM') / MIB:.1f} MiB at the peak")


def latency(lab: Lab) -> None:
    shop = warm_shop(lab)

    def ours() -> str:
        return lab.dotprof("record", shop.pid, "-d", "200ms").stdout

    def theirs() -> str:
        trace, env = lab.folder / "peer.nettrace", lab.environment(lab.folder, peers.beside(shop.process))
        for command in (peers.tool("dotnet-trace", "collect", "-p", shop.pid, "-o", trace, "--duration", "0:0:0.2"),
                        peers.tool("dotnet-trace", "report", trace, "topN")):
            result = subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True,
                                    stdin=subprocess.DEVNULL, env=env)
        return result.stdout

    print("From the start of a 200 ms recording to a profile with names; target under 0.7 s")
    medians = []
    for name, profile, runs in (("dotprof", ours, 15), ("dotnet-trace collect and report", theirs, 5)):
        times = []
        for _ in range(runs):
            started = time.perf_counter()
            if re.search(r"Shop\.|Catalog\.|Wait", profile()):  # ten samples may all miss the shop's own code
                times.append(time.perf_counter() - started)
        assert len(times) > runs / 2, f"{name} gave names in {len(times)} of {runs} runs"
        medians.append(statistics.median(times))
        print(f"  {name}: {medians[-1]:.2f} s ({min(times):.2f} to {max(times):.2f})")
    print(f"  {medians[1] / medians[0]:.1f} times as fast")


def main() -> None:
    print(f".NET {newest_runtime().version}")
    for case in (memory, saturated, latency):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab)


if __name__ == "__main__":
    main()
