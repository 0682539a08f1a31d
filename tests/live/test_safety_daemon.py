"""The daemon outlasts whatever its targets do. See docs/internals/safety.md."""

import contextlib
import http.client
import json
import re
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import DOTPROF, mock_runtime, other_tool, wait_until
from harness.containers import needs_root, wait_for_profile
from harness.limits import set_limit, use_up_descriptors

STOP_SECONDS = 5


def start_witness(lab, runtime):
    """An application that behaves, and whose throws must all be counted."""
    return lab.start_app(runtime, "Harm", env={"DOTPROF_SERVICE": "witness"})


def check_witness(daemon, witness):
    daemon.wait_for(witness.pid, lambda row: row["state"] == "profiling" and row["events"] > 0)
    witness.call("Churn", 1, 20)
    row = daemon.wait_for_windows(witness.pid, 2)
    witness.call("Stop")
    daemon.wait_for_windows(witness.pid, 2)
    assert row["events_lost"] == 0
    assert daemon.report("witness", "-t", "exceptions").total_of("Harm.MakeEvents") == witness.call("Rounds") > 0


def test_sigterm_stores_the_open_windows_in_time(lab, runtime):
    running, stopped = start_witness(lab, runtime), lab.start_app(runtime, env={"DOTPROF_SERVICE": "stopped"})
    stuck, silent = mock_runtime.start(lab, "stuck"), mock_runtime.start(lab, "silent")
    stopped.call("Spin", 3)
    threads = running.proc_status("Threads")
    daemon = lab.start_daemon(targets=[running.pid, stopped.pid, stuck.pid, silent.pid], window="1h")
    for app in (running, stopped):
        daemon.wait_for(app.pid, lambda row: row["state"] == "profiling" and row["events"] > 0)
    wait_until(lambda: any(session["rundown"] for session in mock_runtime.sessions(stuck)), "a rundown")
    wait_until(lambda: mock_runtime.sessions(silent), "a request")
    running.call("Churn", 1, 10)
    goal = stopped.cpu_seconds() + 0.2
    wait_until(lambda: stopped.cpu_seconds() > goal, "some work")
    running.call("Stop")
    stopped.signal(signal.SIGSTOP)

    began = time.monotonic()
    daemon.stop()
    assert time.monotonic() - began < STOP_SECONDS
    assert daemon.report("witness", "-t", "exceptions").total_of("Harm.MakeEvents") == running.call("Rounds")
    assert daemon.report("stopped", "-t", "cpu").total_of("Basic.Compute") > 0
    wait_until(lambda: running.proc_status("Threads") <= threads, "the sessions' threads to end")
    stopped.signal(signal.SIGCONT)
    assert stopped.finish() == 0


def test_a_target_that_stops_crashes_or_execs_affects_no_other(lab, runtime):
    witness = start_witness(lab, runtime)
    apps = {name: lab.start_app(runtime, "Harm", env={"DOTPROF_SERVICE": name})
            for name in ("asleep", "stopping", "crashing", "changing")}
    apps["asleep"].signal(signal.SIGSTOP)
    daemon = lab.start_daemon(targets=[app.pid for app in (witness, *apps.values())])
    for name in ("stopping", "crashing", "changing"):
        daemon.wait_until_attached(apps[name].pid)
    apps["stopping"].signal(signal.SIGSTOP)
    apps["crashing"].send("Crash")
    apps["changing"].socket().unlink()  # The new runtime wants the same name.
    apps["changing"].send("Exec", "Basic")
    check_witness(daemon, witness)

    assert "stopped" in daemon.wait_for(apps["asleep"].pid, lambda row: row["state"] == "retrying")["reason"]
    wait_until(lambda: daemon.row(apps["crashing"].pid) is None, "the crashed one to be dropped")
    apps["changing"].call("Spin", 3)
    wait_for_profile(daemon, "changing")
    for name in ("asleep", "stopping"):
        apps[name].signal(signal.SIGCONT)
        daemon.wait_for_windows(apps[name].pid, 1)


@needs_root
def test_a_reused_pid_is_a_new_process(lab, runtime):
    """In a PID namespace of its own, where the next pid can be chosen."""
    script = """dotprof=$1 state=$2; shift 2
        "$dotprof" daemon --state-dir "$state" --window 1s --min-process-age 0s &
        for name in first second; do
            echo 99 > /proc/sys/kernel/ns_last_pid
            sleep 1000 | DOTPROF_SERVICE=$name "$@" &
            echo "$name $!"; read -r _; kill -9 100 101; while [ -e /proc/100 ] || [ -e /proc/101 ]; do sleep 0.01; done
        done"""
    state = lab.new_folder("state")
    state.chmod(0o700)
    shell = lab.spawn(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", script, "sh",
                       DOTPROF, state, *lab.app_command(runtime, "Basic", ("Spin", 3))],
                      stdin=subprocess.PIPE, bufsize=0)
    for name in ("first", "second"):
        wait_until(lambda name=name: "Basic.Compute" in lab.dotprof("report", name, "-t", "cpu", "--state-dir", state,
                                                                    check=False).stdout, name, interval=0.3)
        status = lab.dotprof("status", "--state-dir", state).stdout
        assert re.search(rf"\b101 +{name}\b", status), status
        shell.popen.stdin.write(b"\n")


