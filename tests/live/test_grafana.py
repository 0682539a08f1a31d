"""What Alloy, Pyroscope and Grafana make of our profiles, by the rules in their source. None of them runs here."""

import json
import re

import pytest

from harness import ROOT, wait_until
from harness.receiver import Receiver
from harness.web import fetch_ok, listening_url
from harness.wire import Pprof

THROWN = "throw System.InvalidOperationException"
OUR_EXCEPTIONS = "exception:exceptions:count:exceptions:count"
GRAFANA_EXCEPTIONS = "process_cpu:exception:count:cpu:nanoseconds"
PUSH = ["--push", "http://127.0.0.1:1"]  # never called: these only check the settings


@pytest.mark.parametrize("arguments, window", [
    ([], "30s"), (PUSH, "15s"), ([*PUSH, "--config", ROOT / "systemd/config.json"], "15s"),
    ([*PUSH, "--window", "30s"], "30s")])
def test_pushed_windows_are_one_step_long_unless_they_are_given(lab, arguments, window):
    assert json.loads(lab.dotprof("daemon", "--check-config", *arguments).stdout)["window"] == window


@pytest.mark.parametrize("window, is_misread", [(None, False), ("5s", False), ("10s", True), ("30s", True)])
def test_a_window_that_grafana_would_misread_is_warned_of(lab, window, is_misread):
    with Receiver() as receiver:
        daemon = lab.start_daemon("--push", receiver.url, targets=["no-such-service"], window=window)
        daemon.stop()
    assert ("minimal step" in daemon.log()) == is_misread


def test_exceptions_arrive_once_under_each_id_though_a_part_fails(lab, runtime):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        daemon = lab.start_daemon("-t", "exceptions", "--overhead", "100%", "--push", receiver.url,
                                  "--push-grafana-ids", "--push-max-samples", 4, targets=[app.pid], window="10m")
        daemon.wait_until_attached(app.pid)
        receiver.script.extend([200, 200, 200, 200, 503])
        app.call("Throw", 10)
        daemon.run("set", "types=none")
        wait_until(lambda: receiver.total_of(THROWN, "process_cpu") >= 10, "the throws")
        daemon.stop()
    assert {each.type_id for each in receiver.taken} == {OUR_EXCEPTIONS, GRAFANA_EXCEPTIONS}
    assert (receiver.total_of(THROWN), receiver.total_of(THROWN, "process_cpu")) == (10, 10)
    assert 503 in [status for _, status in receiver.attempts]


def alloy_requests():
    """Each name and path of the shipped settings, with those that a comment tells the user to enable."""
    blocks = re.findall(r'profile\.(\w+)(?: "(\w+)")? \{([^}]*path += "([^"]+)"[^}]*)\}',
                        (ROOT / "docs/fleet/config.alloy").read_text())
    assert all(re.search(r"delta += false", body) for kind, _, body, _ in blocks if kind == "process_cpu")
    return [(custom or kind.removeprefix("godeltaprof_"), path) for kind, custom, _, path in blocks]


@pytest.mark.large
def test_the_alloy_settings_give_known_types_that_cover_all_the_time(lab, runtime):
    app = lab.start_app(runtime, "Served")
    daemon = lab.start_daemon("-t", "cpu,alloc,heap,exceptions,locks", "--overhead", "100%", "--listen", "127.0.0.1:0",
                              targets=[app.pid])
    daemon.wait_until_attached(app.pid)
    (target,) = json.loads(fetch_ok(f"{listening_url(daemon)}/api/targets"))
    assert target["labels"]["__delta__"] == "false"

    def scrape():
        address, pid = target["targets"][0], target["labels"]["__param_pid"]
        profiles = [(name, Pprof(fetch_ok(f"http://{address}{path}?pid={pid}"))) for name, path in alloy_requests()]
        return {":".join((name, *each.sample_types[-1], *each.period_type)): each for name, each in profiles}
    assert set(scrape()) == {"process_cpu:cpu:nanoseconds:cpu:nanoseconds", "memory:alloc_space:bytes:space:bytes",
                             "memory:inuse_space:bytes:space:bytes", "mutex:delay:nanoseconds:contentions:count",
                             OUR_EXCEPTIONS, GRAFANA_EXCEPTIONS}
    for throws in (12, 5):
        app.call("Throw", throws)
        profiles = scrape()
        assert profiles[OUR_EXCEPTIONS].total_of(THROWN) == profiles[GRAFANA_EXCEPTIONS].total_of(THROWN) == throws
