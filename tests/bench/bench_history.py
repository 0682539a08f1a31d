"""How much room a day of a busy ASP.NET Core service takes, whether a week fits, and how fast history answers.

No run can wait for a real day, so its 2,880 windows are drawn from a real recording. A window under the defaults gives
the number of samples of each type, which is scaled to four busy cores, and the vitals. A recording at 10 kHz with no
budget gives the stacks, and how fast new ones come. stack_urn.h says how that is carried on. No window's profile is a
copy of another's. The day has no deploy and no new method, and its vitals and requests are that one window's. The week
is that day seven times, which is true to its size, since nothing stored spans more than an hour.
"""

import argparse
import concurrent.futures
import contextlib
import json
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable

from harness import BUILD, ROOT, Daemon, Lab, newest_runtime, wait_until
from harness.web import fetch_ok, listening_url

ROUNDS = 5
CORES = 4
HOUR_NS = 3600 * 10**9
WINDOW_NS = 30 * 10**9
DEFAULT_SIZE = 1 << 30
MIB = 1 << 20


def connect(state_dir: Path) -> contextlib.closing:
    return contextlib.closing(sqlite3.connect(state_dir / "profiles.db", timeout=60, isolation_level=None))


def number(state_dir: Path, sql: str) -> int:
    with connect(state_dir) as db:
        return db.execute(sql).fetchone()[0]


def record(lab: Lab, usual: Path, dense: Path, seconds: int) -> None:
    """The application warms up during the first window."""
    app = lab.start_app(newest_runtime(), "Backoffice", name="shop", web=True)
    app.call("Serve", 8)
    for state_dir, window, count, options in ((usual, None, 2, []),
                                              (dense, "1s", seconds, ["--cpu-frequency", 10000, "--overhead", "100%"])):
        daemon = lab.start_daemon(*options, targets=[app.pid], window=window, state_dir=state_dir)
        daemon.wait_for(app.pid, lambda row, count=count: row["windows"] >= count, "the windows", timeout=600)
        daemon.stop()
    app.kill()


def draw_day(usual: Path, dense: Path, state_dir: Path, start_ns: int, hours: int) -> None:
    with connect(usual) as db:
        middle_ns, cores = db.execute("SELECT middle_ns, 1.0 * value / duration_ns FROM profiles WHERE type = 'cpu' "
                                      "ORDER BY id LIMIT 1 OFFSET 1").fetchone()
    command = [BUILD / "bench/draw_day", usual, middle_ns, CORES / cores, dense, state_dir, start_ns, hours]
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    for name in ("cpu", "alloc"):
        real, *by_hour = (row for row in rows if row["type"] == name)
        assert by_hour[-1]["distinct_windows"] == hours * HOUR_NS // WINDOW_NS, "a window is a copy of another"
        stacks = number(state_dir, f"SELECT avg(stacks) FROM profiles WHERE type = '{name}'")
        growth = ", ".join(f"{by_hour[hour - 1]['stacks']:,} after {hour} h" for hour in (1, 6, 24) if hour <= hours)
        print(f"{name}: recorded {real['real_samples']:,} samples under {real['real_stacks']:,} stacks; a quarter of "
              f"them foretold {real['foretold_stacks']:,}, and they grow to the power {real['exponent']:.2f}\n"
              f"  a window has {by_hour[0]['samples']:,} samples under {stacks:,.0f} stacks; distinct stacks: {growth}")


def repeat(state_dir: Path, period_ns: int, times: int) -> None:
    with connect(state_dir) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        window, profile, hour = (db.execute(f"SELECT max(id) - min(id) + 1 FROM {table}").fetchone()[0]
                                 for table in ("windows", "profiles", "hours"))
        shifts = {"windows": {"id": window, "middle_ns": period_ns, "stored_clock_ns": period_ns},
                  "profiles": {"id": profile, "window_id": window, "middle_ns": period_ns, "hour_id": hour},
                  "pprofs": {"profile_id": profile}, "points": {"window_id": window},
                  "distributions": {"window_id": window}, "hours": {"id": hour, "last_profile_id": profile}}
        db.execute("BEGIN")
        db.execute("UPDATE windows SET stored_clock_ns = stored_clock_ns - (SELECT max(middle_ns) FROM windows)"
                   " + middle_ns - ?", [(times - 1) * period_ns - HOUR_NS])
        for table, shift in shifts.items():
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            shifted = ", ".join(f"{name} + :n * {shift[name]}" if name in shift else name for name in columns)
            db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
            db.executemany(f"INSERT INTO {table} SELECT {shifted} FROM first_{table}",
                           [{"n": n} for n in range(1, times)])
        for table in ("processes", "series"):
            db.execute(f"UPDATE {table} SET last_window_id = (SELECT max(id) FROM windows)")
        db.execute("COMMIT")


def start_idle_daemon(lab: Lab, state_dir: Path) -> Daemon:
    return lab.start_daemon("--listen", "127.0.0.1:0", config={"include": ["no-such-service"]}, window=None,
                            state_dir=state_dir)


def size_on_disk(state_dir: Path) -> int:
    return sum(path.stat().st_size for path in state_dir.glob("profiles.db*"))


