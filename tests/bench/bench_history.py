"""How fast history answers, and whether the default size holds a week of a busy ASP.NET Core service.

An hour's 120 windows are real, but recorded about 40 times as fast, with the CPU sampling rate raised to match.
Their other profiles are smaller for it. The week is that hour 168 times over, so a real day would have more distinct
stacks than this one.
"""

import concurrent.futures
import contextlib
import json
import os
import re
import sqlite3
import statistics
import time
import urllib.request
from pathlib import Path
from typing import Callable

from harness import Daemon, Lab, newest_runtime, wait_until

ROUNDS = 5
WINDOWS = int(os.environ.get("WINDOWS", 120))  # to record; fewer are repeated to fill the hour
HOURS = int(os.environ.get("HOURS", 168))
SAMPLES = 11900  # a window's: four cores for 30 s at 99 Hz
FREQUENCY = 10000
HOUR_NS = 3600 * 10**9
WINDOW_NS = 30 * 10**9
TYPES = "cpu,alloc,exceptions,locks"


def connect(state_dir: Path) -> contextlib.closing:
    return contextlib.closing(sqlite3.connect(state_dir / "profiles.db", timeout=60, isolation_level=None))


def number(state_dir: Path, sql: str) -> int:
    with connect(state_dir) as db:
        return db.execute(sql).fetchone()[0]


def record_windows(lab: Lab, state_dir: Path) -> None:
    app = lab.start_app(newest_runtime(), "Backoffice", name="shop", web=True)
    app.call("Serve", 8)
    wait_until(lambda: app.call("Rounds") > 500, "the application to warm up", timeout=300)
    before = app.cpu_seconds()
    time.sleep(1)
    window_ms = round(SAMPLES / FREQUENCY / (app.cpu_seconds() - before) * 1000)
    daemon = lab.start_daemon("-t", TYPES, "--cpu-frequency", FREQUENCY, "--overhead", "100%", targets=[app.pid],
                              window=f"{window_ms}ms", state_dir=state_dir)
    daemon.wait_for(app.pid, lambda row: row["windows"] > WINDOWS + 3, "the windows", timeout=3600)
    daemon.stop()
    app.kill()


def stretch_windows(state_dir: Path, start_ns: int) -> None:
    """Keeps the last whole windows, and gives them the default length, from `start_ns` on."""
    length = WINDOW_NS
    with connect(state_dir) as db:
        (first,) = db.execute(f"SELECT max(id) - {WINDOWS} FROM windows").fetchone()
        middle = f"{start_ns + length // 2} + {length} * "
        db.executescript(f"""
            DELETE FROM windows WHERE id NOT BETWEEN {first} AND {first + WINDOWS - 1};
            DELETE FROM profiles WHERE window_id NOT IN (SELECT id FROM windows);
            DELETE FROM pprofs WHERE profile_id NOT IN (SELECT id FROM profiles);
            DELETE FROM hours;
            UPDATE windows SET middle_ns = {middle} (id - {first}), duration_ns = {length};
            UPDATE profiles SET middle_ns = {middle} (window_id - {first}), duration_ns = {length}, hour_id = NULL;
            UPDATE services SET longest_window_ns = {length};""")


def repeat(state_dir: Path, period_ns: int, times: int) -> None:
    with connect(state_dir) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        window, profile, hour = (db.execute(f"SELECT max(id) - min(id) + 1 FROM {table}").fetchone()[0] or 0
                                 for table in ("windows", "profiles", "hours"))
        shifts = {"windows": {"id": window, "middle_ns": period_ns},
                  "profiles": {"id": profile, "window_id": window, "middle_ns": period_ns, "hour_id": hour},
                  "pprofs": {"profile_id": profile},
                  "hours": {"id": hour, "last_profile_id": profile}}
        db.execute("BEGIN")
        for table, shift in shifts.items():
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            shifted = ", ".join(f"{name} + :n * {shift[name]}" if name in shift else name for name in columns)
            db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
            db.executemany(f"INSERT INTO {table} SELECT {shifted} FROM first_{table}",
                           [{"n": n} for n in range(1, times)])
        db.execute("UPDATE processes SET last_window_id = (SELECT max(id) FROM windows)")
        db.execute("COMMIT")


def start_idle_daemon(lab: Lab, state_dir: Path) -> Daemon:
    return lab.start_daemon("--listen", "127.0.0.1:0", config={"include": ["no-such-service"]}, window=None,
                            state_dir=state_dir)


def size_on_disk(state_dir: Path) -> int:
    return sum(path.stat().st_size for path in state_dir.glob("profiles.db*"))


def build_week(lab: Lab, state_dir: Path) -> None:
    record_windows(lab, state_dir)
    stretch_windows(state_dir, (time.time_ns() // HOUR_NS - HOURS) * HOUR_NS)
    stacks = number(state_dir, "SELECT avg(stacks) FROM profiles WHERE type = 'cpu'")
    packed = number(state_dir, "SELECT sum(length(data)) FROM pprofs") / WINDOWS
    print(f"A window: {stacks:,.0f} CPU stacks; {packed / 1e3:.1f} kB for {TYPES}")
    repeat(state_dir, WINDOWS * WINDOW_NS, HOUR_NS // (WINDOWS * WINDOW_NS))
    daemon = start_idle_daemon(lab, state_dir)
    wait_until(lambda: number(state_dir, "SELECT count(*) FROM profiles WHERE hour_id IS NULL") == 0, "the merge")
    print(f"Merging an hour: {daemon.cpu_seconds():.2f} s of CPU, {daemon.proc_status('VmHWM') / 1e6:.0f} MB resident "
          f"at most, {number(state_dir, 'SELECT sum(length(data)) FROM hours') / 1e3:,.0f} kB stored")
    daemon.stop()
    repeat(state_dir, HOUR_NS, HOURS)


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):,.1f} ms ({min(times):,.1f}-{max(times):,.1f})"


def measure(daemon: Daemon) -> None:
    url = re.search(r"http://127\.0\.0\.1:\d+", daemon.log())[0]

    def get(path: str) -> bytes:
        with urllib.request.urlopen(url + path) as reply:
            return reply.read()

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
    with Lab() as lab:
        state_dir = lab.folder / "history"
        build_week(lab, state_dir)
        daemon = start_idle_daemon(lab, state_dir)
        wait_until(lambda: size_on_disk(state_dir) <= 1 << 30, "retention", timeout=600)
        held = number(state_dir, "SELECT sum(duration_ns) FROM windows") / HOUR_NS
        single = number(state_dir, "SELECT sum(duration_ns) FROM profiles JOIN pprofs ON profile_id = id "
                                   "WHERE type = 'cpu'") / HOUR_NS
        print(f"Within the default size: {held:.0f} of {HOURS} hours, {single:.0f} of them as single windows, "
              f"in {size_on_disk(state_dir) / 2**20:,.0f} MiB")
        measure(daemon)


if __name__ == "__main__":
    main()
