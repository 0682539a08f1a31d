"""Finding processes, naming them, and saying why one cannot be profiled."""

import json
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import Folded, find_runtimes, mock_runtime, wait_until
from harness.containers import wait_for_profile


def service(lab, name):
    """A name that only this test's processes have."""
    return f"{lab.folder.name}-{name}"


def start(lab, runtime, name, **options):
    return lab.start_app(runtime, env={"DOTPROF_SERVICE": service(lab, name), **options.pop("env", {})}, **options)


def list_processes(lab):
    result = lab.dotprof("ps", "--json", "--include", service(lab, "*"))
    return {row["pid"]: row for row in json.loads(result.stdout)["processes"]}


def refusal(lab, *target, status=1):
    result = lab.dotprof("record", "-d", "100ms", *target, "--include", service(lab, "*"), check=False)
    assert result.returncode == status and result.stdout == ""
    return result.stderr


def test_three_applications_each_get_their_own_history(lab, runtime):
    steady, killed = start(lab, runtime, "steady"), start(lab, runtime, "killed", scenario="Harm")
    steady.call("Spin", 3)
    daemon = lab.start_daemon(config={"include": [service(lab, "*")], "min_process_age": "0s"}, window="1h")
    daemon.wait_for(killed.pid, lambda row: row["state"] == "profiling" and row["events"] > 0)
    killed.call("Churn", 1, 1)
    daemon.wait_for(killed.pid, lambda row: row["gc"]["pauses"] >= 2, "its allocations, which a count of events hides")
    killed.signal(signal.SIGKILL)  # It stays in /proc, since nobody waits for it.
    wait_until(lambda: daemon.row(killed.pid) is None, "the killed one to be dropped")

    late = start(lab, runtime, "late", scenario="Harm")
    daemon.wait_for(late.pid, lambda row: row["state"] == "profiling" and row["events"] > 0)
    late.call("Compile", 3000)
    daemon.stop()

    marks = {"steady": "Basic.Compute", "killed": "Harm.MakeEvents", "late": "Harm.CompileOne"}
    for name in marks:
        kind = "cpu" if name == "steady" else "alloc"
        profile = daemon.report(service(lab, name), "-t", kind)
        assert {owner for owner, frame in marks.items() if profile.total_of(frame) > 0} == {name}


def test_ps_names_every_version(lab):
    apps = {major: lab.start_app(runtime, name="Shop", env={"OTEL_SERVICE_NAME": service(lab, major)})
            for major, runtime in find_runtimes().items()}
    listed = list_processes(lab)
    assert len(listed) == len(apps)
    for major, app in apps.items():
        row = listed[app.pid]
        assert (row["service"], row["program"], row["reachable"]) == (service(lab, major), "Shop", True)
        assert row["runtime"] == (find_runtimes()[major].version if major > 3 else "3")
    table = lab.dotprof("ps", "--include", service(lab, "*")).stdout.splitlines()
    assert table[0].split() == ["PID", "SERVICE", "RUNTIME", "PROGRAM"]
    assert [int(line.split()[0]) for line in table[1:]] == sorted(listed)


def test_a_target_is_a_name_or_the_only_process(lab, runtime):
    assert "no .NET process is running" in refusal(lab)
    first = start(lab, runtime, "first", wait=False)  # Named before it has a socket.
    for target in ([first.pid], [service(lab, "FIRST")], []):
        result = lab.dotprof("record", "-d", "100ms", *target, "--include", service(lab, "*"))
        assert str(first.pid) in result.stderr
    second = start(lab, runtime, "second")
    assert re.search(f"2 .NET processes fit: .*{second.pid}", refusal(lab, status=2))


def test_refusals_name_their_cause_and_remedy(lab, runtime):
    sleeper = lab.spawn(["sleep", "1000"])
    off = start(lab, runtime, "off", env={"DOTNET_EnableDiagnostics": "0"})
    deep = lab.new_folder() / ("d" * 110)
    deep.mkdir()
    too_deep = start(lab, runtime, "deep", env={"TMPDIR": str(deep)})
    removed, stopped = start(lab, runtime, "removed"), start(lab, runtime, "stopped")
    removed.socket().unlink()
    stopped.signal(signal.SIGSTOP)

    assert "no process has the pid 2147483647" in refusal(lab, 2**31 - 1)
    assert "not a .NET process: `dotprof ps`" in refusal(lab, sleeper.pid)
    assert "DOTNET_EnableDiagnostics=0: restart it without" in refusal(lab, service(lab, "off"))
    wait_until(lambda: len(list_processes(lab)) == 4, "those without a socket to be past their start-up")
    reasons = {pid: row["reason"] for pid, row in list_processes(lab).items()}
    assert "switched off" in reasons[off.pid]
    assert "TMPDIR is too long" in reasons[too_deep.pid]
    assert f"no diagnostic socket in {removed.folder}" in reasons[removed.pid]
    assert "the process is stopped" in reasons[stopped.pid]


def test_a_stale_socket_with_the_same_pid_is_passed_over(lab, runtime):
    app = start(lab, runtime, "shop")
    live = app.socket()
    for key in (1, 2**40):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(app.folder / f"dotnet-diagnostic-{app.pid}-{key}-socket"))
    assert list_processes(lab)[app.pid]["reachable"]
    live.rename(app.folder / f"dotnet-diagnostic-{app.pid}-0-socket")  # As a runtime without /proc names it.
    assert list_processes(lab)[app.pid]["reachable"]