def merge_hours(lab: Lab, state_dir: Path, hours: int) -> None:
    daemon = start_idle_daemon(lab, state_dir)
    wait_until(lambda: number(state_dir, "SELECT count(*) FROM profiles WHERE hour_id IS NULL") == 0, "the merges",
               timeout=600, interval=0.5)
    print(f"Merging an hour: {daemon.cpu_seconds() / hours:.2f} s of CPU, {daemon.proc_status('VmHWM') / 1e6:.0f} MB "
          f"resident at most, {number(state_dir, 'SELECT sum(length(data)) FROM hours') / hours / 1e3:,.0f} kB stored")
    daemon.stop()
    with connect(state_dir) as db:
        sizes = db.execute("SELECT type, avg(length(data)) FROM profiles JOIN pprofs ON profile_id = id GROUP BY type")
        print("A window: " + ", ".join(f"{size / 1e3:.1f} kB of {name}" for name, size in sizes))
    print(f"{hours} hours, with their vitals: {(state_dir / 'profiles.db').stat().st_size / MIB:,.0f} MiB")


def await_retention(daemon: Daemon, hours: int) -> None:
    def is_at_rest() -> bool:
        before = daemon.cpu_seconds()
        time.sleep(1)
        return daemon.cpu_seconds() - before < 0.02 and size_on_disk(daemon.state_dir) <= DEFAULT_SIZE
    wait_until(is_at_rest, "retention", timeout=600)
    held = number(daemon.state_dir, "SELECT sum(duration_ns) FROM windows") / HOUR_NS
    single = number(daemon.state_dir, "SELECT sum(duration_ns) FROM profiles JOIN pprofs ON profile_id = id "
                                      "WHERE type = 'cpu'") / HOUR_NS
    print(f"Within the default size: {held:.0f} of {hours} hours, {single:.0f} of them as single windows, "
          f"in {size_on_disk(daemon.state_dir) / MIB:,.0f} MiB")


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):,.1f} ms ({min(times):,.1f}-{max(times):,.1f})"


def measure(daemon: Daemon) -> None:
    url = listening_url(daemon)

    def get(path: str) -> bytes:
        return fetch_ok(url + path)

    timeline = "/api/history/timeline?service=shop&since=7d&points=1000"
    assert any(json.loads(get(timeline))["series"]["cpu_cores"])
    # Neither range begins with an hour, so each takes an hour's worth of single windows.
    minutes = (time.time_ns() % HOUR_NS) // (60 * 10**9) + 30
    graph = f"/api/history/profile?service=shop&format=viewer&until={minutes}m&since="
    day = f"{graph}{minutes + 24 * 60}m"
    print(f"Median (range) of {ROUNDS}, and its share of the target")
    for name, path, target in (("timeline of 7 days", timeline, 100),
                               ("flame graph of 1 hour", f"{graph}{minutes + 60}m", 500),
                               ("flame graph of 24 hours", day, 3000)):
        times = [milliseconds(lambda path=path: get(path)) for _ in range(ROUNDS)]
        print(f"  {name:26}{spread(times):32}{statistics.median(times) / target:.2f}")
    report = ["report", "shop", "--since", f"{minutes + 24 * 60}m", "--until", f"{minutes}m"]
    times = [milliseconds(lambda: daemon.run(*report)) for _ in range(ROUNDS)]
    print(f"  {'dotprof report, 24 hours':26}{spread(times)}")
    graph_bytes = get(day)
    print(f"The flame graph of 24 hours is {len(graph_bytes) / 1e6:.1f} MB of JSON, with the warnings "
          f"{json.loads(graph_bytes)['warnings']}; the daemon's peak is {daemon.proc_status('VmHWM') / 1e6:.0f} MB")

    # The loop that reads the streams also answers this.
    idle = [milliseconds(lambda: get("/healthz")) for _ in range(200)]
    busy = []
    with concurrent.futures.ThreadPoolExecutor() as pool:
        reading = pool.submit(get, day)
        while not reading.done():
            busy.append(milliseconds(lambda: get("/healthz")))
        reading.result()
    print(f"The collecting loop answers in {spread(idle)}, and in {spread(busy)} during the 24 hours' merge")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of the recording at 10 kHz")
    parser.add_argument("--hours", type=int, default=24, help="to draw; they are repeated seven times")
    parser.add_argument("--recordings", type=Path, help="a folder that keeps the recordings for the next run")
    options = parser.parse_args()
    subprocess.run(["make", "--silent", "-C", ROOT, "build/bench/draw_day"], check=True)
    with Lab() as lab:
        usual, dense = ((options.recordings or lab.folder).resolve() / name for name in ("usual", "dense"))
        if not dense.exists():
            record(lab, usual, dense, options.seconds)
        state_dir = lab.folder / "history"
        draw_day(usual, dense, state_dir, (time.time_ns() // HOUR_NS - 7 * options.hours) * HOUR_NS, options.hours)
        merge_hours(lab, state_dir, options.hours)
        repeat(state_dir, options.hours * HOUR_NS, 7)
        daemon = start_idle_daemon(lab, state_dir)
        await_retention(daemon, 7 * options.hours)
        measure(daemon)


if __name__ == "__main__":
    main()
