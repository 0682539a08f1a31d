"""How long `dotprof stacks` takes on a loaded ASP.NET Core application with 1,000 more threads."""

import statistics
import time
from typing import Callable

from harness import CURRENT, Lab, find_runtimes, wait_until

RUNS = 10


def seconds_of(command: Callable[[], object]) -> str:
    times = []
    for _ in range(RUNS):
        start = time.monotonic()
        command()
        times.append(time.monotonic() - start)
    return f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s"


def measure(lab: Lab, major: int) -> None:
    app = lab.start_app(find_runtimes()[major], "Routes", web=True)
    app.call("Serve", 4)
    app.call("Sleepers", 1000)
    wait_until(lambda: app.call("Rounds") > 200)
    print(f".NET {major}, by itself: {seconds_of(lambda: lab.dotprof('stacks', app.pid))}", flush=True)
    daemon = lab.start_daemon(targets=[app.pid], window=None)
    daemon.wait_until_attached(app.pid)
    print(f".NET {major}, from the daemon: {seconds_of(lambda: daemon.run('stacks', app.pid))}", flush=True)


if __name__ == "__main__":
    for version in CURRENT:
        with Lab() as opened:
            measure(opened, version)
