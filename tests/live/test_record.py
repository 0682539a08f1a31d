"""`dotprof record` as a user meets it."""

import os
import pty
import re
import signal
import subprocess

from harness import wait_until


def test_it_runs_until_ctrl_c_and_says_what_it_saw_lost_and_wrote(lab, runtime):
    app = lab.start_app(runtime)
    app.call("Spin")
    recording = lab.record(app.pid, "-o", "flame.html")
    used = app.cpu_seconds()
    wait_until(lambda: app.cpu_seconds() > used + 2, "more work than start-up leaves to the JIT")
    log = recording.stop().log()
    assert "until Ctrl-C" in log
    assert re.search(r"Recorded .*: [1-9][\d,]* samples \(cpu\), 0 events lost", log)
    assert "profile.folded" in log and "flame.html" in log
    assert "\r" not in log and recording.output() == ""
    assert recording.profile().self_share("Basic.Compute") > 0.5


def test_it_shows_progress_on_a_terminal(lab, runtime):
    app = lab.start_app(runtime)
    screen, terminal = pty.openpty()
    result = lab.dotprof("record", app.pid, "-d", "1s", stderr=terminal)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"\r\x1b\[K[\d.]+ s, [\d,]+ events, 0 lost", shown)
    assert result.stdout.startswith("== cpu")


def test_it_keeps_the_profile_and_its_names_when_the_process_is_killed(lab, runtime):
    app = lab.start_app(runtime)
    app.call("Spin")
    recording = lab.record(app.pid, "-t", "cpu,wall")
    used = app.cpu_seconds()
    wait_until(lambda: app.cpu_seconds() > used + 1.5, "some work")
    app.signal(signal.SIGKILL)
    assert "until the process ended" in recording.finish().log()
    assert recording.profile("cpu").total_share("Basic.Compute") > 0.4
    assert recording.profile("wall").total_of("Basic.Compute") > 0


def test_a_command_is_profiled_from_its_start_and_its_status_passed_on(lab, runtime):
    command = lab.app_command(runtime, "Basic", ("Spin",), ("Sleep", 500), ("Exit", 7))
    result = lab.dotprof("record", "-t", "cpu,wall", "--", *command, check=False)
    assert result.returncode == 7
    assert "Apps.Basic.Compute" in result.stdout
    assert "System.Threading.Thread.Sleep" in result.stdout


def test_a_bad_output_name_is_refused_before_attaching(lab, runtime):
    app = lab.start_app(runtime)
    result = lab.dotprof("record", app.pid, "-o", "profile.png", check=False)
    assert result.returncode == 2
    assert "Recording" not in result.stderr and ".html" in result.stderr


def test_it_says_that_it_waits_for_a_command_that_outlasts_the_recording(lab, runtime):
    recording = lab.record("-d", "200ms", "--", *lab.app_command(runtime), stdin=subprocess.PIPE)
    recording.wait_for_log("Waiting for")
    assert recording.log().index("profile.folded") < recording.log().index("Ctrl-C stops it")
    recording.popen.stdin.close()
    recording.finish()


def test_wall_sets_the_idle_threads_of_a_quiet_service_apart(lab, runtime):
    app = lab.start_app(runtime, "Endpoints", web=True)
    app.call("Serve")
    app.call("Sleepers", 1)
    table = lab.dotprof("record", app.pid, "-t", "wall", "-d", "500ms", "-o", "-", "-o", "wall.folded").stdout
    assert re.search(r"^Idle: .* more in threads of .NET", table, re.M) and "Scenario.SleepForever" in table
    for loop in ("WaitForSocketEvents", "Heartbeat.TimerLoop"):
        assert loop in (lab.folder / "wall.folded").read_text()
    assert "WaitForSocketEvents" not in table and "LowLevelLifoSemaphore" not in table
