"""A real daemon's history under faults. Kills and damage are covered at length in the store's unit tests."""

import errno
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import DOTPROF, App, Daemon, Folded, Lab, wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounting and changing user need root")
THROW = "Throws.ThrowInvalid"


def follow(lab: Lab, app: App, **options) -> Daemon:
    daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid], window="200ms", **options)
    if options.get("wait", True):
        daemon.wait_until_attached(app.pid)
    return daemon


def stored_throws(lab: Lab, state_dir: Path, wrapper=()) -> int:
    path = lab.new_folder() / "p.folded"
    done = lab.dotprof("report", "--state-dir", state_dir, "--since", "2001-01-01", "-o", path, wrapper=wrapper,
                       check=False)
    assert done.returncode == 0 or "is empty" in done.stderr or "no window of" in done.stderr, done.stderr
    return Folded.read(path).total_of(THROW) if path.exists() else 0


def throw_until_stored(lab: Lab, app: App, state_dir: Path, total: int, wrapper=()) -> None:
    app.call("Invalid", 10)
    wait_until(lambda: stored_throws(lab, state_dir, wrapper) == total, f"{total} throws in the history")


def test_history_outlives_kills_and_admits_one_daemon(lab, runtime):
    app = lab.start_app(runtime, "Throws")
    state_dir = lab.folder / "a" / "new" / "folder"
    for total in (10, 20, 30):
        daemon = follow(lab, app, state_dir=state_dir)
        second = follow(lab, app, state_dir=state_dir, wait=False)
        assert second.wait() == 1 and "another dotprof daemon" in second.log()
        throw_until_stored(lab, app, state_dir, total)
        assert daemon.row(app.pid)
        daemon.kill()
        assert stored_throws(lab, state_dir) == total


def test_a_newer_database_is_refused_and_a_damaged_one_set_aside(lab, runtime):
    app = lab.start_app(runtime, "Throws")
    state_dir = lab.new_folder()
    database = state_dir / "profiles.db"
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 1000")
    connection.close()
    newer = database.read_bytes()
    daemon = follow(lab, app, state_dir=state_dir, wait=False)
    assert daemon.wait() == 1 and "newer dotprof" in daemon.log()
    assert database.read_bytes() == newer

    database.write_bytes(b"not a database" * 500)
    assert "is damaged" in lab.dotprof("report", "--state-dir", state_dir, check=False).stderr
    follow(lab, app, state_dir=state_dir)
    throw_until_stored(lab, app, state_dir, 10)
    assert [path.read_bytes() for path in state_dir.glob("*.damaged-*Z")] == [b"not a database" * 500]


def fill(path: Path) -> None:
    with pytest.raises(OSError) as full, open(path, "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    assert full.value.errno == errno.ENOSPC


@needs_root
def test_a_full_disk_and_a_read_only_one_lose_nothing(lab, runtime):
    state_dir = lab.new_folder()
    holder = lab.spawn(["unshare", "--mount", "sh", "-c",
                        'mount -t tmpfs -o size=8m none "$0" && echo mounted >&2 && exec sleep infinity', state_dir])
    holder.wait_for_log("mounted")
    inside = ["nsenter", f"--target={holder.pid}", "--mount"]
    filler = Path(f"/proc/{holder.pid}/root{state_dir}/filler")
    app = lab.start_app(runtime, "Throws")
    daemon = follow(lab, app, state_dir=state_dir, wrapper=inside, wait=False)
    wait_until(lambda: lab.dotprof("report", "--state-dir", state_dir, wrapper=inside, check=False).returncode == 0)
    throw_until_stored(lab, app, state_dir, 10, inside)

    fill(filler)
    daemon.wait_for_log("the disk is full")
    app.call("Invalid", 5)
    assert stored_throws(lab, state_dir, inside) == 10
    assert "the disk is full" in lab.dotprof("status", "--state-dir", state_dir, wrapper=inside).stdout
    filler.unlink()
    throw_until_stored(lab, app, state_dir, 25, inside)
    daemon.stop()

    assert lab.spawn([*inside, "mount", "-o", "remount,ro", state_dir]).wait() == 0
    assert stored_throws(lab, state_dir, inside) == 25
    refused = follow(lab, app, state_dir=state_dir, wrapper=inside, wait=False)
    assert refused.wait() == 1 and "Read-only file system" in refused.log()


@needs_root
def test_the_group_can_report_with_the_daemon_running_killed_or_stopped(lab, runtime):
    group = 64001
    program = shutil.copy(DOTPROF, lab.folder)
    state_dir = lab.folder / "history"
    state_dir.mkdir()
    os.chown(state_dir, 0, group)
    state_dir.chmod(0o2755)

    def report_as(gid: int) -> str:
        process = lab.spawn(["setpriv", "--reuid=64002", f"--regid={gid}", "--clear-groups", program, "report",
                             "--state-dir", state_dir])
        process.wait()
        return process.output() + process.log()

    app = lab.start_app(runtime, "Throws")
    for total, end in ((10, Daemon.kill), (20, Daemon.stop)):
        daemon = follow(lab, app, state_dir=state_dir)
        throw_until_stored(lab, app, state_dir, total)
        assert f"Total:   {total} throws" in report_as(group)
        end(daemon)
        assert f"Total:   {total} throws" in report_as(group)
    assert "permission denied" in report_as(group + 1)


def test_steps_of_the_wall_clock_wipe_nothing_and_stall_no_window(lab, runtime):
    offset = lab.folder / "offset"
    offset.write_text("+0")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    app = lab.start_app(runtime, "Throws")
    daemon = follow(lab, app, env={"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset),
                                   "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                                   "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1",
                                   "ASAN_OPTIONS": "verify_asan_link_order=0"})
    for total, step in enumerate(("+0", "+400d", "-400d", "+0"), start=1):
        (lab.folder / "next").write_text(step)
        (lab.folder / "next").replace(offset)
        daemon.wait_for_windows(app.pid, 2)
        throw_until_stored(lab, app, daemon.state_dir, 10 * total)
    assert daemon.report("--since", "2001-01-01", "--until", "300d").total_of(THROW) == 10
