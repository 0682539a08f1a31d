"""An application that is short of threads, descriptors or memory is left unharmed, and we say why we hold back."""

import contextlib
import resource
import subprocess
import time

import pytest

from harness import App, mock_runtime, wait_until
from harness.containers import Image, as_user, needs_root
from harness.limits import Cgroup, set_limit, use_up_descriptors

MIB = 1 << 20
LONE_USER = 61300


@contextlib.contextmanager
def at_pids_max(lab, runtime):
    with Cgroup("pids") as group:
        app = lab.start_app(runtime, "Corner", wrapper=group.wrapper)
        yield app, lambda spare=0: group.limit_tasks(spare), lambda: group.limit_tasks("max"), "pids.max"


@contextlib.contextmanager
def at_rlimit_nproc(lab, runtime):
    image, folder, user = Image(lab, runtime).folder, lab.new_folder(), as_user(LONE_USER + runtime.major)
    app = lab.own(App([*user, image / "dotnet", image / "app/app.dll", "Corner"], folder, lab.environment(folder)))
    app.call("Pid")

    def limit(count):
        subprocess.run([*user, "prlimit", f"--pid={app.pid}", f"--nproc={count}:"], check=True)
    yield app, lambda spare=0: limit(app.proc_status("Threads") + spare), lambda: limit(1000), "ulimit -u"


@contextlib.contextmanager
def at_rlimit_data(lab, runtime):
    app = lab.start_app(runtime, "Corner")

    def tighten(spare=0):
        set_limit(app, resource.RLIMIT_DATA, app.proc_status("VmData") + (12 + 4 * spare) * MIB)
    yield app, tighten, lambda: set_limit(app, resource.RLIMIT_DATA, resource.RLIM_INFINITY), "ulimit -d"


def has_tiering_thread(app):
    return any(name.startswith(".NET Tiered") for name in app.thread_names())


LIMITS = pytest.mark.parametrize("limited", [at_pids_max, at_rlimit_nproc, at_rlimit_data])


@needs_root
@LIMITS
def test_no_session_is_opened_without_room_for_its_thread(lab, runtime, limited):
    with limited(lab, runtime) as (app, tighten, loosen, name):
        app.call("Spike", 1)
        tighten()
        daemon = lab.start_daemon(targets=[app.pid])
        row = daemon.wait_for(app.pid, lambda row: row["state"] == "waiting" and row["windows"] > 0)
        assert name in row["reason"] and row["sessions_started"] == 0 and row["observed"]["exceptions"] == 0
        app.call("Spike", 100)
        wait_until(lambda: daemon.run("report", check=False).returncode == 0, "a stored window")
        report = daemon.run("report", "-t", "exceptions").stdout
        assert "Total:   unknown" in report and name in report

        recorded = lab.dotprof("record", app.pid, "-t", "exceptions", "-d", "100ms", check=False)
        listened = lab.dotprof("events", app.pid, "-d", "100ms", check=False)
        assert all(done.returncode == 1 and name in done.stderr for done in (recorded, listened))

        loosen()
        daemon.wait_for(app.pid, lambda row: row["state"] == "profiling" and row["observed"]["exceptions"] == 1)
        app.call("Spike", 7)
        assert app.finish() == 0
        daemon.stop()
        assert daemon.report("-t", "exceptions").total == 7


@needs_root
@LIMITS
def test_bursts_stop_when_room_runs_out(lab, runtime, limited):
    """A runtime aborts if its JIT cannot start a thread. So no new managed code runs while there is no room: neither
    the counters of the vitals, which have the next test, nor the exit."""
    with limited(lab, runtime) as (app, tighten, loosen, name):
        daemon = lab.start_daemon("-t", "wall", "--no-vitals", "--burst-interval", "1s", targets=[app.pid])
        daemon.wait_for_windows(app.pid, 2)

        def is_held_back():
            tighten(spare=2)  # for a burst that was allowed a moment ago: see "What remains" in docs/safety.md
            return any(name in note for note in daemon.row(app.pid)["notes"])
        wait_until(is_held_back, "a burst to be held back", interval=0.3)
        tighten()
        goal = daemon.row(app.pid)["windows"] + 4
        daemon.wait_for(app.pid, lambda row: row["windows"] >= goal, "the time of two more bursts")
        loosen()
        assert app.finish() == 0


