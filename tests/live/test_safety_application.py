"""The application is never stalled, crashed or kept from exiting. See docs/internals/safety.md."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import DOTPROF, HARNESS, find_runtimes, mock_runtime, wait_until
from harness.paths import DOTNET_TOOLS

EVERYTHING = ("-t", "all", "--cpu-source", "runtime")
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207


def start_churning(lab, runtime):
    """An application whose events soon fill a socket, after which it cannot exit unless they are read."""
    app = lab.start_app(runtime, "Harm")
    app.call("Churn", 2, 1)
    return app


def let_it_work(app, rounds=1500):
    goal = app.call("Rounds") + rounds
    wait_until(lambda: app.call("Rounds") >= goal, "the application to get on")


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0]


def run_dotnet_trace(lab, app):
    tool = DOTNET_TOOLS / "dotnet-trace.dll"
    if not tool.exists():
        pytest.skip("dotnet-trace is not installed")
    trace = lab.spawn([find_runtimes()[max(find_runtimes())].host, tool, "collect", "--diagnostic-port",
                       f"{app.socket()},connect", "--duration", "00:00:00:01", "-o", "out.nettrace"],
                      env={"DOTNET_ROLL_FORWARD": "Major", "DOTNET_EnableDiagnostics": "0"})
    assert trace.wait() == 0, trace.output() + trace.log()
    assert SAMPLER in lab.dotprof("events", "--summary", trace.folder / "out.nettrace").stdout


@contextlib.contextmanager
def full_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    try:
        yield writer
    finally:
        os.close(reader)
        os.close(writer)


def start_on_blockable_disk(lab, app):
    """Returns a daemon, the file that blocks its disk, and the file that tells of a write that hangs."""
    shim, flag, mark = (lab.folder / name for name in ("blocked_disk.so", "blocked", "hanging"))
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim, HARNESS / "blocked_disk.c"],
                   check=True)
    daemon = lab.start_daemon(*EVERYTHING, "--overhead", "100%", targets=[app.pid],
                              env={"LD_PRELOAD": str(shim), "BLOCKED_DISK": str(flag), "BLOCKED_DISK_MARK": str(mark),
                                   "ASAN_OPTIONS": "verify_asan_link_order=0"})
    daemon.wait_until_attached(app.pid)
    return daemon, flag, mark


def test_it_exits_while_our_disk_is_blocked(lab, runtime):
    app = start_churning(lab, runtime)
    daemon, flag, mark = start_on_blockable_disk(lab, app)
    flag.touch()
    try:
        wait_until(mark.exists, "a write to hang")
        let_it_work(app)
        assert app.finish() == 0
    finally:
        flag.unlink()
    daemon.stop()
    assert daemon.report("-t", "exceptions").total_of("Harm.MakeEvents") >= 1500


def test_a_blocked_disk_does_not_keep_the_daemon_from_stopping(lab, runtime):
    app = start_churning(lab, runtime)
    daemon, flag, mark = start_on_blockable_disk(lab, app)
    flag.touch()
    wait_until(mark.exists, "a write to hang")
    daemon.signal(signal.SIGTERM)
    assert daemon.wait() == 1 and "is the disk blocked?" in daemon.log()
    assert app.session_threads() == 0


@pytest.mark.parametrize("command", [("record", *EVERYTHING), ("daemon", *EVERYTHING, "--window", "1s"), ("top",),
                                     ("events", "--providers", "Microsoft-Windows-DotNETRuntime:0x8001:5")],
                         ids=lambda command: command[0])
def test_it_exits_while_our_output_is_blocked(lab, runtime, command):
    app = start_churning(lab, runtime)
    with full_pipe() as pipe:
        reader = lab.spawn([DOTPROF, *command, app.pid], stdout=pipe, stderr=pipe)
        wait_until(lambda: reader.assert_running() or app.session_threads() > 0, "a session")
        let_it_work(app)
        assert app.finish() == 0


def test_ctrl_z_stops_the_sessions_first(lab, runtime):
    app = start_churning(lab, runtime)
    recording = lab.record(app.pid, *EVERYTHING, process_group=0)
    for last in (False, True):
        wait_until(lambda: app.session_threads() > 0, "a session")
        let_it_work(app, 200)
        recording.signal(signal.SIGTSTP)
        wait_until(lambda: state_of(recording) == "T", "record to be suspended")
        wait_until(lambda: app.session_threads() == 0, "the sessions to be gone")
        if last:
            assert app.finish() == 0
        recording.signal(signal.SIGCONT)
    assert recording.finish().profile("exceptions").total_of("Harm.MakeEvents") >= 200


def test_a_wedged_daemon_stops_answering_its_watchdog(lab, runtime):
    app = start_churning(lab, runtime)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(lab.folder / "notify"))
        daemon = lab.start_daemon(*EVERYTHING, "--overhead", "100%", targets=[app.pid],
                                  env={"NOTIFY_SOCKET": str(lab.folder / "notify"), "WATCHDOG_USEC": "500000"})
        systemd.settimeout(60)
        while b"WATCHDOG=1" not in systemd.recv(4096):
            pass
        daemon.wait_until_attached(app.pid)

        # Only the thread that reads the streams stops, so an answer from any other would be noticed.
        ptrace = ctypes.CDLL(None).ptrace
        assert ptrace(PTRACE_SEIZE, daemon.pid, None, None) == 0
        assert ptrace(PTRACE_INTERRUPT, daemon.pid, None, None) == 0
        os.waitpid(daemon.pid, 0)
        systemd.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while systemd.recv(4096):
                pass
        let_it_work(app)
        app.popen.stdin.close()
        systemd.settimeout(1)
        with pytest.raises(TimeoutError):
            systemd.recv(4096)
    assert app.running(), "an unread stream holds up the exit; that is what the watchdog is for"
    daemon.kill()
    assert app.wait() == 0


def test_killed_daemons_leave_no_threads(lab, runtime, full_size):
    app = lab.start_app(runtime, "Harm")
    app.call("Sleepers", 50)  # Enough to move the sampler to bursts.
    rounds = 100 if full_size else 12
    for number in range(rounds):
        # Before .NET 10 the first of these has a companion session, which an idle application sends nothing on.
        arguments = [("-t", "wall,locks"), EVERYTHING, ("-t", "locks")][number % 3]
        daemon = lab.start_daemon(*arguments, "--burst-interval", "1s", targets=[app.pid])
        daemon.wait_for(app.pid, lambda row: row["sessions_started"] >= 2 + number % 2 * (number % 3 != 2))
        daemon.kill()
    app.call("Churn", 1, 20)  # A runtime notices that a reader has gone when it next writes to it.
    app.call("Collect")
    app.call("Compile", 1)
    wait_until(lambda: app.session_threads() == 0, "the abandoned sessions to end")
    run_dotnet_trace(lab, app)


def test_other_tools_work_beside_us(lab, runtime):
    app = start_churning(lab, runtime)
    daemon = lab.start_daemon(*EVERYTHING, targets=[app.pid])
    daemon.wait_until_attached(app.pid)
    recording = lab.record(app.pid, *EVERYTHING)
    run_dotnet_trace(lab, app)
    assert recording.stop().profile("wall").total_of("Harm.MakeEvents") > 0
    assert daemon.wait_for_windows(app.pid, 2)["state"] == "profiling"
    assert daemon.report("-t", "exceptions", "--since", "2s").total_of("Harm.MakeEvents") > 0


def test_it_survives_attach_after_attach(lab, runtime, full_size):
    app = lab.start_app(runtime, "Harm")
    app.call("CreateEventSources")
    app.call("Churn", 200, 20)
    for _ in range(200 if full_size else 5):
        lab.dotprof("record", app.pid, "-d", "50ms", *EVERYTHING, "--buffer-size", "1MiB")
    app.call("Stop")  # Waits for every thread, so none is frozen.
    wait_until(lambda: app.session_threads() == 0, "the sessions to be gone")
    assert app.finish() == 0


def test_it_keeps_compiling_during_a_large_rundown(lab, runtime, full_size):
    app = lab.start_app(runtime, "Harm")
    app.call("Compile", 50_000 if full_size else 10_000, timeout=300)
    app.call("KeepCompiling")
    app.call("CreateEventSources")
    recording = lab.record(app.pid, "-t", "alloc")
    let_it_work(app, 500)
    assert recording.stop().profile().total_of("Harm.CompileOne") > 0
    app.call("Stop")
    assert app.finish() == 0


def test_each_version_gets_only_requests_that_are_safe_for_it(lab):
    old = {version: mock_runtime.start(lab, "healthy", version) for version in ("3.1.4", "3.1.32", "6.0.36")}
    current = {version: mock_runtime.start(lab, "healthy", version) for version in ("8.0.15", "9.0.4", "10.0.0")}
    mocks = {**old, **current}
    daemon = lab.start_daemon(*EVERYTHING, "--overhead", "1%", "--burst-interval", "1s",
                              targets=[mock.pid for mock in mocks.values()])

    def bursts(mock):
        return sum(SAMPLER in session["providers"] for session in mock_runtime.sessions(mock))
    wait_until(lambda: all(bursts(mock) >= 3 for mock in current.values()), "bursts")
    for version, mock in mocks.items():
        row = daemon.wait_for(mock.pid, lambda row: row["runtime"])
        assert row["runtime"] == version
        assert ("MALLOC_ARENA_MAX=2" in str(row)) == (version == "3.1.4")
    daemon.stop()
    assert not any(map(bursts, old.values()))
    for mock in mocks.values():
        stopped = [request["stop"] for request in mock_runtime.requests(mock) if "stop" in request]
        assert sorted(stopped) == list(range(1, len(mock_runtime.sessions(mock)) + 1)), "each is stopped, once"