def test_failed_attaches_back_off(lab):
    mock = mock_runtime.start(lab, "refusing")
    daemon = lab.start_daemon("-t", "alloc", targets=[mock.pid])
    assert "64 sessions" in daemon.wait_for(mock.pid, lambda row: row["state"] == "retrying")["reason"]
    wait_until(lambda: len(mock_runtime.sessions(mock)) >= 4, "four tries")
    first, second, third, fourth = (session["time"] for session in mock_runtime.sessions(mock)[:4])
    assert second - first >= 2 and third - second >= 4 and fourth - third >= 8


def test_a_session_that_sends_no_header_is_a_failure_and_is_not_asked_to_stop(lab):
    mock = mock_runtime.start(lab, "headless")
    daemon = lab.start_daemon("-t", "alloc", targets=[mock.pid])

    def has_failed(row):
        assert row["state"] != "profiling"
        return row["state"] == "retrying"
    assert "sends nothing" in daemon.wait_for(mock.pid, has_failed)["reason"]
    assert not any("stop" in request for request in mock_runtime.requests(mock))


def test_a_slice_or_a_successor_that_fails_leaves_the_main_session_alone(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    daemon = lab.start_daemon("-t", "exceptions,heap", targets=[app.pid])
    daemon.wait_for_windows(app.pid, 2)
    others = []
    with contextlib.suppress(AssertionError):  # A runtime takes 64 sessions.
        while True:
            others.append(other_tool.Session(app.socket(), 0, 1, buffer_mb=1))
    sliced = daemon.run("record", app.pid, "--daemon", "-t", "wall", "-d", "1s", check=False)
    assert sliced.returncode == 1 and "64 sessions" in sliced.stdout, sliced.stdout
    daemon.run("set", "types=exceptions,heap,locks")
    row = daemon.wait_for(app.pid, lambda row: any("64 sessions" in note for note in row["notes"]))
    assert row["state"] == "profiling" and row["observed"]["locks"] == 0 and row["observed"]["heap"] == 1
    app.call("Spike", 9)
    for other in others:
        other.stop()
    daemon.wait_for(app.pid, lambda row: row["observed"]["locks"] == 1)
    daemon.stop()
    assert daemon.report("-t", "exceptions").total == 9 and daemon.log().count("following") == 1


def test_events_is_guarded_and_sized_as_every_command_is(lab):
    healthy = mock_runtime.start(lab, "healthy", "10.0.0")
    trickle = lab.dotprof("events", mock_runtime.start(lab, "trickle").pid, check=False)
    assert trickle.returncode == 1 and trickle.stderr
    lab.dotprof("events", "--stacks", "--rundown-buffer-size", "7MiB", "-d", "500ms", healthy.pid)
    assert {session["buffer_mb"] for session in mock_runtime.sessions(healthy) if session["rundown"]} == {7}


def test_every_command_takes_the_same_patterns(lab, runtime):
    name = lab.folder.name
    app = lab.start_app(runtime, env={"DOTPROF_SERVICE": name + "-shop"})
    pattern = name.upper() + "-s?o*"
    daemon = lab.start_daemon(targets=[pattern])
    daemon.wait_for_windows(app.pid, 2)
    for command in (("set", pattern, "overhead=3%"), ("report", pattern), ("record", pattern, "-d", "100ms"),
                    ("record", pattern, "--daemon", "-d", "100ms")):
        assert name + "-shop" in daemon.run(*command).stdout


def test_stale_sockets_and_short_lived_processes_do_not_slow_discovery(lab, runtime):
    shared = lab.new_folder("shared")
    for number in range(1000):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(shared / f"dotnet-diagnostic-{number + 1}-{number}-socket"))
    lab.spawn(["sh", "-c", "while :; do sleep 0.05; done"])
    name = lab.folder.name
    daemon = lab.start_daemon("-t", "none", "--socket-dir", shared, config={"include": [name]})
    began, spent = time.monotonic(), daemon.cpu_seconds()
    app = lab.start_app(runtime, env={"TMPDIR": str(shared), "DOTPROF_SERVICE": name})
    wait_until(lambda: daemon.row(app.pid), "the application", interval=0.5)
    assert time.monotonic() - began >= 2, "a very young process is left alone"
    assert [row["pid"] for row in daemon.status()["processes"]] == [app.pid]
    assert daemon.cpu_seconds() - spent < 0.1 * (time.monotonic() - began)


