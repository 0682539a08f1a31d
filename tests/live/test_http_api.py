"""The HTTP API and the commands that use it, with real runtimes, a real Prometheus and Go's pprof."""

import concurrent.futures
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.parse

import pytest

from harness import DOTPROF, ROOT, Folded, wait_until
from harness.web import fetch, fetch_ok, listening_url
from harness.wire import Pprof

THROWN = "throw System.InvalidOperationException"
HOSTILE = 'a"b\\n\n\x1b[2J caf\u00e9 \u65e5\u672c \U0001F600;</script>}'
HOSTILE_SHOWN = HOSTILE.replace("\n", "?").replace("\x1b", "?")
NOBODY, GROUP = 65534, 65533

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")


def start_serving(lab, *apps, types="cpu,alloc,exceptions,locks", window="300ms", **config):
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", targets=[app.pid for app in apps], window=window,
                              config={"types": types, "overhead": "100%", **config})
    for app in apps:
        daemon.wait_for(app.pid, lambda row: row["state"] == "profiling" and row["events"] > 0)
    return daemon, listening_url(daemon)


def metric(url, name):
    return float(re.search(rf"^{name}\b\S* (\S+)$", fetch_ok(f"{url}/metrics").decode(), re.MULTILINE)[1])


def wait_for_slices(url, count):
    wait_until(lambda: metric(url, "dotprof_slices_running") == count, f"{count} slices")


