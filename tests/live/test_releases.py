"""Whatever worked with a release works with this build, and whatever it stored opens whole. See tests/releases."""

import gzip
import json
import re
import sqlite3
from pathlib import Path

import pytest

from harness import release, wait_until

each_release = pytest.mark.parametrize("folder", sorted(release.RELEASES.glob("*/interface.txt")),
                                       ids=lambda path: path.parent.name, indirect=True)


@pytest.fixture
def folder(request):
    return request.param.parent


@pytest.fixture
def answers(folder):
    return json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes()))


# Wrong results that have been corrected. This range has 7 windows since the daemon's restart, and a leak in them.
CORRECTED = {"worker -t heap --since @1798217783 .txt":
             "It takes 3 windows to tell what keeps growing; this range has 2."}


def missing_lines(released, text):
    """A table may gain lines, and words at the end of a line. It may lose none."""
    lines = iter(" ".join(line.split()) for line in text.splitlines())
    return [line for line in (" ".join(line.split()) for line in released.splitlines())
            if not any(new.startswith(line) for new in lines)]


def check_reports(lab, state_dir, answers):
    for arguments, released in answers["reports"].items():
        text = release.report(lab, state_dir, arguments)
        if arguments.endswith(".txt"):
            assert missing_lines(released.replace(CORRECTED.get(arguments, ""), ""), text) == [], f"{arguments}\n{text}"
        else:
            assert text == released, arguments


def assert_holds(answer, released):
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(answer[key], value)
    elif isinstance(released, list):
        assert len(answer) == len(released)
        for pair in zip(answer, released):
            assert_holds(*pair)
    else:
        assert answer == (pytest.approx(released) if isinstance(released, float) else released)


@each_release
@pytest.mark.runtimes(8)
def test_the_interface_loses_nothing(lab, runtime, folder):
    released = set((folder / "interface.txt").read_text().splitlines())
    assert sorted(released - release.describe_interface(lab, runtime)) == []


@each_release
def test_the_history_gives_the_same_reports_and_stays_untouched(lab, folder, answers):
    state_dir = release.copy_history(lab, folder)
    check_reports(lab, state_dir, answers)
    assert (state_dir / "profiles.db").read_bytes() == (folder / "profiles.db").read_bytes()


@each_release
def test_the_history_gives_the_same_answers_once_a_daemon_has_had_it(lab, folder, answers):
    state_dir = release.copy_history(lab, folder)
    daemon, url = release.serve_history(lab, state_dir)
    for path, released in answers["routes"].items():
        assert_holds(release.fetch_json(url + path), released)
    daemon.stop()
    check_reports(lab, state_dir, answers)


@each_release
@pytest.mark.runtimes(8)
def test_a_history_of_1_gib_is_upgraded_without_being_read_and_grows_on(lab, runtime, folder):
    state_dir = release.copy_history(lab, folder)
    with sqlite3.connect(state_dir / "profiles.db") as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.executemany("INSERT INTO hours VALUES (NULL, 0, 1e18, zeroblob(1 << 20))", [()] * 1024)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")
    database.close()
    app = lab.start_app(runtime, "Corner")
    daemon = lab.start_daemon("-t", "exceptions", "--history-size", "2GiB", "--history-age", "3650d",
                              targets=[app.pid], window="200ms", state_dir=state_dir)
    wait_until(lambda: daemon.status()["history"]["windows_stored"] >= 2, "stored windows")
    moved = re.findall(r"^[rw]char: (\d+)", Path(f"/proc/{daemon.pid}/io").read_text(), re.M)
    assert sum(map(int, moved)) < 64 << 20
    assert daemon.status()["history"]["bytes"] > 1 << 30
