"""`dotprof report`: ranges and names as users type them, comparisons, and leaks."""

import datetime
import re
import time
from dataclasses import dataclass

import pytest

from harness import Daemon, Folded


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat()


def first_row(table: str, header: str) -> str:
    lines = table.split("\n")
    return lines[next(i for i, line in enumerate(lines) if header in line) + 1]


@dataclass
class History:
    """Shop.Api's Tunable method became twice as slow between `base_until` and `since`. Shop.Worker is idle."""

    daemon: Daemon
    base_since: str
    base_until: str
    since: str
    until: str
    pace: float  # rounds per second, relative to the base; 1 unless the machine starved the application


@pytest.fixture(scope="module")
def history(module_lab, module_runtime) -> History:
    api = module_lab.start_app(module_runtime, "Changes", env={"DOTPROF_SERVICE": "Shop.Api"})
    worker = module_lab.start_app(module_runtime, "Basic", env={"DOTPROF_SERVICE": "Shop.Worker"})
    api.call("Work")
    # Vitals would have the runtime optimise its counters' code just then, which is a change too.
    daemon = module_lab.start_daemon("-t", "cpu,alloc", "--cpu-frequency", 4999, "--vitals=false", "--requests=false",
                                     targets=[api.pid, worker.pid], window="500ms")
    times, paces = [], []
    for windows in (4, 8):
        daemon.wait_for_windows(api.pid, 2)
        times.append(now())
        rounds, start = api.call("Rounds"), time.monotonic()
        daemon.wait_for_windows(api.pid, windows)
        times.append(now())
        paces.append((api.call("Rounds") - rounds) / (time.monotonic() - start))
        daemon.wait_for_windows(api.pid, 1)
        api.call("SlowDown")
    daemon.stop()
    api.finish()
    return History(daemon, *times, paces[1] / paces[0])


def comparison(history: History) -> list[str]:
    return ["report", "Shop.Api", "--since", history.since, "--until", history.until,
            "--base-since", history.base_since, "--base-until", history.base_until]


def test_a_method_made_twice_as_slow_leads_the_comparison(history):
    table = history.daemon.run(*comparison(history)).stdout
    row = first_row(table, "GREW")
    assert row.endswith("  Apps.Changes.Tunable"), table
    assert int(re.search(r"\+(\d+)%", row)[1]) == pytest.approx(200 * history.pace - 100, abs=40), table


def test_formats_that_cannot_compare_say_so(history):
    done = history.daemon.run(*comparison(history), "-o", "diff.html", "-o", "diff.folded")
    assert "diff.folded cannot show a comparison" in done.stderr and "diff.html cannot" not in done.stderr


def test_adjacent_ranges_add_up(history):
    report = history.daemon.report
    parts = report("Shop.Api", "--until", history.since), report("Shop.Api", "--since", history.since)
    assert min(part.total for part in parts) > 0
    assert parts[0].stacks + parts[1].stacks == report("Shop.Api", "--since", "1 hour").stacks


def test_focus_and_ignore_part_the_profile(history):
    whole = history.daemon.report("Shop.Api")
    assert history.daemon.report("Shop.Api", "--focus", "tunable").stacks == whole.under("Changes.Tunable").stacks
    assert history.daemon.report("Shop.Api", "--ignore", r"\.(Steady|Tunable)$").total == (
        whole.total - whole.total_of("Changes.Steady") - whole.total_of("Changes.Tunable"))
    assert "No stack passes" in history.daemon.run("report", "Shop.Api", "--focus", "Absent").stdout


@pytest.mark.parametrize("name", ["shop.api", "Shop.Api.dll", "api"])
def test_a_service_is_found_as_typed(history, name):
    assert history.daemon.run("report", name).stdout.startswith("== cpu: CPU time in Shop.Api")


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "name one: Shop.Api, Shop.Worker"),
    (["shop"], 2, "fits several services"),
    (["billing"], 1, 'no service "billing"; it holds: Shop.Api, Shop.Worker'),
    (["api", "-t", "heap"], 1, "no heap profile of Shop.Api, only cpu,alloc"),
    (["api", "--until", "2020-01-01"], 1, "its windows run from"),
    (["api", "--since", "1h", "--base-since", "2d", "--base-until", "1d"], 1, "in the base range"),
    (["api", "--since", "1h", "--base-since", "10m"], 2, "--base-since"),
    (["api", "-o", "flame.svg"], 2, ".html, .pb.gz, .folded, .speedscope.json or .txt"),
    (["api", "-o", "absent/p.html"], 1, "its folder does not exist"),
    (["api", "--focus", ""], 2, "--focus"),
    (["api", "--state-dir", "absent"], 1, "there is no history in"),
])
def test_a_mistake_is_explained(history, arguments, status, message):
    done = history.daemon.run("report", *arguments, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_one_failed_output_spoils_no_other(history):
    folder = history.daemon.folder
    (folder / "full.txt").symlink_to("/dev/full")
    done = history.daemon.run("report", "api", "-o", "full.txt", "-o", "KEPT.FOLDED", check=False)
    assert done.returncode == 1 and "full.txt: No space left" in done.stderr
    assert Folded.read(folder / "KEPT.FOLDED").total > 0
    assert not list(folder.glob("*.tmp"))


def test_a_leak_beside_heavy_garbage_leads_the_heap_report(lab, runtime):
    bytes_per_second = 16_000_000
    app = lab.start_app(runtime, "Changes")
    daemon = lab.start_daemon("-t", "heap", "--overhead", "100%", targets=[app.pid], window="500ms")
    daemon.wait_for_windows(app.pid, 1)
    app.call("Leak", 200_000_000, bytes_per_second)
    daemon.wait_for_windows(app.pid, 16)
    table = daemon.run("report", "-t", "heap").stdout
    row = first_row(table, "KEEPS GROWING")
    assert re.search(r"new \S*Entry  <- Apps.Changes.Remember$", row), table
    assert float(row.split()[0].replace(",", "")) == pytest.approx(bytes_per_second * 3600 / 1e6, rel=0.2), table
    growing, _, rest = table.partition("GREW AND STAYED")
    stayed = rest.partition("TOTAL%")[0]
    assert "FillCache" in stayed and "FillCache" not in growing and "Churn" not in growing + stayed, table

    app.call("Stop")
    daemon.wait_for_windows(app.pid, daemon.row(app.pid)["windows"])
    table = daemon.run("report", "-t", "heap").stdout
    assert "KEEPS GROWING" not in table and "Changes.Remember" in table.partition("TOTAL%")[0], table