@needs_root
@pytest.mark.parametrize("limited", [at_pids_max, at_rlimit_nproc])
def test_the_counters_stop_before_the_last_thread_is_gone(lab, runtime, limited):
    """They would run managed code in an idle process, and in time its JIT would need a thread."""
    with limited(lab, runtime) as (app, tighten, loosen, name):
        tighten(spare=20)
        daemon = lab.start_daemon(targets=[app.pid])
        daemon.wait_for(app.pid, lambda row: "pool_threads" in row["vitals"], "the counters")
        wait_until(lambda: not has_tiering_thread(app), "the JIT to rest")
        tighten(spare=1)
        daemon.wait_for(app.pid, lambda row: any(name in note for note in row["notes"]), "the counters to stop")
        wait_until(lambda: not has_tiering_thread(app), "the JIT to rest")
        tighten()
        row = daemon.wait_for(app.pid, lambda row: "pool_threads" not in row["vitals"], "two polls to be missed")
        assert row["state"] == "profiling"
        loosen()
        daemon.wait_for(app.pid, lambda row: "pool_threads" in row["vitals"], "the counters to return")
        assert app.finish() == 0


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
def test_no_connection_is_made_to_a_process_without_a_free_descriptor(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    app.call("Sleep", 1)
    attached = lab.start_daemon(targets=[app.pid])
    attached.wait_for_windows(app.pid)
    limit = use_up_descriptors(app)
    attached.stop()
    use_up_descriptors(app)
    assert "ulimit -n" in lab.dotprof("record", app.pid, "-d", "100ms", check=False).stderr
    daemon = lab.start_daemon(targets=[app.pid])
    assert "ulimit -n" in daemon.wait_for(app.pid, lambda row: row["state"] == "waiting")["reason"]
    began, spent = time.monotonic(), app.cpu_seconds()
    app.call("Sleep", 1000)
    assert app.cpu_seconds() - spent < 0.2 * (time.monotonic() - began), "it spins"
    set_limit(app, resource.RLIMIT_NOFILE, limit)
    daemon.wait_until_attached(app.pid)
    assert app.finish() == 0


@needs_root
def test_a_rundown_fits_the_memory_that_is_left_or_is_put_off(lab, runtime, full_size):
    methods, spare = (120_000, 60 * MIB) if full_size else (40_000, 20 * MIB)
    with Cgroup("memory") as group:
        app = lab.start_app(runtime, "Corner", wrapper=group.wrapper)
        app.call("CompileMany", methods, timeout=600)
        app.call("Compute")
        group.limit_memory(group.memory() + spare)
        daemon = lab.start_daemon("-t", "cpu", targets=[app.pid])
        row = daemon.wait_for(app.pid, lambda row: any("have no name" in note for note in row["notes"]))
        assert any("event buffer is only" in note for note in row["notes"])
        daemon.wait_for_windows(app.pid, 2)
        assert "have no name" in daemon.run("report").stdout

        group.limit_memory(4096 * MIB)
        daemon.wait_for(app.pid, lambda row: not any("have no name" in note for note in row["notes"]))
        wait_until(lambda: "Corner.Checksum" in daemon.run("report", "--since", "3s", check=False).stdout, "the names",
                   interval=0.5)
        assert app.finish() == 0


def test_a_cut_rundown_is_never_taken_for_whole(lab, runtime):
    """At some sizes the small last event still fits the full buffer. .NET 11 sends while it lists, so any may do."""
    app = lab.start_app(runtime, "Corner")
    app.call("CompileMany", 30_000, timeout=600)
    app.call("Compute")

    def record_a_sample(size):
        done = lab.dotprof("record", app.pid, "-t", "cpu,wall" if runtime.major >= 11 else "cpu", "-d", "100ms",
                           "--rundown-buffer-size", size, "--max-rundown-buffer-size", size)
        return " in 0 samples" not in done.stdout and done

    for size in (f"{mib}MiB" for mib in range(1, 9)):
        done = wait_until(lambda: record_a_sample(size), "a sample, which needs a name")
        is_whole = runtime.major >= 11 and "Corner.Compute" in done.stdout and "[unknown]" not in done.stdout
        assert is_whole or "did not fit its buffer" in done.stdout, size


@needs_root
def test_a_process_out_of_sight_gets_small_buffers(lab):
    mock = mock_runtime.start(lab, "healthy", "10.0.0")
    daemon = lab.start_daemon("-t", "alloc", "--socket-dir", mock.folder,
                              wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"])
    wait_until(lambda: daemon.assert_running() or any(each["rundown"] for each in mock_runtime.sessions(mock)))
    assert {(each["rundown"], each["buffer_mb"]) for each in mock_runtime.sessions(mock)} == {(False, 4), (True, 16)}
