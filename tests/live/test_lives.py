"""Each process's life in the history: its start, its version and its end, against what its parent was told."""

import json
import os
import signal
import time

import pytest

from harness import App, wait_until
from harness.compiler import build_versioned
from harness.limits import Cgroup

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="cgroups need root")


def lives(daemon):
    result = daemon.run("vitals", "--json", check=False)
    return {each["pid"]: each for each in json.loads(result.stdout)["processes"]} if result.returncode == 0 else {}


def exit_of(daemon, app):
    """The process is left a zombie meanwhile, which tells its status on any kernel."""
    return wait_until(lambda: lives(daemon).get(app.pid, {}).get("exit"), "its end to be stored", interval=0.1)


def test_each_kind_of_end_is_told_apart(lab, runtime):
    began_ms = time.time() * 1000
    apps = [lab.start_app(runtime, "Vitals") for _ in range(4)]
    started_ms = time.time() * 1000
    daemon = lab.start_daemon(targets=[app.pid for app in apps])
    for app in apps:
        daemon.wait_until_attached(app.pid)
    ending_ms = time.time() * 1000
    apps[0].send("Exit", 0)
    apps[1].send("Exit", 3)
    apps[2].send("Crash")
    apps[3].signal(signal.SIGKILL)
    ends = [exit_of(daemon, app) for app in apps]
    assert [{key: end[key] for key in end.keys() - {"at_ms", "text"}} for end in ends] == [
        {"how": "exited", "code": 0}, {"how": "exited", "code": 3}, {"how": "crashed", "signal": signal.SIGABRT},
        {"how": "killed", "signal": signal.SIGKILL}]
    assert [app.wait() for app in apps] == [0, 3, -signal.SIGABRT, -signal.SIGKILL]
    assert all(ending_ms - 1 <= end["at_ms"] <= time.time() * 1000 for end in ends)
    daemon.stop()
    stored = lives(daemon)
    assert len(stored) == 4 and all(began_ms - 20 <= each["started_ms"] <= started_ms for each in stored.values())
    text = daemon.run("vitals").stdout
    assert "4 ended, 3 in failure" in text and "exited with code 3" in text and "signal 6" in text


@needs_root
def test_an_out_of_memory_kill_is_no_other_kill(lab, runtime):
    with Cgroup("memory") as group, Cgroup("memory") as other:
        app = lab.start_app(runtime, "Vitals", wrapper=group.wrapper)
        bystander = lab.start_app(runtime, "Vitals", wrapper=other.wrapper)
        group.limit_memory(200 << 20)
        daemon = lab.start_daemon(targets=[app.pid, bystander.pid])
        wait_until(lambda: [each for each in lives(daemon).values() if each["series"] and each["version"]][1:])
        app.send("TouchNative", 400)
        assert exit_of(daemon, app)["how"] == "out-of-memory"
        bystander.signal(signal.SIGKILL)
        assert exit_of(daemon, bystander)["how"] == "killed"
        assert lives(daemon)[app.pid]["series"]["memory_limit_bytes"]["last"] == 200 << 20


def test_a_crash_loop_of_young_processes_is_seen_with_its_version(lab, runtime):
    program = build_versioned(lab.new_folder("v"), runtime, "4.3.2.1", "4.3.2-beta+0f3c1e")
    service = lab.folder.name
    daemon = lab.start_daemon(config={"include": [service], "min_process_age": "1h"})

    def start(name, *commands):
        folder = lab.new_folder("a")
        env = lab.environment(folder, {"DOTPROF_SERVICE": name})
        return lab.own(App([runtime.host, program, "Vitals", *commands], folder, env))

    crashed = []

    def crash_again():
        crashed.append(start(service, "Crash"))
        os.waitid(os.P_PID, crashed[-1].pid, os.WEXITED | os.WNOWAIT)
        return len([each for each in lives(daemon).values() if each["version"]]) >= 3
    excluded = start(f"not-{service}", "Sleep 300", "Crash")
    wait_until(crash_again, "three crashes to be seen")
    excluded.wait()
    daemon.stop()
    stored = lives(daemon)
    assert stored.keys() <= {app.pid for app in crashed}
    assert all(each["died_young"] and each["series"] == {} and each["exit"]["signal"] == signal.SIGABRT
               for each in stored.values())
    assert {(each["version"], each["assembly_version"]) for each in stored.values() if each["version"]} == {
        ("4.3.2-beta+0f3c1e", "4.3.2.1")}
    assert "A crash loop" in daemon.run("vitals", service).stdout
