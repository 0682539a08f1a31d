"""Vitals, against amounts that the application or the kernel knows. The runtime gives its counters every 5 s."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from typing import Any

import pytest

from harness import App, Daemon, wait_until
from harness.limits import Cgroup
from harness.web import fetch, fetch_ok, listening_url

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="cgroups need root")
MB = 1_000_000
QUEUED = 500
HUNG = 3
COLLECTIONS = 7


def wait_for_vitals(daemon, app, condition, what):
    def holds(row):
        try:
            return condition(row["vitals"])
        except KeyError:
            return False
    return daemon.wait_for(app.pid, holds, what)["vitals"]


@dataclass
class Scene:
    daemon: Daemon
    url: str
    apps: dict[str, App]
    before: dict[str, float]  # the hoarder's vitals

    def stored(self, name: str) -> dict[str, Any]:
        """What the history has of a process, up to now."""
        now_ms = time.time() * 1000

        def document():
            answer = json.loads(self.daemon.run("vitals", name, "--json").stdout)
            return answer if (answer["processes"][0]["until_ms"] or 0) > now_ms else None
        return wait_until(document, "the windows to be stored", interval=0.2)

    def total(self, name: str, rate: str) -> float:
        """What a stored rate adds up to."""
        query = f"service={name}&since=10m&points=6000&vitals={rate}"
        return sum(filter(None, json.loads(fetch_ok(f"{self.url}/api/history/timeline?{query}"))["vitals"][rate])) / 10


@pytest.fixture(scope="module")
def scene(module_lab, module_runtime):
    """Their troubles begin together, so that the tests wait for the same counters."""
    apps = {name: module_lab.start_app(module_runtime, "Vitals", web=name == "web", env={"DOTPROF_SERVICE": name})
            for name in ("starved", "hoarder", "web")}
    apps["web"].call("Listen")
    apps["starved"].call("Starve", QUEUED)
    daemon = module_lab.start_daemon("--listen", "127.0.0.1:0", targets=[app.pid for app in apps.values()])
    daemon.wait_for_windows(apps["web"].pid)
    apps["web"].call("KeepCalling")
    apps["web"].call("Hang", HUNG)
    hoarder = apps["hoarder"]
    wait_for_vitals(daemon, hoarder, lambda now: now["collections_per_second"] == 0, "collections to be heard")
    hoarder.call("Collect")  # allocation is known from one collection to the next
    before = wait_for_vitals(daemon, hoarder, lambda now: now["native_bytes"] and now["heap_bytes"], "the counters")
    hoarder.call("TouchNative", 100)
    hoarder.call("KeepLarge", 60)
    hoarder.call("OpenFiles", 200)
    hoarder.call("Sleepers", 25)
    for _ in range(COLLECTIONS - 1):
        hoarder.call("Collect")
    return Scene(daemon, listening_url(daemon), apps, before)


def test_memory_threads_and_descriptors_are_the_kernels(scene):
    app, before = scene.apps["hoarder"], scene.before
    now = wait_for_vitals(scene.daemon, app, lambda now: now["gc_committed_bytes"] > 60 * MB
                          and now["native_bytes"] > before["native_bytes"] + 50 * MB, "the memory to show")
    assert now["native_bytes"] - before["native_bytes"] == pytest.approx(100 * MB, abs=15 * MB)
    resident = app.proc_status("VmRSS")
    assert now["resident_bytes"] == pytest.approx(resident, rel=0.05)
    # The runtime's blocked accept() has taken a descriptor that is not yet listed.
    wait_for_vitals(scene.daemon, app, lambda now: now["threads"] == len(os.listdir(f"/proc/{app.pid}/task")) > 25
                    and now["descriptors"] - len(os.listdir(f"/proc/{app.pid}/fd")) in (0, 1), "the kernel's counts")
    (process,) = scene.stored("hoarder")["processes"]
    stored = process["series"]["resident_bytes"]
    assert stored["min"] < stored["mean"] < stored["max"] and stored["last"] - stored["min"] > 150 * MB
    assert (process["pid"], process["exit"], "host" in process["labels"]) == (app.pid, None, True)


def test_collections_have_their_reasons(scene):
    wait_for_vitals(scene.daemon, scene.apps["hoarder"], lambda now: now["large_heap_bytes"] > 59 * MB
                    and now["collections_per_second"] == 0, "the last collection to be counted")
    series = scene.stored("hoarder")["processes"][0]["series"]
    assert scene.total("hoarder", "induced_collections_per_second") == pytest.approx(COLLECTIONS, rel=0.03)
    assert series["large_object_collections_per_second"]["max"] > 0
    assert series["low_memory_collections_per_second"]["max"] == 0
    assert scene.total("hoarder", "large_allocated_bytes_per_second") == pytest.approx(60 * MB, rel=0.1)
    assert series["large_heap_bytes"]["last"] == pytest.approx(60 * MB, rel=0.05)
    longest = scene.daemon.row(scene.apps["hoarder"].pid)["gc"]["longest_pause_seconds"]
    assert series["longest_pause_seconds"]["max"] == pytest.approx(longest, abs=2e-6)


def test_they_keep_coming_while_the_pool_is_starved(scene):
    app = scene.apps["starved"]
    now = wait_for_vitals(scene.daemon, app, lambda now: now["pool_starvations_per_second"] > 0, "starvation")
    assert now["pool_queue_length"] + now["pool_threads"] == pytest.approx(QUEUED, abs=2)
    assert now["pool_items_per_second"] == 0 and 0 < now["pool_threads"] <= app.call("PoolThreads")
    assert re.search(r"Vitals: .*queued\s+[34]\d\d", scene.daemon.run("status").stdout, re.S)
    assert scene.stored("starved")["processes"][0]["series"]["pool_queue_length"]["min"] > QUEUED / 2
    assert re.search(r"Pool queue +[34]\d\d ", scene.daemon.run("vitals", "STARVED").stdout)


def test_requests_are_counted_and_those_that_hang_are_listed(scene):
    app = scene.apps["web"]
    wait_for_vitals(scene.daemon, app, lambda now: now["requests_in_flight"] == HUNG
                    and now["request_errors_per_second"] == pytest.approx(now["requests_per_second"] / 4, rel=0.1)
                    and 4 < now["requests_per_second"] <= 40, "a quarter of the requests to fail")
    scene.daemon.wait_for(app.pid, lambda row: row["long_requests"], "the long requests")
    assert "In flight for long: GET /hang, 3 of them" in scene.daemon.run("status").stdout
    rows = {row["name"]: row for row in scene.stored("web")["requests"] if row["direction"] == "in"}
    assert rows["GET /ok/{id}"]["count"] == pytest.approx(3 * rows["GET /fail"]["count"], abs=6)
    assert (rows["GET /ok/{id}"]["errors"], rows["GET /fail"]["errors"]) == (0, rows["GET /fail"]["count"])
    text = scene.daemon.run("vitals", "web").stdout
    assert re.search(r"GET /ok/{id} +[\d,]+ +0 ", text) and "In flight for long: GET /hang" in text


def test_what_cannot_be_had_is_absent(scene):
    series = scene.stored("starved")["processes"][0]["series"]
    assert not {"requests_per_second", "requests_in_flight", "heap_bytes"} & series.keys()
    assert series["collections_per_second"]["max"] == 0
    assert b'dotprof_process_requests_per_second{service="starved"' not in fetch_ok(f"{scene.url}/metrics")


def test_the_routes_give_the_same(scene):
    scene.daemon.wait_for(scene.apps["web"].pid, lambda row: row["requests"] and any(
        (each["name"], each["count"]) == ("GET /hang", HUNG) for each in row["long_requests"]))
    metrics = fetch_ok(f"{scene.url}/metrics")
    assert re.search(rb'dotprof_process_pool_queue_length{service="starved",pid="\d+"} [34]\d\d\n', metrics)
    assert re.search(rb'dotprof_request_errors_total{service="web",.*name="GET /fail"} [1-9]', metrics)
    assert re.search(rb'dotprof_long_requests{service="web",.*name="GET /hang"} 3\n', metrics)
    check = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, check=False)
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")

    until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    scene.stored("hoarder")
    printed = json.loads(scene.daemon.run("vitals", "--json", "--until", until).stdout)
    served = json.loads(fetch_ok(f"{scene.url}/api/history/vitals?until={until}"))
    assert [each["service"] for each in served["processes"]] == ["hoarder", "starved", "web"]
    assert served["processes"][0] == printed["processes"][0]

    timeline = f"{scene.url}/api/history/timeline?service=starved&since=5m&vitals="
    points = json.loads(fetch_ok(timeline + "pool_queue_length,heap_bytes"))["vitals"]
    assert all(QUEUED / 2 < value <= QUEUED for value in filter(None, points["pool_queue_length"]))
    assert any(points["pool_queue_length"]) and points["heap_bytes"] == [None] * 300
    assert fetch(timeline + "mood")[0] == 400


def test_the_page_has_lanes_and_requests(scene, browser):
    scene.daemon.wait_for(scene.apps["web"].pid, lambda row: row["long_requests"])
    scene.stored("web")
    browser.run("page", "vitalsAreShown", f"{scene.url}/")


def test_a_bad_question_is_answered_with_the_cause(scene):
    for arguments, status, cause in ((["absent"], 1, "it holds: hoarder, starved, web"),
                                     (["--since", "3d", "--until", "2d"], 1, "nothing of any service in the range"),
                                     (["--since", "soon"], 2, "--since")):
        result = scene.daemon.run("vitals", *arguments, check=False)
        assert (result.returncode, cause in result.stderr) == (status, True), result.stderr


def test_they_can_be_switched_off_and_had_alone(lab, runtime):
    app = lab.start_app(runtime)
    daemon = lab.start_daemon("-t", "none", targets=[app.pid])
    assert "collections_per_second" not in wait_for_vitals(daemon, app, lambda now: now["threads"], "/proc's vitals")
    assert daemon.row(app.pid)["sessions_started"] == 0
    daemon.run("set", "vitals=true")
    wait_for_vitals(daemon, app, lambda now: now["collections_per_second"] == 0, "the runtime's vitals")
    daemon.run("set", "vitals=false")
    daemon.wait_for(app.pid, lambda row: row["vitals"] == {} and row["sessions_open"] == 0)
    daemon.stop()
    assert "Resident memory" in daemon.run("vitals").stdout


@needs_root
def test_a_quota_shows_as_throttling(lab, runtime):
    with Cgroup("cpu") as group:
        app = lab.start_app(runtime, "Vitals", wrapper=group.wrapper)
        daemon = lab.start_daemon(targets=[app.pid])
        assert "throttled_ratio" not in wait_for_vitals(daemon, app, lambda now: "cpu_cores" in now, "two readings")
        app.call("Spin")
        group.limit_cores(0.1)
        now = wait_for_vitals(daemon, app, lambda now: now["throttled_ratio"] > 0.8 and now["cpu_cores"] < 0.15,
                              "throttling")
        assert now["cpu_limit_cores"] == 0.1 and now["cpu_wait_seconds_per_second"] > 0.5
