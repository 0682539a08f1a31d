"""The long-lived session, and what the overhead budget moves to bursts."""

import time

import pytest

from harness.containers import needs_root
from harness.limits import Cgroup


def test_windows_open_no_session_with_the_sampler_on(lab, runtime):
    app = lab.start_app(runtime)
    app.call("Spin", 5)
    daemon = lab.start_daemon("-t", "cpu,wall", "--cpu-source", "runtime", "--overhead", "100%", targets=[app.pid],
                              window="300ms")
    first = daemon.wait_for_windows(app.pid, 1)
    last = daemon.wait_for_windows(app.pid, 20)
    assert last["sessions_started"] == first["sessions_started"]
    assert last["observed"]["wall"] == 1
    assert daemon.report("-t", "wall").total_of("Basic.Compute") > 0


def test_the_sampler_runs_in_bursts_that_are_scaled_to_full_time(lab, runtime):
    app = lab.start_app(runtime)
    app.call("Sleepers", 20)
    daemon = lab.start_daemon("-t", "wall", "--burst-interval", "500ms", "--overhead", "5%", targets=[app.pid],
                              window="30s")
    row = daemon.wait_for(app.pid, lambda row: row["sessions_started"] >= 6, "bursts")
    assert 0 < row["observed"]["wall"] < 0.5
    assert 0 < row["overhead_percent"] <= row["budget_percent"] == 5
    assert "bursts" in daemon.run("status").stdout

    daemon.run("record", app.pid, "--daemon", "-d", "6s", "-t", "wall", "-o", "slice.folded", "-o", "slice.txt")
    sleeping = sum(int(line.rpartition(" ")[2]) for line in (daemon.folder / "slice.folded").read_text().splitlines()
                   if "SleepForever" in line)
    assert sleeping == pytest.approx(20 * 6e9, rel=0.1)
    assert "bursts" in (daemon.folder / "slice.txt").read_text()


def test_record_listens_all_the_time_unless_given_a_budget(lab, runtime):
    app = lab.start_app(runtime)
    assert "bursts" not in lab.dotprof("record", app.pid, "-t", "wall", "-d", "500ms").stdout
    assert "bursts" in lab.dotprof("record", app.pid, "-t", "wall", "-d", "3s", "--overhead", "1%").stdout


@pytest.mark.parametrize("stormy, work", [("alloc", "Allocate"), ("exceptions", "Throw"), ("locks", "Contend")])
def test_a_storm_moves_its_own_type_to_bursts_until_it_is_over(lab, runtime, stormy, work):
    app = lab.start_app(runtime, "Throughput")
    calm = {"alloc": "locks", "exceptions": "locks", "locks": "exceptions"}[stormy]
    daemon = lab.start_daemon("-t", f"{stormy},{calm}", "--burst-interval", "500ms", "--overhead", "0.1%",
                              targets=[app.pid])
    assert daemon.wait_until_attached(app.pid)["observed"][stormy] == 1
    app.call(work)
    row = daemon.wait_for(app.pid, lambda row: row["observed"][stormy] < 1, "bursts")
    bursts = row["sessions_started"] + 6

    def stays_in_bursts(row):
        assert row["observed"][stormy] < 1 and row["observed"][calm] == 1
        return row["sessions_started"] >= bursts
    daemon.wait_for(app.pid, stays_in_bursts, "more bursts")
    app.call("Stop")
    daemon.wait_for(app.pid, lambda row: row["observed"][stormy] == 1, "the end of the bursts")
    daemon.stop()
    report = daemon.run("report", "-t", stormy).stdout
    assert "bursts" in report and "estimates" in report


@needs_root
def test_a_busy_process_gets_half_a_percent_unless_the_user_has_chosen(lab, runtime):
    app = lab.start_app(runtime, "Throughput")
    with Cgroup("cpu") as group:
        group.limit_cores(0.1)  # which it can fill on a loaded machine too
        (group.folder / "cgroup.procs").write_text(str(app.pid))
        app.call("Json")
        daemon = lab.start_daemon(targets=[app.pid])
        daemon.wait_for(app.pid, lambda row: row["budget_percent"] == 0.5, "the budget of a busy process")
        daemon.run("set", app.pid, "types=cpu,wall")
        daemon.wait_for(app.pid, lambda row: row["budget_percent"] == 2, "the budget for wall")
        daemon.run("set", app.pid, "overhead=0.5%")
        daemon.wait_for(app.pid, lambda row: row["budget_percent"] == 0.5, "the budget that was set")


def test_events_from_many_threads_count_for_more(lab, runtime):
    """Each costs a buffer, and a search of all threads. `make bench B=safety` measures how much."""
    app = lab.start_app(runtime, "Corner")
    app.call("SeldomThrowers", 2000, 4000)
    daemon = lab.start_daemon(targets=[app.pid])
    row = daemon.wait_for(app.pid, lambda row: row["observed"]["exceptions"] < 1 and row["state"] == "profiling")
    assert 0.5 < row["overhead_percent"] <= row["budget_percent"]


def test_bursts_keep_their_distance(lab, runtime):
    app = lab.start_app(runtime)
    started = time.monotonic()
    daemon = lab.start_daemon("-t", "wall", "--burst-interval", "1s", targets=[app.pid])
    row = daemon.wait_for_windows(app.pid, 4)
    other_sessions = 6  # the main one, its companion, the counters, requests, and two rundowns at most
    assert 3 <= row["sessions_started"] <= other_sessions + 1 + (time.monotonic() - started)


def test_a_burst_of_the_sampler_takes_no_room_from_what_follows(lab, runtime):
    """The runtime reports each of its rounds with the events of a GC pause."""
    app = lab.start_app(runtime)
    daemon = lab.start_daemon("-t", "wall", "--overhead", "5%", "--burst-interval", "3s", targets=[app.pid])
    rows = [daemon.wait_for(app.pid, lambda row: row["followed_seconds"] > 3)]
    daemon.wait_for(app.pid, lambda row: rows.append(row) or row["sessions_started"] > rows[0]["sessions_started"] + 2,
                    "more bursts")
    shares = [row["observed"]["wall"] for row in rows]
    assert min(shares) > 0.92 * max(shares)  # the counters take 4%, and those events would take 8% more


def test_the_estimate_holds_the_counters_between_their_polls_too(lab, runtime):
    """They take 0.1% of a core, all of it in one moment of every five seconds."""
    app = lab.start_app(runtime)
    daemon = lab.start_daemon(targets=[app.pid], window=None)
    rows = [daemon.wait_for(app.pid, lambda row: row["followed_seconds"] > 20 and row["overhead_percent"] > 0.05,
                            "the counters to be priced")]
    daemon.wait_for(app.pid, lambda row: rows.append(row) or row["events"] > rows[0]["events"] + 40, "two polls")
    assert min(row["overhead_percent"] for row in rows) > 0.05