def test_a_socket_that_is_not_the_process_own_is_sent_nothing(lab, runtime):
    app = start(lab, runtime, "shop")
    path = app.socket()
    path.unlink()
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        assert "another process is listening" in refusal(lab, app.pid)
        assert other.accept()[0].recv(100) == b""


def test_excluded_and_very_young_processes_are_sent_nothing(lab):
    wanted, excluded = mock_runtime.start(lab, "healthy"), mock_runtime.start(lab, "refusing")
    rules = {"include": [f"pid:{wanted.pid}", f"pid:{excluded.pid}"], "exclude": ["refusing"]}
    patient = lab.start_daemon(config={**rules, "min_process_age": "1h"})
    daemon = lab.start_daemon(config={**rules, "min_process_age": "0s"})
    daemon.wait_for_windows(wanted.pid, 2)
    assert patient.status()["processes"] == []
    assert mock_runtime.requests(excluded) == []
    assert [request["command"] for request in mock_runtime.requests(wanted)].count([4, 4]) == 1


def test_a_script_that_becomes_an_application_is_found(lab, runtime):
    script = lab.spawn(["sh", "-c", 'read -r _ && exec "$@"', "sh", *lab.app_command(runtime, "Basic", ("Spin", 3))],
                       env={"DOTPROF_SERVICE": service(lab, "late")}, stdin=subprocess.PIPE, bufsize=0)
    clock = mock_runtime.start(lab, "healthy")
    daemon = lab.start_daemon(targets=[service(lab, "late"), clock.pid])
    daemon.wait_for_windows(clock.pid, 2)
    script.popen.stdin.write(b"\n")
    wait_for_profile(daemon, service(lab, "late"))


class TestCommand:
    @pytest.mark.runtimes(3, 6, 10, 11, each=True)
    def test_it_is_profiled_and_its_status_passed_on(self, lab, runtime):
        # 3.1 is watched for 2 s before it is asked for names, and its events come late.
        command = lab.app_command(runtime, "Basic", ("Spin",), ("Sleep", 7000 if runtime.major == 3 else 700),
                                  ("Exit", 7))
        result = lab.dotprof("record", "-o", "out.folded", "--", *command, check=False)
        assert result.returncode == 7, result.stderr
        assert Folded.read(lab.folder / "out.folded").total_of("Basic.Compute") > 0
        assert not list(lab.folder.glob("dotprof-*"))

    def test_one_that_cannot_be_profiled_says_why(self, lab):
        for command, status, message in ((["./absent"], 127, "cannot run ./absent"), (["/dev/null"], 126, "denied"),
                                         (["sh", "-c", "exit 3"], 3, "not a .NET program"),
                                         (["sh", "-c", "kill -9 $$"], 137, "status 137")):
            result = lab.dotprof("record", "--", *command, check=False)
            assert (result.returncode, message in result.stderr) == (status, True), result.stderr

    def test_it_gets_our_streams_and_signals_and_nothing_else(self, lab):
        probe = ["sh", "-c", "cat; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
        as_in_a_terminal = ["env", "--default-signal=INT"]  # A shell's background jobs ignore it, which we do not.
        direct = subprocess.run([*as_in_a_terminal, *probe], input="typed\n", capture_output=True, text=True,
                                check=True)
        ours = lab.dotprof("record", "--", *probe, input="typed\n", check=False, wrapper=as_in_a_terminal)
        reserved = 0x180000000  # The C library's two signals, which posix_spawn ignores.
        ours, direct = (re.sub(r"(?<=SigIgn:\t)\w+", lambda mask: hex(int(mask[0], 16) | reserved), result.stdout)
                        for result in (ours, direct))
        assert ours == direct

    def test_a_signal_to_its_process_group_ends_it_with_a_profile(self, lab, runtime):
        recording = lab.record("--", *lab.app_command(runtime, "Basic", ("Spin",)), process_group=0,
                               stdin=subprocess.PIPE, bufsize=0)
        recording.popen.stdin.write(b"Sleep 300\n")
        wait_until(lambda: "ok" in recording.output(), "the command to work")
        os.killpg(recording.pid, signal.SIGINT)
        assert recording.wait() == 128 + signal.SIGINT, recording.log()
        assert recording.profile().total_of("Basic.Compute") > 0

    def test_its_children_do_not_hang(self, lab, runtime):
        result = lab.dotprof("record", "--", *lab.app_command(runtime, "Harm", ("ExitAsChildDoes", 9)), check=False)
        assert result.returncode == 9, result.stderr

    @pytest.mark.parametrize("end", ["finished", "killed"])
    def test_its_children_do_not_hang_after_we_have_gone(self, lab, runtime, end):
        script = 'exec 3<&0; (read -r _ <&3; "$@" "Exit 5"; echo "late child: $?") & exec "$@" "Sleep 500" "Exit 0"'
        recording = lab.record("--", "sh", "-c", script, "sh", *lab.app_command(runtime), stdin=subprocess.PIPE,
                               bufsize=0)
        if end == "killed":
            recording.kill()
        else:
            recording.finish()
        recording.popen.stdin.write(b"\n")
        wait_until(lambda: "late child: 5" in recording.output(), "the late child to end")
        wait_until(lambda: not list(recording.folder.glob("dotprof-*")), "the port to be removed")
