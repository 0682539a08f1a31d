"""Telling a service's processes apart: two of version 1.4.0, and a canary whose cost per request is known."""

import datetime
import json
import math
import re
import time
from typing import NamedTuple

import pytest

from harness import App, Daemon, Folded, Lab, Runtime, wait_until
from harness.compiler import build_versioned
from harness.endpoints import Service, request_rows, wait_for_rows, wait_until_heard
from harness.web import fetch, fetch_ok, listening_url

STABLE, CANARY = "1.4.0+77aa01", "2.0.0-rc.1+0f3c1e"
REQUESTS = {"till-a": 200, "till-b": 160, "till-canary": 100}
THROWS = {"till-a": 200, "till-b": 160, "till-canary": 300}
ROUTE = "GET /price/{id}"
AGAINST_THE_REST = ("--where", "version=2.0.0-rc.1", "--base-where", "rest")


class Fleet(NamedTuple):
    daemon: Daemon
    pids: dict[str, int]
    since: str
    until: str

    @property
    def range(self) -> tuple[str, ...]:
        return "till", "--since", self.since, "--until", self.until

    def text(self, command: str, *arguments: object) -> str:
        return self.daemon.run(command, *self.range, *arguments).stdout

    def url(self, route: str, query: str) -> str:
        return (f"{listening_url(self.daemon)}/api/history/{route}?service=till&since={self.since}&until={self.until}"
                f"&{query}")


