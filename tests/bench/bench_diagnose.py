"""How fast `diagnose` answers for 24 hours of one service.

The windows are real, from the sample shop with the daemon's defaults: calm ones under load, and then those of an
incident with its captures. The day is the calm ones over and over, with the incident at the end of each hour.
"""

import json
import statistics
import time
from pathlib import Path

from bench_history import HOUR_NS, WINDOW_NS, connect, milliseconds, number, spread
from harness import Lab, newest_runtime
from harness.shop import Shop

ROUNDS = 5
CALM_WINDOWS = 3
TARGET_MS = 2000


def record(lab: Lab, state_dir: Path) -> int:
    """Returns when the incident began."""
    shop = Shop(lab, newest_runtime())
    shop.start_load(2, 20)
    daemon = lab.start_daemon(targets=[shop.pid], window=None, state_dir=state_dir)
    daemon.wait_for(shop.pid, lambda row: row["windows"] > CALM_WINDOWS + 1, "the calm windows", timeout=600)
    began_ns = time.time_ns()
    shop.start_rush(60).wait(timeout=600)
    daemon.stop()
    shop.process.kill()
    return began_ns


def make_day(state_dir: Path, began_ns: int) -> None:
    with connect(state_dir) as db:
        windows = db.execute("SELECT id, middle_ns, duration_ns FROM windows ORDER BY id").fetchall()
        calm = [row for row in windows if row[1] < began_ns and row[2] == WINDOW_NS][-CALM_WINDOWS:]
        hour = [row for row in windows if row[1] >= began_ns]
        while sum(row[2] for row in hour) < HOUR_NS:
            hour.insert(0, calm[len(hour) % len(calm)])
        db.execute("BEGIN")
        tables = ("windows", "profiles", "pprofs", "points", "distributions", "dumps")
        for table in tables:
            db.execute(f"CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}")
            db.execute(f"DELETE FROM {table}")
        at_ns = time.time_ns() - 24 * sum(row[2] for row in hour)
        db.execute(f"UPDATE lives SET started_ns = {at_ns}, seen_ns = {at_ns}")
        copies = []
        for index, (real, middle_ns, duration_ns) in enumerate(hour * 24, 1):
            copies.append({"n": index, "real": real, "shift": at_ns + duration_ns // 2 - middle_ns})
            at_ns += duration_ns
        changed = {"window_id": ":n", "middle_ns": "middle_ns + :shift", "at_ns": "at_ns + :shift",
                   "profile_id": "profile_id % 1000 + 1000 * :n"}
        owners = {"windows": "id = :real",
                  "pprofs": "profile_id IN (SELECT id FROM real_profiles WHERE window_id = :real)"}
        for table in tables:
            own = {**changed, "id": ":n" if table == "windows" else "id % 1000 + 1000 * :n"}
            columns = ", ".join(own.get(row[1], row[1]) for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.executemany(f"INSERT INTO {table} SELECT {columns} FROM real_{table}"
                           f" WHERE {owners.get(table, 'window_id = :real')}", copies)
        db.execute(f"UPDATE processes SET last_window_id = {len(copies)}, ended_ns = {at_ns}")
        db.execute("COMMIT")


def main() -> None:
    with Lab() as lab:
        state_dir = lab.folder / "history"
        make_day(state_dir, record(lab, state_dir))
        command = ("diagnose", "shop", "--json", "--state-dir", state_dir)
        kinds = [finding["kind"] for finding in json.loads(lab.dotprof(*command).stdout)["findings"]]
        assert "starvation" in kinds, kinds
        times = [milliseconds(lambda: lab.dotprof(*command)) for _ in range(ROUNDS)]
        print(f"{number(state_dir, 'SELECT count(*) FROM windows'):,} windows; found {', '.join(kinds)}")
        print(f"Median (range) of {ROUNDS}: {spread(times)}, {statistics.median(times) / TARGET_MS:.2f} of the target")


if __name__ == "__main__":
    main()
