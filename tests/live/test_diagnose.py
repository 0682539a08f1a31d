"""Captures and `dotprof diagnose`, on programs whose faults are marked. `make incidents` tries all twelve kinds."""

import json
import re
import shlex
import types

import pytest

from harness import wait_until
from harness.endpoints import wait_for_rows
from harness.marked_lines import marked_line
from harness.web import fetch_ok, listening_url

# service: scenario, the command that starts the fault, kind, method, and the comments of the lines that are right
FAULTS = {
    "quotes": ("Troubles", "Starve", "starvation", "Troubles.LoadQuote", ["blocks"]),
    "rates": ("Troubles", "SlowDown", "slow-requests", "Troubles.RateAsync", ["awaits"]),
    "tidy": ("Troubles", "Induce", "gc", "Troubles.Tidy", ["collects"]),
    "scribble": ("Troubles", "LeakNative", "native-leak", "Troubles.Scribble", ["touches"]),
    "bank": ("Stuck", "Deadlock", "deadlock", "Stuck.", ["transfer waits", "refund waits"]),
}
THRESHOLDS = ("--threshold-gc-time", "0.1%")


def findings_of(result):
    return json.loads(result.stdout)["findings"] if result.returncode == 0 else []


def is_on(finding, scenario, *comments):
    """The JIT can merge a statement with the one before, and the finding then has both lines."""
    lines = range(finding["line"], finding.get("last_line", finding["line"]) + 1)
    frames = [f" ({finding['file'].split('/')[-1]}:{line})" for line in lines]
    return len(lines) <= 2 and any(marked_line(f"{scenario}.cs", comment).search(frame)
                                   for comment in comments for frame in frames)


def wait_for_finding(daemon, service, kind):
    def named():
        found = findings_of(daemon.run("diagnose", service, "--json", *THRESHOLDS, check=False))
        return next((finding for finding in found if finding["kind"] == kind and "line" in finding), None)
    try:
        return wait_until(named, f"{kind} in {service}", timeout=180, interval=1)
    except TimeoutError as error:
        raise TimeoutError(f"{error}:\n{daemon.run('diagnose', service, *THRESHOLDS).stdout}") from None


@pytest.fixture(scope="module")
def night(module_lab, module_runtime):
    apps = {service: module_lab.start_app(module_runtime, fault[0], name=service, web=True)
            for service, fault in {**FAULTS, "calm": ("Troubles",), "unwatched": ("Troubles",)}.items()}
    apps["rates"].call("Serve")
    daemon = module_lab.start_daemon("--listen", "127.0.0.1:0", *THRESHOLDS, window="5s",
                                     targets=[app.pid for app in apps.values()])
    for app in apps.values():
        daemon.wait_until_attached(app.pid)
    daemon.run("set", "unwatched", "captures=off")
    apps["unwatched"].call("Starve")
    for service in FAULTS.keys() - {"rates"}:
        apps[service].call(FAULTS[service][1])
    captured = daemon.wait_for(apps["quotes"].pid, lambda row: "wall" in row["captured_types"], "a capture")
    wait_for_rows(daemon, lambda rows: rows.get("GET /rates/{id}", {}).get("count", 0) >= 300, "rates")
    apps["rates"].call("SlowDown")
    return types.SimpleNamespace(apps=apps, daemon=daemon, captured=captured)


@pytest.mark.parametrize("service", FAULTS)
def test_a_fault_is_captured_and_laid_on_its_line(night, service):
    scenario, _, kind, method, comments = FAULTS[service]
    finding = wait_for_finding(night.daemon, service, kind)
    assert (finding["service"], finding["pid"]) == (service, night.apps[service].pid)
    assert method in finding["method"] and is_on(finding, scenario, *comments)
    assert finding["since_ms"] < finding["until_ms"] and finding["evidence"] and finding["remedy"]
    shown = night.daemon.run(*shlex.split(finding["command"])[1:]).stdout
    assert kind == "gc" or f"{scenario}.cs:{finding['line']}" in shown


def test_a_calm_process_has_no_capture_and_no_finding(night):
    text = night.daemon.run("diagnose", "calm").stdout
    assert text.startswith("Nothing found.\nChecked 1 process") and "thread-pool starvation" in text
    assert night.daemon.row(night.apps["calm"].pid)["captures"] == 0


def test_captures_keep_to_the_budget_and_can_be_switched_off(night):
    row = night.captured
    assert row["captures"] > 0 and row["types"] == ["cpu", "alloc", "exceptions", "locks"]
    assert row["overhead_percent"] <= row["budget_percent"]
    assert any("because the thread pool" in note for note in row["notes"])
    assert night.daemon.row(night.apps["unwatched"].pid)["captures"] == 0


def test_the_route_and_the_metrics_have_the_open_findings(night):
    url, pid = listening_url(night.daemon), night.apps["bank"].pid
    (finding,) = json.loads(fetch_ok(f"{url}/api/history/findings?where=pid={pid}"))["findings"]
    assert (finding["kind"], finding["is_open"], finding["is_suspected"]) == ("deadlock", True, False)
    series = rf'\ndotprof_finding_open{{service="bank",pid="{pid}",kind="deadlock",method="Apps.Stuck.\w+",'
    wait_until(lambda: re.search(series + 'suspected="false"} 1\n', fetch_ok(f"{url}/metrics").decode()), "the metric",
               interval=1)


def test_live_beside_the_daemon_it_takes_a_capture_of_its_own(night):
    app = night.apps["unwatched"]
    finding = findings_of(night.daemon.run("diagnose", app.pid, "-d", "7s", "--json"))[0]
    assert finding["kind"] == "starvation" and is_on(finding, "Troubles", "blocks")
    assert night.daemon.row(app.pid)["captures"] == 1


def test_it_is_all_there_once_the_processes_and_the_daemon_have_gone(night):
    for app in night.apps.values():
        app.kill()
    night.daemon.stop()
    found = findings_of(night.daemon.run("diagnose", "--json", *THRESHOLDS))
    kinds = {service: [finding["kind"] for finding in found if finding["service"] == service] for service in FAULTS}
    assert kinds == {service: [fault[2]] for service, fault in FAULTS.items()}
    assert found[0]["kind"] == "deadlock"


def test_live_without_a_daemon_it_names_the_busy_line(lab, runtime):
    app = lab.start_app(runtime, "Troubles", web=True)
    app.call("Spin")
    (finding,) = wait_until(lambda: findings_of(lab.dotprof("diagnose", app.pid, "-d", "7s", "--json")),
                            "a spell in which the thread gets a fair part of a core", timeout=120)
    assert finding["kind"] == "cpu" and is_on(finding, "Troubles", "spins")


def test_with_snapshots_it_names_the_holder(lab, runtime):
    app = lab.start_app(runtime, "Troubles", web=True)
    app.call("Keep")
    (finding,) = findings_of(lab.dotprof("diagnose", app.pid, "-d", "7s", "--snapshot", "--json"))
    assert finding["kind"] == "managed-leak" and "static Apps.Troubles.Receipts" in finding["summary"]


@pytest.mark.parametrize("arguments, message", [
    (["shop", "--snapshot"], "needs -d"),
    (["shop", "-d", "10s", "--since", "1h"], "choose one"),
    (["shop", "-d", "2h"], "at most an hour"),
    (["--state-dir", "/nonexistent"], "-d 15s"),
])
def test_what_cannot_be_done_is_explained(lab, arguments, message):
    result = lab.dotprof("diagnose", *arguments, check=False)
    assert result.returncode != 0 and message in result.stderr
