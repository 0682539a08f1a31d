"""What the feeds of vitals, requests and awaits cost a server at its worst: requests that do nothing.

Usage: bench_requests.py [events|counters|vitals [MAJOR]]. The callers are threads of the same process.
"""

import collections
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Callable

from harness import CURRENT, Daemon, Lab, Runtime, find_runtimes, wait_until
from harness.endpoints import Service
from harness.other_tool import RUNTIME, Session
from paired import PAIRS, SETTLE_SECONDS, Estimate, median_of, take_pairs, throughput_lost

PHASE_SECONDS = 0.05
PACE = 20000
PACED_SECONDS = int(os.environ.get("PACED_SECONDS", "150"))
COUNTERS = (0, 1, "Microsoft.AspNetCore.Hosting", "EventCounterIntervalSec=5")


def start(lab: Lab, runtime: Runtime, pace: int = 0) -> Service:
    service = Service(lab, runtime)
    service.app.call("Ping", service.port, 8, pace)
    time.sleep(4)  # until the code is optimised
    return service


def phase(service: Service) -> tuple[float, float]:
    """Requests a second, and the process's CPU time for each."""
    before, cpu, started = service.app.call("Rounds"), service.app.scheduled_seconds(), time.perf_counter()
    time.sleep(PHASE_SECONDS)
    count = max(service.app.call("Rounds") - before, 1)
    return count / (time.perf_counter() - started), (service.app.scheduled_seconds() - cpu) / count


def report(name: str, service: Service, switch: Callable[[bool], None], count: int) -> Estimate:
    """Returns the seconds that each request pays."""
    pairs = take_pairs(switch, lambda: phase(service), count)
    paid = median_of([on[1] - off[1] for off, on in pairs])
    print(f"  {name}, {count} pairs: {1e6 * paid.value:.2f} µs ({1e6 * paid.low:.2f} to {1e6 * paid.high:.2f}) a "
          f"request; {throughput_lost([(off[0], on[0]) for off, on in pairs])} of "
          f"{statistics.median(off[0] for off, _ in pairs):,.0f} a second", flush=True)
    return paid


def session_switch(service: Service, *request: object) -> Callable[[bool], None]:
    sessions: list[Session] = []

    def switch(is_on: bool) -> None:
        if is_on:
            sessions.append(Session(service.app.socket(), *request))
        elif sessions:
            sessions.pop().stop()
    return switch


def settings_switch(daemon: Daemon, service: Service, on: list[str]) -> Callable[[bool], None]:
    def switch(is_on: bool) -> None:
        daemon.run("set", service.pid, *(on if is_on else ["requests=false", "types=none"]))
        seen = collections.deque(maxlen=3)

        def has_settled() -> bool:
            row = daemon.row(service.pid)
            seen.append((row["sessions_started"], row["sessions_open"]))
            return seen.count(seen[0]) == seen.maxlen and (row["sessions_open"] > 0) == is_on
        wait_until(has_settled, "the sessions", interval=0.01)
        time.sleep(SETTLE_SECONDS)
    return switch


def events(lab: Lab, runtime: Runtime) -> None:
    service = start(lab, runtime)
    daemon = lab.start_daemon("--overhead", "100%", config={"vitals": False}, targets=[service.pid], window=None)
    daemon.wait_until_attached(service.pid)
    for name, on in (("requests without details", ["requests=true", "request_details=false"]),
                     ("requests", ["requests=true", "request_details=true"]), ("await", ["types=await"])):
        switch = settings_switch(daemon, service, on)
        switch(True)
        time.sleep(1)
        before, rounds = daemon.row(service.pid)["events"], service.app.call("Rounds")
        time.sleep(2)
        each = (daemon.row(service.pid)["events"] - before) / (service.app.call("Rounds") - rounds)
        report(f"{name}, {each:.1f} events each", service, switch, max(PAIRS // 8, 2))


def counters(lab: Lab, runtime: Runtime) -> None:
    service = start(lab, runtime)
    report("the thread pool's events, unfiltered", service, session_switch(service, 0x10000, 4, RUNTIME), PAIRS // 2)
    Session(service.app.socket(), 0x80, 4, "System.Threading.Tasks.TplEventSource").stop()
    report("ASP.NET Core's counters, once requests have ids", service, session_switch(service, *COUNTERS), PAIRS // 2)


def tracing_seconds(pid: int) -> float:
    """Of the threads that serve sessions and poll counters."""
    tasks = [task for task in Path(f"/proc/{pid}/task").iterdir() if task.exists()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks
               if (task / "comm").read_text().startswith((".NET EventPipe", ".NET Counter"))) / 1e9


def vitals(lab: Lab, runtime: Runtime) -> None:
    """The cost is too small and too uneven for pairs, so its parts are measured: the counting of requests, how much of
    the time that is on, and the threads that write and send."""
    service = start(lab, runtime)
    paid = report("ASP.NET Core's counters", service, session_switch(service, *COUNTERS), 2 * PAIRS)
    service.app.call("Stop")
    service.app.call("Ping", service.port, 8, PACE)
    daemon = lab.start_daemon("-t", "none", config={"vitals": True}, targets=[service.pid], window="5s")
    daemon.wait_for_windows(service.pid, 2)
    cpu, rounds, started = service.app.cpu_seconds(), service.app.call("Rounds"), time.monotonic()
    counting, threads, last = [], 0.0, tracing_seconds(service.pid)
    while time.monotonic() - started < PACED_SECONDS:
        time.sleep(0.1)
        counting.append(service.app.call("IsCounting"))
        now = tracing_seconds(service.pid)
        threads, last = threads + max(now - last, 0), now
    seconds, made = time.monotonic() - started, service.app.call("Rounds") - rounds
    cpu = service.app.cpu_seconds() - cpu
    total = (paid * (made * statistics.mean(counting)) + Estimate(threads, threads, threads)) * (1 / cpu)
    print(f"  vitals alone at {made / seconds:,.0f} requests a second on {cpu / seconds:.2f} cores: {total} of the CPU "
          f"time; target 0.2%.\n    Counting is on {statistics.mean(counting):.1%} of the time, and the threads take "
          f"{threads / cpu:.3%}. The budget estimates {daemon.row(service.pid)['overhead_percent']:.2f}%")


def main() -> None:
    parts = {part.__name__: part for part in (events, counters, vitals)}
    for major in [int(sys.argv[2])] if len(sys.argv) > 2 else (min(CURRENT), max(CURRENT)):
        print(f".NET {major}")
        for name in sys.argv[1:2] or parts:
            with Lab() as lab:
                parts[name](lab, find_runtimes()[major])


if __name__ == "__main__":
    main()
