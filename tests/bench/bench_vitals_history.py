"""How much room a week of one process's vitals takes, and how fast they are read.

The windows are real: a few of the default length, from an ASP.NET Core service under full load, with a memory limit and
a CPU quota where that is allowed, so that it has every vital. The week is those windows over and over.
"""

import contextlib
import os
import shutil
import time
from pathlib import Path

from bench_history import WINDOW_NS, connect, milliseconds, number, spread, start_idle_daemon
from harness import Lab, newest_runtime, wait_until
from harness.limits import Cgroup
from harness.web import fetch_ok, listening_url

ROUNDS = 5
WINDOWS = int(os.environ.get("WINDOWS", 4))
WEEK = 7 * 24 * 3600 * 10**9 // WINDOW_NS
TARGET_MIB = 50


def record_windows(lab: Lab, state_dir: Path) -> None:
    with contextlib.ExitStack() as groups:
        wrapper = []
        if os.geteuid() == 0:
            memory, cpu = groups.enter_context(Cgroup("memory")), groups.enter_context(Cgroup("cpu"))
            memory.limit_memory(2 << 30)
            cpu.limit_cores(0.5)
            wrapper = memory.wrapper + (cpu.wrapper if cpu.folder.parent != memory.folder.parent else [])
        app = lab.start_app(newest_runtime(), "Backoffice", name="shop", web=True, wrapper=wrapper)
        app.call("Serve", 8)
        daemon = lab.start_daemon(targets=[app.pid], window=None, state_dir=state_dir)
        daemon.wait_for(app.pid, lambda row: row["windows"] > WINDOWS, "the windows", timeout=3600)
        daemon.stop()
        app.kill()


def make_week(state_dir: Path) -> None:
    """Of the whole windows, without their profiles. Rows are added in the order in which the daemon adds them."""
    with connect(state_dir) as db:
        columns = [row[1] for row in db.execute("PRAGMA table_info(windows)")]
        start_ns = time.time_ns() // WINDOW_NS * WINDOW_NS - WEEK * WINDOW_NS
        changed = {"id": ":n", "middle_ns": f"{start_ns - WINDOW_NS // 2} + :n * {WINDOW_NS}",
                   "stored_clock_ns": f"stored_clock_ns - ({WEEK} - :n) * {WINDOW_NS}"}
        db.executescript(f"""
            CREATE TEMP TABLE real_windows AS SELECT * FROM windows ORDER BY id LIMIT {WINDOWS} OFFSET 1;
            CREATE TEMP TABLE real_points AS SELECT * FROM points;
            CREATE TEMP TABLE real_distributions AS SELECT * FROM distributions;
            DELETE FROM windows; DELETE FROM points; DELETE FROM distributions;
            DELETE FROM profiles; DELETE FROM pprofs; DELETE FROM hours;
            VACUUM; BEGIN""")
        real = [row[0] for row in db.execute("SELECT id FROM real_windows")]
        copies = [{"n": n + 1, "real": real[n % len(real)]} for n in range(WEEK)]
        selected = ", ".join(changed.get(name, name) for name in columns)
        db.executemany(f"INSERT INTO windows SELECT {selected} FROM real_windows WHERE id = :real", copies)
        for table in ("points", "distributions"):
            db.executemany(f"INSERT INTO {table} SELECT :n, series_id, data FROM real_{table} WHERE window_id = :real",
                           copies)
        db.executescript(f"""
            UPDATE processes SET last_window_id = {WEEK}; UPDATE series SET last_window_id = {WEEK};
            PRAGMA wal_checkpoint(TRUNCATE)""")


def mebibytes(state_dir: Path) -> float:
    """Without the free pages, which new windows use again."""
    return number(state_dir, "SELECT (page_count - freelist_count) * page_size"
                             " FROM pragma_page_count, pragma_freelist_count, pragma_page_size") / 2**20


def main() -> None:
    with Lab() as lab:
        state_dir, alone = lab.folder / "history", lab.folder / "alone"
        record_windows(lab, state_dir)
        shutil.copytree(state_dir, alone)
        with connect(alone) as db:
            db.execute("DELETE FROM distributions")
        make_week(state_dir)
        make_week(alone)
        vitals = number(alone, "SELECT count(DISTINCT series_id) FROM points")
        names = number(state_dir, "SELECT count(DISTINCT series_id) FROM distributions")
        size = mebibytes(alone)
        print(f"A week of {vitals} vitals: {size:.1f} MiB, {size / TARGET_MIB:.2f} of the target")

        daemon = start_idle_daemon(lab, state_dir)
        url = listening_url(daemon)
        thinned = "SELECT count(*) FROM state WHERE name = 'blocks_through' AND value >= " + str(WEEK // 7 * 6 - 1)
        wait_until(lambda: number(state_dir, thinned), "the days before the last to be thinned", timeout=600)
        print(f"With the requests of {names} busy routes and hosts: {mebibytes(state_dir):.1f} MiB")
        timeline = f"{url}/api/history/timeline?service=shop&points=600&vitals=all&since="
        print(f"Median (range) of {ROUNDS}")
        for span in ("1h", "24h", "7d"):
            printed = [milliseconds(lambda span=span: daemon.run("vitals", "--since", span)) for _ in range(ROUNDS)]
            served = [milliseconds(lambda span=span: fetch_ok(timeline + span)) for _ in range(ROUNDS)]
            print(f"  {span:4} dotprof vitals {spread(printed):28} timeline with every vital {spread(served)}")


if __name__ == "__main__":
    main()
