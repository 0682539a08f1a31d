"""Freezes what build/dotprof offers and stores, for tests/live/test_releases.py: freeze.py NAME. See README.md."""

import contextlib
import gzip
import json
import sqlite3
import sys
from pathlib import Path

from harness import App, Lab, find_runtimes, release, wait_until

LAST_WINDOWS = 3


def shifted_clock(offset: str) -> dict[str, str]:
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {"LD_PRELOAD": str(library), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1"}


def start_apps(lab: Lab) -> list[App]:
    runtimes = find_runtimes()
    shops = [lab.start_app(runtimes[major], "Harm", name="shop") for major in (8, 10)]
    for shop in shops:
        shop.call("Churn", 3, 2)
    worker = lab.start_app(runtimes[9], "LiveHeap", name="worker")
    worker.call("Churn")
    return [*shops, worker]


def count(state_dir: Path, query: str) -> int:
    with contextlib.closing(sqlite3.connect(f"file:{state_dir}/profiles.db?mode=ro", uri=True)) as database:
        return int(database.execute(query).fetchone()[0])


def record_history(lab: Lab, target: Path) -> None:
    """Two hours ago with everything listened to, and now with the default budget, which merges that hour."""
    apps, state_dir = start_apps(lab), lab.new_folder("state")
    for flags, env in ((("--overhead", "100%"), shifted_clock("-2h")), (("--burst-interval", "500ms"), {})):
        daemon = lab.start_daemon("-t", "all", "--label", "host=node-1", *flags, targets=[app.pid for app in apps],
                                  state_dir=state_dir, env=env)
        for _ in range(LAST_WINDOWS + 1):
            daemon.wait_for_windows(apps[-1].pid)
            apps[-1].call("Fill", 2 << 20)
            for app in apps:
                app.call("Collect")
        if not env:
            wait_until(lambda: count(state_dir, "SELECT count(*) FROM hours") >= 10, "the merged hour")
            apps[0].finish()
            daemon.wait_for_windows(apps[-1].pid, 2)
        daemon.stop()
    with contextlib.closing(sqlite3.connect(state_dir / "profiles.db")) as database:
        with contextlib.closing(sqlite3.connect(target)) as copy:
            database.backup(copy)


def read_answers(lab: Lab, folder: Path) -> dict[str, dict[str, object]]:
    state_dir = release.copy_history(lab, folder)
    daemon, url = release.serve_history(lab, state_dir)
    routes = {"/api/history/services": release.fetch_json(f"{url}/api/history/services")}
    questions = []
    for service in routes["/api/history/services"]["services"]:
        name, first, last = service["name"], service["first_ms"] // 1000, service["last_ms"] // 1000 + 1
        between = f"@{(first + last) // 2}"
        for since, until in ((first, first + 20), (last - 20, last)):
            path = f"/api/history/timeline?service={name}&since=@{since}&until=@{until}&points=1"
            routes[path] = release.fetch_json(url + path)
        for kind in release.TYPES:
            start = f"{name} -t {kind} --since"
            questions += [f"{start} @{first} .folded", f"{start} @{first} --count .folded", f"{start} @{first} .txt",
                          f"{start} @{first} --until {between} .folded", f"{start} {between} .folded",
                          f"{start} {between} --base-since @{first} .txt"]
    daemon.stop()
    state_dir = release.copy_history(lab, folder)
    return {"routes": routes, "reports": {each: release.report(lab, state_dir, each) for each in questions}}


def main() -> None:
    folder = release.RELEASES / sys.argv[1]
    folder.mkdir()
    with Lab() as lab:
        lines = release.describe_interface(lab, find_runtimes()[8])
    (folder / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
    with Lab() as lab:
        record_history(lab, folder / "profiles.db")
        answers = json.dumps(read_answers(lab, folder), indent=1)
    (folder / "answers.json.gz").write_bytes(gzip.compress(answers.encode(), mtime=0))


if __name__ == "__main__":
    main()