def test_a_broken_stream_loses_only_its_own_session(lab, runtime):
    witness = start_witness(lab, runtime)
    mocks = {name: mock_runtime.start(lab, name)
             for name in ("garbage", "huge", "metadata", "trickle", "flood", "silent")}
    daemon = lab.start_daemon(targets=[witness.pid, *(mock.pid for mock in mocks.values())])
    check_witness(daemon, witness)
    for name in ("garbage", "huge", "metadata", "trickle", "flood"):
        daemon.wait_for_log(f"warning: {name} (pid {mocks[name].pid}): ")
        assert any("stop" in request for request in mock_runtime.requests(mocks[name]))
    assert "libasan" in Path(f"/proc/{daemon.pid}/maps").read_text() or daemon.proc_status("VmHWM") < 200 << 20


def test_lost_events_are_counted_and_lost_names_recovered(lab, runtime):
    app = lab.start_app(runtime, "Harm")
    daemon = lab.start_daemon("-t", "exceptions", "--buffer-size", "1MiB", "--overhead", "100%", targets=[app.pid])
    daemon.wait_for_windows(app.pid, 1)
    daemon.signal(signal.SIGSTOP)
    app.call("Compile", 8000)  # Fills the buffer, so that the next method's load event is lost.
    app.call("Churn", 1, 20)
    wait_until(lambda: app.call("Rounds") > 0, "the method to be compiled")
    daemon.signal(signal.SIGCONT)
    daemon.wait_for(app.pid, lambda row: row["events_lost"] > 0)
    daemon.wait_for_windows(app.pid, 2)
    assert "lost" in daemon.run("report", "-t", "exceptions").stdout

    def has_all_names():
        recent = daemon.report("-t", "exceptions", "--since", "2s")
        return recent.total_of("Harm.MakeEvents") == recent.total > 0
    wait_until(has_all_names, "the names", interval=0.5)


def test_running_out_of_descriptors_is_reported_and_survived(lab, runtime):
    name = lab.folder.name
    port = lab.folder / "port"
    witness = start_witness(lab, runtime)
    daemon = lab.start_daemon("--diagnostic-port", port, targets=[witness.pid, name])
    daemon.wait_for_windows(witness.pid, 1)
    limit = use_up_descriptors(daemon)

    late = lab.start_app(runtime, env={"DOTPROF_SERVICE": name, "DOTNET_DiagnosticPorts": str(port)})
    daemon.wait_for_log("Too many open files")
    began, spent = time.monotonic(), daemon.cpu_seconds()
    status = lab.spawn([DOTPROF, "status", "--state-dir", daemon.state_dir])
    late.call("Sleep", 1000)
    assert daemon.cpu_seconds() - spent < 0.25 * (time.monotonic() - began), "a connection that waits makes it spin"
    set_limit(daemon, resource.RLIMIT_NOFILE, limit)
    assert status.wait() == 0
    daemon.wait_until_attached(late.pid)
    check_witness(daemon, witness)


def test_what_failed_for_want_of_descriptors_is_tried_again(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid])
    daemon.wait_for_windows(app.pid)
    with contextlib.closing(http.client.HTTPConnection("localhost")) as control:
        control.sock = socket.socket(socket.AF_UNIX)
        control.sock.connect(str(next(daemon.state_dir.glob("*.sock"))))

        def ask(method, path, body=None):
            control.request(method, path, body)
            return json.loads(control.getresponse().read())
        ask("GET", "/api/status")
        limit = use_up_descriptors(daemon)
        ask("POST", "/api/set", json.dumps({"types": "cpu,exceptions"}))
        app.call("AllocateSteadily", 500_000_000)
        wait_until(lambda: ask("GET", "/api/process")["cpu_source"] == "runtime", "the kernel's source to fail")
        app.call("Sleep", 3500)  # Through a reading of its CPU time.
    set_limit(daemon, resource.RLIMIT_NOFILE, limit)
    daemon.wait_for(app.pid, lambda row: row["cpu_source"] == "kernel")
    wait_until(lambda: re.search(r"memset|futex|pthread", daemon.run("report", "--since", "2s", check=False).stdout),
               "names from the C library", interval=0.5)
    daemon.run("set", "cpu_source=runtime", "overhead=100%")
    daemon.wait_for_windows(app.pid, 2)
    began, spent = time.time(), app.cpu_seconds()
    daemon.wait_for_windows(app.pid, 4)
    cores = (app.cpu_seconds() - spent) / (time.time() - began)
    report = daemon.run("report", "--since", f"@{began:.0f}").stdout
    assert float(re.search(r"([\d.]+) cores", report)[1]) == pytest.approx(cores, rel=0.5), "its CPU time is not read"
