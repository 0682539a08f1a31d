"""What --activities costs a server at its worst: requests that do nothing, as fast as they are answered."""

import statistics
import time

from harness import CURRENT, App, Lab, Recording, find_runtimes
from paired import PAIRS, take_pairs, throughput_lost

PHASE_SECONDS = 0.15
WARM_UP_PHASES = 20


def requests_a_second(app: App) -> float:
    before, started = app.call("Rounds"), time.perf_counter()
    time.sleep(PHASE_SECONDS)
    return (app.call("Rounds") - before) / (time.perf_counter() - started)


def benchmark(lab: Lab, major: int) -> None:
    app = lab.start_app(find_runtimes()[major], "Routes", web=True)
    app.call("Ping", 8)
    recordings: list[Recording] = []

    def switch(is_on: bool) -> None:
        """The side without activities records too, so that the two differ in nothing else."""
        if recordings:
            recordings.pop().stop()
        recordings.append(lab.record(app.pid, "-t", "exceptions", *(["--activities"] if is_on else [])))
        requests_a_second(app)

    switch(True)
    for _ in range(WARM_UP_PHASES):
        requests_a_second(app)
    pairs = take_pairs(switch, lambda: requests_a_second(app), max(PAIRS // 2, 2))
    print(f".NET {major}, {statistics.median(off for off, _ in pairs):,.0f} requests a second: "
          f"{throughput_lost(pairs)} of throughput lost")


def main() -> None:
    for major in (min(CURRENT), max(CURRENT)):
        with Lab() as lab:
            benchmark(lab, major)


if __name__ == "__main__":
    main()