def next_boundary() -> str:
    """Returns the start of the next window of a second, once that has come."""
    second = math.ceil(time.time())
    wait_until(lambda: time.time() > second + 0.1)
    return datetime.datetime.fromtimestamp(second, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def start_pods(lab: Lab, runtime: Runtime) -> dict[str, Service]:
    stable = build_versioned(lab.new_folder("v"), runtime, "1.4.0.0", STABLE, web=True)
    canary = build_versioned(lab.new_folder("v"), runtime, "2.0.0.0", CANARY, web=True)
    apps = {}
    for pod, program in zip(REQUESTS, (stable, stable, canary)):
        folder = lab.new_folder("a")
        env = lab.environment(folder, {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "POD_NAME": pod})
        apps[pod] = lab.own(App([runtime.host, program, "Rollout"], folder, env))
    return {pod: Service(lab, runtime, app) for pod, app in apps.items()}


@pytest.fixture(scope="module")
def fleet(module_lab: Lab, module_runtime: Runtime) -> Fleet:
    pods = start_pods(module_lab, module_runtime)
    pids = {pod: service.pid for pod, service in pods.items()}
    for service in pods.values():
        service.get_all(f"/price/{i}" for i in range(5))
    daemon = module_lab.start_daemon("-t", "cpu,exceptions", "--overhead", "100%", "--label", "env=test", "--listen",
                                     "127.0.0.1:0", targets=list(pids.values()))
    for service in pods.values():
        wait_until_heard(daemon, service, "--where", f"pid={service.pid}")
        service.app.call("Collect")
    for pid in pids.values():
        daemon.wait_for(pid, lambda row: "version" in row["labels"], "its version")
    since = next_boundary()
    next_boundary()  # an idle window at each end keeps the load clear of the range's edges
    for pod, service in pods.items():
        service.get_all(f"/price/{i}" for i in range(REQUESTS[pod]))
        service.app.call("Collect")
    next_boundary()
    until = next_boundary()
    end_ms = 1000 * datetime.datetime.fromisoformat(until.replace("Z", "+00:00")).timestamp()
    wait_until(lambda: all(each["until_ms"] > end_ms for each in
                           json.loads(daemon.run("vitals", "--json").stdout)["processes"]), "the windows", interval=0.2)
    wait_for_rows(daemon, lambda rows: rows.get(ROUTE, {}).get("count") == sum(REQUESTS.values()), "--since", since)
    return Fleet(daemon, pids, since, until)


def row_under(table: str, header: str) -> list[str]:
    lines = table.split("\n")
    return lines[next(i for i, line in enumerate(lines) if header in line) + 1].split()


@pytest.mark.parametrize("conditions, pods", [
    ([], list(THROWS)), (["env=test"], list(THROWS)), (["pod=till-b"], ["till-b"]), (["POD = Till-A"], ["till-a"]),
    (["version=1.4.0"], ["till-a", "till-b"]), ([f"version={CANARY}"], ["till-canary"]),
    (["version!=1.*"], ["till-canary"]), (["pod=till-a,till-canary"], ["till-a", "till-canary"]),
    (["version=1.4.0", "pod!=till-a"], ["till-b"])])
def test_where_gives_exactly_those_processes(fleet: Fleet, conditions: list[str], pods: list[str]) -> None:
    flags = [word for condition in conditions for word in ("--where", condition)]
    assert fleet.daemon.report(*fleet.range, "-t", "exceptions", *flags).total == sum(THROWS[pod] for pod in pods)
    vitals = json.loads(fleet.text("vitals", "--json", *flags))
    assert {each["pid"] for each in vitals["processes"]} == {fleet.pids[pod] for pod in pods}
    row = request_rows(fleet.daemon, *fleet.range, *flags)[ROUTE]
    assert (row["count"], row["errors"]) == (sum(REQUESTS[pod] for pod in pods), 10 * ("till-canary" in pods))


def test_by_puts_each_stack_under_its_group(fleet: Fleet) -> None:
    def roots(key: str) -> dict[str, int]:
        profile = fleet.daemon.report(*fleet.range, "-t", "exceptions", "--by", key)
        return {stack[0]: profile.total_of(stack[0]) for stack in profile.stacks}
    assert roots("pod") == {f"[pod={pod}]": count for pod, count in THROWS.items()}
    assert roots("pid") == {f"[pid={fleet.pids[pod]}]": count for pod, count in THROWS.items()}
    assert roots("version") == {f"[version={STABLE}]": 360, f"[version={CANARY}]": 300}


def test_the_table_of_groups_leads_with_the_costliest_and_its_method(fleet: Fleet) -> None:
    table = fleet.text("report", "-t", "exceptions", "--by", "version")
    assert re.search(rf"300 .* 1 +3(\.00)? +100  version={re.escape(CANARY)} +<- Apps.Rollout.Audit \(67%\)\n"
                     rf" +360 .* 2 +1(\.00)? +360  version={re.escape(STABLE)} +<- Apps.Rollout.Price \(100%\)", table)


def test_per_request_only_the_new_method_has_grown(fleet: Fleet) -> None:
    table = fleet.text("report", "-t", "exceptions", *AGAINST_THE_REST, "--per", "request")
    change, *_, method = row_under(table, "GREW")
    assert (float(change.removesuffix("/req")), method) == (2, "Apps.Rollout.Audit")
    assert "Rollout.Price" not in table and "SHRANK" not in table and "work outside requests" in table
    assert row_under(fleet.text("report", *AGAINST_THE_REST, "--per", "request"), "GREW")[-1] == "Apps.Rollout.Audit"


def test_per_process_the_rest_is_not_summed_and_less_traffic_is_pointed_out(fleet: Fleet) -> None:
    table = fleet.text("report", "-t", "exceptions", *AGAINST_THE_REST)
    _, share, *_, method = row_under(table, "SHRANK")
    assert (share.rstrip("?"), method) == ("-44%", "Apps.Rollout.Price")  # 100 against the mean of 200 and 160
    assert "fewer requests" in table and "all but version=2.0.0-rc.1" in table


def test_vitals_sets_groups_side_by_side(fleet: Fleet) -> None:
    def rows(document: dict) -> list[tuple]:
        return [(group["name"], group["processes"], row["count"], row["errors"]) for group in document["groups"]
                for row in group["requests"] if row["name"] == ROUTE]
    by_version = [(f"version={STABLE}", 2, 360, 0), (f"version={CANARY}", 1, 100, 10)]
    assert rows(json.loads(fleet.text("vitals", "--json", "--by", "version"))) == by_version
    assert rows(json.loads(fetch_ok(fleet.url("vitals", "by=version")))) == by_version
    assert rows(json.loads(fleet.text("vitals", "--json", *AGAINST_THE_REST))) == [
        ("version=2.0.0-rc.1", 1, 100, 10), ("all but version=2.0.0-rc.1", 2, 360, 0)]
    assert re.search(rf"{re.escape(ROUTE)}\n +pod=till-b +160 +0 .*\n +pod=till-canary +100 +10 ",
                     fleet.text("vitals", "--by", "pod", "--where", "pod!=till-a"))


def test_the_routes_choose_as_the_commands_do(fleet: Fleet) -> None:
    def throws(query: str) -> Folded:
        return Folded(fetch_ok(fleet.url("profile", f"type=exceptions&format=folded&{query}")).decode())
    assert throws(f"pid={fleet.pids['till-b']}").total == 160
    assert throws("where=version%3D1.4.0&where=pod!%3Dtill-b").total == 200
    assert throws("by=pod").total_of("[pod=till-canary]") == 300
    compared = json.loads(fetch_ok(fleet.url(
        "profile", "type=exceptions&format=viewer&where=pod%3Dtill-canary&base_where=rest&per=request")))
    assert compared["base_scale"] == pytest.approx(100 / 360)
    for route in ("vitals", "processes"):
        (only,) = json.loads(fetch_ok(fleet.url(route, "where=version%3D2.*")))["processes"]
        assert (only["pid"], only["version"]) == (fleet.pids[only["labels"]["pod"]], CANARY)
    timeline = json.loads(fetch_ok(fleet.url("timeline", "points=1&pod=till-b")))
    seconds = (timeline["until_ms"] - timeline["since_ms"]) / 1000
    assert timeline["series"]["exceptions_per_second"][0] * seconds == pytest.approx(160, abs=1)


@pytest.mark.parametrize("query, status, cause", [
    ("pid=1", 404, "no process of till fits 'pid=1'"), ("where=pods%3Da", 400, "did you mean 'pod'"),
    ("where=pod", 400, "is not KEY=VALUE"), ("base_where=rest", 400, "no 'rest'"), ("per=hour", 400, "not per 'hour'")])
def test_the_routes_refuse_what_they_cannot_choose(fleet: Fleet, query: str, status: int, cause: str) -> None:
    answer = fetch(fleet.url("profile", query))
    assert answer[0] == status and cause in answer[1].decode()


@pytest.mark.parametrize("flags, status, cause", [
    (["--where", "version=3"], 1, STABLE), (["--by", "zone"], 2, "has a 'zone'"),
    (["--where", "env=test", "--base-where", "rest"], 1, "the base: no process"),
    (["--by", "pod", "--base-where", "pod=till-a"], 2, "leave one of them out")])
def test_so_do_the_commands(fleet: Fleet, flags: list[str], status: int, cause: str) -> None:
    for command in ("report", "vitals"):
        refused = fleet.daemon.run(command, *fleet.range, *flags, check=False)
        assert refused.returncode == status and cause in refused.stderr


def test_the_text_download_has_the_collections(fleet: Fleet) -> None:
    download = fetch_ok(fleet.url("profile", "format=text&pod=till-a")).decode()
    assert "Garbage collect" in download and download == fleet.text("report", "--where", "pod=till-a")


def test_before_the_first_window_report_says_when_and_record_shows_the_present(lab: Lab, runtime: Runtime) -> None:
    app = lab.start_app(runtime, "Served", name="fresh")
    # Windows end at multiples of their length, so this one is chosen not to end soon.
    minutes = next(length for length in (60, 59, 53, 47) if -time.time() % (60 * length) > 300)
    daemon = lab.start_daemon(targets=[app.pid], window=f"{minutes}m")
    ends = time.localtime(math.ceil(time.time() / (60 * minutes)) * 60 * minutes)
    daemon.wait_until_attached(app.pid)
    wait_until(lambda: daemon.run("vitals", check=False).returncode == 0, "the process to be stored")
    for service in ([], ["fresh"]):
        refused = daemon.run("report", *service, check=False)
        assert refused.returncode == 1 and "no window of fresh yet" in refused.stderr
        assert time.strftime("%H:%M:%S", ends) in refused.stderr and f"record --daemon {app.pid}" in refused.stderr

    recording = lab.record("--daemon", app.pid, "-o", "p.txt", env={"DOTPROF_STATE_DIR": str(daemon.state_dir)})
    daemon.wait_for(app.pid, lambda row: app.call("Collect") or row["gc"]["collections"]["gen2"] >= 3, "collections")
    recording.stop()
    assert "Garbage collect" in (recording.folder / "p.txt").read_text()