def test_status_without_a_daemon_says_how_to_start_one(lab):
    for command in (["status"], ["set", "1", "types=cpu"]):
        result = lab.dotprof(*command, "--state-dir", lab.folder / "none", check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "dotprof daemon" in result.stderr


def test_status_shows_the_process_its_collections_and_the_history(lab, runtime):
    app = lab.start_app(runtime, "Served", name="shop")
    daemon = lab.start_daemon(targets=[app.pid], window="300ms", state_dir=lab.folder / ("long" * 40))
    daemon.wait_for_windows(app.pid)
    before = app.call("FullCollections")
    app.call("Keep", 30_000_000)
    for _ in range(3):
        app.call("Collect")
    expected = app.call("FullCollections") - before
    row = daemon.wait_for(app.pid, lambda row: row["gc"]["collections"]["gen2"] == expected)
    assert (row["service"], row["state"]) == ("shop", "profiling")
    assert row["types"] == ["cpu", "alloc", "exceptions", "locks"]
    assert row["runtime"].startswith(f"{runtime.major}.") and row["cpu_source"] in ("kernel", "runtime")
    assert (row["events_lost"], row["stacks_overflowed"], row["budget_percent"]) == (0, 0, 2)
    assert row["memory_bytes"] > 0 and row["overhead_percent"] >= 0 and row["gc"]["pause_seconds"] > 0
    assert 30_000_000 < row["gc"]["generation_bytes"]["large"] < 31_000_000

    wait_until(lambda: daemon.status()["history"]["oldest_unix_seconds"], "a stored window")
    table = daemon.run("status").stdout
    assert re.search(rf"^ *{app.pid}  shop +{runtime.major}\.\S+ +profiling +cpu,alloc,exceptions,locks ", table, re.M)
    assert f"{expected} gen 2" in table and "History reaches back" in table
    assert max(map(len, table.splitlines())) <= 100


def test_a_change_taken_back_at_once_loses_nothing(lab, runtime):
    app = lab.start_app(runtime, "Served", name="shop")
    daemon, _ = start_serving(lab, app, types="exceptions")
    app.call("KeepThrowing")
    daemon.wait_for_windows(app.pid)
    held = daemon.row(app.pid)["sessions_open"]
    app.signal(signal.SIGSTOP)  # The successor is asked for, but starts only when it is no longer wanted.
    daemon.run("set", app.pid, "types=exceptions,locks")
    daemon.wait_for(app.pid, lambda row: row["sessions_open"] > held)
    daemon.run("set", app.pid, "types=exceptions")
    app.signal(signal.SIGCONT)
    daemon.wait_for(app.pid, lambda row: row["sessions_open"] <= held)
    daemon.wait_for_windows(app.pid)
    app.call("Stop")
    daemon.stop()
    assert daemon.report("-t", "exceptions").total_of(THROWN) == app.call("Rounds") > 0


def test_changes_lose_no_window_and_count_nothing_twice(lab, runtime):
    app = lab.start_app(runtime, "Served", name="shop")
    daemon, _ = start_serving(lab, app, types="exceptions")
    app.call("KeepThrowing")
    for types in ("exceptions,alloc,heap", "exceptions,wall", "exceptions"):
        sessions = daemon.row(app.pid)["sessions_started"]
        (daemon.folder / "config.json").write_text(json.dumps({"types": types, "overhead": "100%"}))
        daemon.signal(signal.SIGHUP)
        daemon.wait_for(app.pid, lambda row: set(row["types"]) == set(types.split(","))
                        and row["sessions_started"] > sessions)
        daemon.wait_for_windows(app.pid)
    for types in ("exceptions,locks", "all", "cpu,exceptions", "exceptions,heap", "exceptions"):
        daemon.run("set", "shop", f"types={types}")
        daemon.wait_for_windows(app.pid)
    for types in ("exceptions,locks", "exceptions,alloc") * 5:
        daemon.run("set", app.pid, f"types={types}")
    daemon.wait_for_windows(app.pid)
    app.call("Stop")
    assert daemon.row(app.pid)["events_lost"] == 0
    daemon.stop()
    assert daemon.report("-t", "exceptions").total_of(THROWN) == app.call("Rounds") > 0


def test_a_bad_value_changes_nothing(lab, runtime):
    app = lab.start_app(runtime, "Served")
    daemon, _ = start_serving(lab, app, types="exceptions")
    for bad, cause in (("overhead=lots", "overhead"), ("typs=cpu", "types"), ("listen=127.0.0.1:0", "listen")):
        result = daemon.run("set", app.pid, "types=alloc", bad, check=False)
        assert result.returncode == 2 and cause in result.stderr
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(daemon.state_dir / "control.sock"))
        body = json.dumps({"types": "alloc", "overhead": "lots"})
        control.sendall(f"POST /api/set HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        assert b" 400 " in control.recv(100)
    (daemon.folder / "config.json").write_text('{"types": "alloc", "overhead": "lots"}')
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log("overhead")
    unknown = daemon.run("set", "mailer", "types=cpu", check=False)
    assert unknown.returncode == 1 and f"(pid {app.pid})" in unknown.stderr
    row = daemon.row(app.pid)
    assert (row["types"], row["budget_percent"]) == (["exceptions"], 100)
    assert "types=cpu,heap overhead=5%" in daemon.run("set", "types=cpu,heap", "overhead=5%").stdout


def test_types_none_leaves_no_session(lab, runtime):
    def sockets():
        folder = f"/proc/{app.pid}/fd"
        return sum(os.path.realpath(f"{folder}/{fd}").count("socket:") for fd in os.listdir(folder))
    app = lab.start_app(runtime, "Served")
    untouched = sockets()
    daemon, url = start_serving(lab, app)
    assert sockets() > untouched
    fetch_ok(f"{url}/debug/pprof/delta_heap")  # leaves a slice open, which must not keep a session
    app.call("Throw", 3)
    daemon.run("set", "types=none")
    daemon.wait_for(app.pid, lambda row: row["state"] == "idle" and row["sessions_open"] == 0)
    wait_until(lambda: sockets() == untouched, "the process to close its streams")
    app.call("Throw", 50)
    daemon.run("set", "types=exceptions")
    daemon.wait_for_windows(app.pid, 2)
    app.call("Throw", 400)
    daemon.stop()
    assert daemon.report("-t", "exceptions").total_of(THROWN) == 403


def test_slices_hold_their_own_time_and_open_no_session(lab, runtime):
    app = lab.start_app(runtime, "Served")
    daemon, url = start_serving(lab, app, types="exceptions")
    app.call("Throw", 1)
    sessions = daemon.wait_for_windows(app.pid, 3)["sessions_started"]

    def record(name):
        return lab.spawn([DOTPROF, "record", "--daemon", app.pid, "-t", "exceptions", "-o", lab.folder / name,
                          "--state-dir", daemon.state_dir])

    def finish(recording, name):
        recording.signal(signal.SIGINT)
        assert recording.wait() == 0, recording.log()
        return Folded.read(lab.folder / name).total_of(THROWN)
    first = record("first.folded")
    wait_for_slices(url, 1)
    app.call("Throw", 20)
    second = record("second.folded")
    wait_for_slices(url, 2)
    app.call("Throw", 300)
    assert finish(first, "first.folded") == 320
    app.call("Throw", 4000)
    assert finish(second, "second.folded") == 4300
    assert daemon.row(app.pid)["sessions_started"] == sessions

    record("killed.folded")
    last = record("last.folded")
    wait_for_slices(url, 2)
    app.call("Throw", 9)
    daemon.wait_for_windows(app.pid, 2)
    app.finish()
    assert last.wait() == 0 and Folded.read(lab.folder / "last.folded").total_of(THROWN) == 9
    daemon.stop()
    assert daemon.report("-t", "exceptions").total_of(THROWN) == 4330


def test_a_slice_switches_a_type_on_only_for_its_time(lab, runtime):
    app = lab.start_app(runtime, "Served")
    app.call("Sleepers", 3)
    daemon, url = start_serving(lab, app, types="exceptions")
    status, body = fetch(f"{url}/debug/pprof/wall?seconds=1")
    assert status == 403 and b"dotprof set" in body
    daemon.run("record", "--daemon", "-t", "wall", "-d", "2s", "-o", "wall.folded")
    assert Folded.read(daemon.folder / "wall.folded").total_of("Scenario.SleepForever") > 0
    assert daemon.row(app.pid)["types"] == ["exceptions"]
    assert daemon.run("report", "-t", "wall", check=False).returncode == 1


def test_deltas_add_up_and_heap_is_a_snapshot(lab, runtime):
    app, waiter = lab.start_app(runtime, "Served", name="shop"), lab.start_app(runtime, "LockWaits")
    daemon, url = start_serving(lab, app, waiter, types="cpu,alloc,heap,exceptions,locks")

    def profile(path):
        return Pprof(fetch_ok(f"{url}/debug/pprof/{path}"))
    assert not profile("delta_heap?service=shop").samples and not profile(f"delta_mutex?pid={waiter.pid}").samples
    for size in (40_000_000, 70_000_000):
        app.call("Keep", size)
        assert profile("delta_heap?service=shop").total_of("Served.Keep") == pytest.approx(size, rel=0.01)
    for times in (3, 5):
        waiter.call("ForMonitor", times, 20)
        assert sum(each.value[0] for each in profile(f"delta_mutex?pid={waiter.pid}").message.sample) == times
    app.call("Collect")
    heap = profile("heap?service=shop")
    assert heap.total_of("Served.Keep") == pytest.approx(70_000_000, rel=0.01) and heap.message.duration_nanos == 0
    assert heap.sample_types == [("inuse_objects", "count"), ("inuse_space", "bytes")]

    paths = re.findall(r"path: /debug/pprof/(\w+), delta: true", (ROOT / "docs/fleet/parca.yaml").read_text())
    slices = [profile(f"{path}?seconds=0.1&pid={app.pid}") for path in paths]
    assert [each.sample_types[-1][0] for each in slices] == ["cpu", "alloc_space", "delay", "exceptions"]
    assert all(each.message.duration_nanos >= 100_000_000 for each in slices)


def test_go_pprof_fetches_two_overlapping_slices(lab, runtime):
    app = lab.start_app(runtime, "Served")
    app.call("KeepWorking")
    (lab.folder / "token").write_text("sesame\n")
    daemon, url = start_serving(lab, app, listen_token_file=str(lab.folder / "token"))
    assert fetch(f"{url}/metrics")[0] == 401 and fetch(f"{url}/healthz") == (200, b"ok\n")

    def pprof(path):
        return subprocess.run(["go", "tool", "pprof", "-top", f"{url.replace('//', '//x:sesame@')}/debug/pprof/{path}"],
                              env={**os.environ, "PPROF_TMPDIR": str(lab.folder)}, capture_output=True, text=True,
                              timeout=60, check=False)
    assert "running totals" in pprof("allocs").stderr
    with concurrent.futures.ThreadPoolExecutor() as pool:
        asked = {seconds: pool.submit(pprof, f"profile?seconds={seconds}") for seconds in (4, 3)}
        wait_until(lambda: b"dotprof_slices_running 2" in fetch(f"{url}/metrics", Authorization="Bearer sesame")[1],
                   "the slices to overlap")
    for seconds, future in asked.items():
        report = future.result()
        assert report.returncode == 0, report.stderr
        assert seconds <= float(re.search(r"Duration: ([\d.]+)s", report.stdout)[1]) < 2 * seconds
        assert "Served.Compute" in report.stdout.split("cum%\n")[1].splitlines()[0]


def start_prometheus(lab, url):
    jobs = [{"job_name": "daemon", "static_configs": [{"targets": [url.removeprefix("http://")]}]},
            {"job_name": "each", "honor_labels": True, "http_sd_configs": [{"url": f"{url}/api/targets"}]}]
    config = lab.folder / "prometheus.json"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    prometheus = lab.spawn(["prometheus", f"--config.file={config}", f"--storage.tsdb.path={lab.folder / 'tsdb'}",
                            f"--web.listen-address={address}"])
    prometheus.wait_for_log("ready to receive web requests")

    def query(expression):
        answer = json.loads(fetch_ok(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"))
        return {(each["metric"]["job"], each["metric"]["service"]): float(each["value"][1])
                for each in answer["data"]["result"]}
    return query


def test_prometheus_scrapes_us_and_a_hostile_name_stays_text(lab, runtime):
    shop = lab.start_app(runtime, "Served", name="shop")
    odd = lab.start_app(runtime, "Served", env={"DOTPROF_SERVICE": HOSTILE})
    daemon, url = start_serving(lab, shop, odd)
    query = start_prometheus(lab, url)
    shop.call("Throw", 12)
    odd.call("Throw", 345)
    shop.call("Collect")

    for locale in ("C", "C.UTF-8"):
        for command in (["status"], ["set", odd.pid, "overhead=100%"], ["set", "nothing", "types=cpu"]):
            result = lab.dotprof(*command, "--state-dir", daemon.state_dir, env={"LC_ALL": locale}, check=False)
            assert HOSTILE_SHOWN in result.stdout + result.stderr and "\x1b" not in result.stdout + result.stderr
    assert daemon.row(odd.pid)["service"] == HOSTILE_SHOWN
    assert Pprof(fetch_ok(f"{url}/debug/pprof/profile?seconds=0.1&service={urllib.parse.quote(HOSTILE_SHOWN)}"))

    expected = {(job, service): count for job in ("daemon", "each")
                for service, count in (("shop", 12), (HOSTILE_SHOWN, 345))}
    wait_until(lambda: query("dotprof_exceptions_total") == expected, "Prometheus to have the throws", interval=0.2)
    assert query('dotprof_gc_collections_total{generation="gen2"}')["daemon", "shop"] == shop.call("FullCollections")
    check = subprocess.run(["promtool", "check", "metrics"], input=fetch_ok(f"{url}/metrics"), capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")


@needs_root
def test_group_members_read_and_others_get_nothing(lab, runtime):
    app = lab.start_app(runtime, "Served")
    state_dir = lab.folder / "shared"
    state_dir.mkdir()
    os.chown(state_dir, 0, GROUP)
    state_dir.chmod(0o2755)
    daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid], state_dir=state_dir)
    daemon.wait_until_attached(app.pid)
    program = shutil.copy(DOTPROF, lab.folder)

    def run_as(groups, *arguments):
        return subprocess.run([program, *arguments, "--state-dir", state_dir], user=NOBODY, group=groups[0], cwd="/",
                              extra_groups=groups[1:], capture_output=True, text=True, timeout=60, check=False)
    for groups in ([GROUP], [NOBODY, GROUP]):
        assert str(app.pid) in run_as(groups, "status").stdout
        assert run_as(groups, "record", "--daemon", "-t", "exceptions", "-d", "100ms").returncode == 0
        for refused, cause in ((["set", "types=cpu"], "only root"),
                               (["record", "--daemon", "-t", "wall", "-d", "1s"], "wall is off")):
            result = run_as(groups, *refused)
            assert result.returncode == 1 and cause in result.stderr
    assert "join its group" in run_as([NOBODY], "status").stderr
    (state_dir / "control.sock").chmod(0o666)
    result = run_as([NOBODY], "status")
    assert (result.returncode, result.stdout) == (1, "") and f"members of group {GROUP}" in result.stderr
    assert daemon.row(app.pid)["types"] == ["exceptions"]
