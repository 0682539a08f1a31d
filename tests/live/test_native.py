"""The native profile, on a program that takes known amounts of memory outside its managed heap.

A leak of BLOCKS beside its churn reads with a standard deviation of 5.5%, so 25% is over four of them.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import DOTPROF, HARNESS, ROOT, Folded, wait_until
from harness.containers import APP_USER, needs_root
from harness.marked_lines import marked_line
from harness.process import descriptors
from harness.real_programs import start_as
from harness.receiver import Receiver
from harness.shop import Shop
from harness.web import fetch_ok, listening_url
from harness.wire import Pprof

MIB = 1 << 20
BLOCKS = 512
LEAKED = BLOCKS * 64 * 1024
LEAK, CHURN = re.compile(r"\.LeakHGlobal\b"), re.compile(r"\.Churn(HGlobal)?\b")
NO_HEAP_LIMIT = {"DOTNET_GCHeapHardLimit": "0"}
WITHOUT_PERF_EVENTS = [sys.executable, HARNESS / "refuse_perf_events.py"]


def record(lab, app, *calls, **options) -> Folded:
    recording = lab.record(app.pid, "-t", "native", "--lines", **options)
    for call in calls:
        app.call(*call)
    return recording.stop().profile()


def assert_only_the_leak_counts(profile: Folded) -> None:
    assert profile.total_of(LEAK) == pytest.approx(LEAKED, rel=0.25), profile
    assert profile.total_of(CHURN) < 0.05 * LEAKED, profile


def section(table: str, heading: str) -> str:
    return table.partition(heading)[2].partition("\n\n")[0]


@pytest.mark.parametrize("server_gc, env", [(False, NO_HEAP_LIMIT), (True, NO_HEAP_LIMIT), (True, {})],
                         ids=["workstation", "server", "limited"])
def test_leaks_are_found_and_all_else_is_set_apart(lab, runtime, server_gc, env):
    app = lab.start_app(runtime, "NativeLeaks", server_gc=server_gc, env=env)
    app.call("KeepManaged", 20)
    app.call("KeepPopulated", 40)
    profile = record(lab, app, ["LeakBesideChurn", BLOCKS], ["KeepManaged", 100], ["UseStacks", 20])
    assert_only_the_leak_counts(profile)
    assert profile.under(LEAK).total_share(marked_line("NativeLeaks.cs", "touch")) > 0.5
    assert profile.total_of(re.compile(r"\.LeakInLibrary\b")) == pytest.approx(LEAKED, rel=0.25), profile
    assert profile.total_of("[thread stacks]") == pytest.approx(20 * MIB, rel=0.15), profile
    assert profile.total_of("[compiled code]") > 0
    assert profile.total_of(re.compile(r"\.(KeepManaged|UseStack)\b")) < MIB, profile
    assert profile.total == pytest.approx(2 * LEAKED + 20 * MIB, rel=0.2), profile


def test_what_is_given_back_goes_and_what_has_no_fault_is_told(lab, runtime):
    app = lab.start_app(runtime, "NativeLeaks")
    recording = lab.record(app.pid, "-t", "native")
    app.call("LeakBesideMalloc", BLOCKS)
    app.call("GiveBack")
    app.call("KeepPopulated", 40)
    profile = recording.stop().profile()
    assert profile.total_of(LEAK) < 0.05 * LEAKED, profile
    assert profile.total_of("[not sampled]") == pytest.approx(40 * MIB, rel=0.1) and "MAP_POPULATE" in recording.log()


@needs_root
def test_a_user_finds_a_leak_beside_a_thread_that_frees_through_malloc(lab, runtime):
    app, wrapper = start_as(lab, runtime, "NativeLeaks", APP_USER)
    assert_only_the_leak_counts(record(lab, app, ["LeakBesideMalloc", BLOCKS], wrapper=wrapper))


def test_the_advice_for_pages_that_malloc_passes_on_works(lab, runtime):
    app = lab.start_app(runtime, "NativeLeaks")
    recording = lab.record(app.pid, "-t", "native", "-o", "table.txt")
    app.call("LeakAfterMalloc", BLOCKS)
    assert recording.stop().profile().total_of(CHURN) == pytest.approx(LEAKED, rel=0.25)
    advice = dict(re.findall(r"(MALLOC_\w+)=(\d+)", (recording.folder / "table.txt").read_text()))
    app = lab.start_app(runtime, "NativeLeaks", env=advice)
    assert_only_the_leak_counts(record(lab, app, ["LeakAfterMalloc", BLOCKS]))


@pytest.mark.skipif("[never]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text(),
                    reason="this kernel gives no huge pages")
def test_huge_pages_count_with_what_is_left_of_them(lab, runtime):
    app = lab.start_app(runtime, "NativeLeaks")
    recording = lab.record(app.pid, "-t", "native")
    assert app.call("KeepHalvesOfHugePages", 100) >= 100 * MIB
    profile = recording.stop().profile()
    assert profile.total_of("NativeLeaks.TouchHugePage") == pytest.approx(100 * MIB, rel=0.25), profile
    assert profile.total_of(CHURN) < 5 * MIB


@needs_root
def test_a_process_alone_in_its_cgroup_needs_no_descriptors_for_its_threads(lab, runtime):
    mount = next(line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line)
    group = Path(mount) / f"dotprof-test-{lab.folder.name}"
    app = lab.start_app(runtime, "NativeLeaks")
    app.call("Sleepers", 300)
    few = ("-t", "native", "--max-perf-descriptors", 512)
    refused = lab.dotprof("record", app.pid, *few, "-d", "1s", check=False)
    assert refused.returncode == 1 and "max_perf_descriptors" in refused.stderr
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(app.pid))
        recording = lab.record(app.pid, *few)
        app.call("LeakBesideMalloc", BLOCKS)
        assert_only_the_leak_counts(recording.stop().profile())
    finally:
        app.kill()
        wait_until(lambda: subprocess.run(["rmdir", group], check=False).returncode == 0, "the cgroup to empty")


def test_a_command_is_followed_from_its_start(lab, runtime):
    command = lab.app_command(runtime, "NativeLeaks", ("LeakBesideMalloc", BLOCKS), ("Sleep", 3000))
    done = lab.dotprof("record", "-t", "native", "-o", "native.folded", "--", *command)
    profile = Folded.read(lab.folder / "native.folded")
    assert profile.total_of(LEAK) == pytest.approx(LEAKED, rel=0.25), profile
    assert "has ended" in done.stderr


def test_the_daemon_serves_pushes_and_reports_a_leak(lab, runtime):
    app = lab.start_app(runtime, "NativeLeaks")
    with Receiver() as receiver:
        daemon = lab.start_daemon("-t", "locks", "--listen", "127.0.0.1:0", "--push", receiver.url, targets=[app.pid],
                                  window="300ms")
        before = daemon.wait_for_windows(app.pid)["windows"]
        daemon.run("set", "types=native")
        daemon.wait_for_windows(app.pid, 2)
        app.call("LeakSteadily", 10)
        daemon.wait_for_windows(app.pid, 8)
        assert "NativeLeaks.LeakHGlobal" in section(daemon.run("report", "-t", "native").stdout, "KEEPS GROWING")

        app.call("Stop")
        leaked = pytest.approx(app.call("LeakedBytes"), rel=0.25)
        daemon.wait_for_windows(app.pid, daemon.row(app.pid)["windows"] - before)
        table = daemon.run("report", "-t", "native").stdout
        assert "NativeLeaks.LeakHGlobal" in section(table, "GREW AND STAYED") and "LeakHGlobal" not in section(
            table, "KEEPS GROWING"), table
        assert daemon.report("-t", "native").total_of(LEAK) == leaked
        url = listening_url(daemon)
        assert Pprof(fetch_ok(f"{url}/debug/pprof/native")).total_of("NativeLeaks.LeakHGlobal") == leaked
        stored = Pprof(fetch_ok(f"{url}/api/history/profile?service=app&type=native"))
        assert stored.total_of("NativeLeaks.LeakHGlobal") == leaked
        wait_until(lambda: receiver.taken and receiver.taken[-1].pprof.total_of("NativeLeaks.LeakHGlobal") == leaked,
                   "the level to be pushed")
        top = lab.spawn([DOTPROF, "top", app.pid, "-t", "native", "--state-dir", daemon.state_dir])
        wait_until(lambda: top.assert_running() or "NativeLeaks.LeakHGlobal" in top.output(), "top to show the leak")

        top.kill()
        daemon.run("set", "types=locks")
        wait_until(lambda: "perf_event" not in Path(f"/proc/{daemon.pid}/maps").read_text(), "the rings to go")
        daemon.stop()


def test_switching_it_on_and_off_restarts_no_session_and_leaves_nothing_open(lab, runtime):
    app = lab.start_app(runtime, "NativeLeaks")
    daemon = lab.start_daemon("-t", "locks", "--overhead", "100%", targets=[app.pid], window="200ms")
    sessions = daemon.wait_for_windows(app.pid, 2)["sessions_started"]
    app.call("ChurnSteadily", 10)
    for is_awaited in (False, False, False, True) * 2:
        daemon.run("set", "types=locks,native")
        wait_until(lambda: not is_awaited or descriptors(daemon, "perf_event"), "the events to open")
        daemon.run("set", "types=locks")
        wait_until(lambda: not is_awaited or not descriptors(daemon, "perf_event"), "the events to close")
    assert daemon.row(app.pid)["sessions_started"] < sessions + 4, "names may take a rundown, but not each switch"
    daemon.stop()


def test_in_bursts_the_total_stays_whole(lab, runtime):
    """Sharing out the pauses takes longer: see `bursts` in bench_native.py."""
    app = lab.start_app(runtime, "NativeLeaks")
    daemon = lab.start_daemon("-t", "native", "--overhead", "0.2%", targets=[app.pid], window="300ms")
    daemon.wait_for_windows(app.pid)
    app.call("ChurnSteadily", 5)
    daemon.wait_for(app.pid, lambda row: row["observed"]["native"] < 1, "bursts")
    app.call("Stop")
    app.call("LeakBesideMalloc", BLOCKS)

    def with_the_leak():
        profile = daemon.report("-t", "native")
        return profile if profile.total_of(LEAK) + profile.total_of("[not sampled]") > 0.9 * LEAKED else None
    assert wait_until(with_the_leak, "a look", interval=0.2).total == pytest.approx(LEAKED, rel=0.25)
    assert "in bursts" in daemon.run("report", "-t", "native").stdout


def test_the_shops_leak_is_named_with_its_line(lab, runtime):
    shop = Shop(lab, runtime)
    shop.start_load(pause_ms=50, leak=True)
    daemon = lab.start_daemon("-t", "native", targets=[shop.pid], window="500ms")
    source = (ROOT / "samples" / "shop" / "Thumbnails.cs").read_text()
    line = source[:source.index("Marshal.Copy")].count("\n") + 1

    def is_named():
        daemon.wait_for_windows(shop.pid, 2)
        table = daemon.run("report", "-t", "native", "--lines").stdout
        return f"<- Shop.Thumbnails.Draw (Thumbnails.cs:{line})" in section(table, "KEEPS GROWING")
    wait_until(is_named, "the leak to be named")


def test_without_perf_events_it_is_refused_and_all_goes_on(lab, runtime):
    app = lab.start_app(runtime, "NativeLeaks")
    refused = lab.dotprof("record", app.pid, "-t", "native", "-d", "1s", wrapper=WITHOUT_PERF_EVENTS, check=False)
    assert refused.returncode == 1 and "native cannot be had" in refused.stderr and "CAP_PERFMON" in refused.stderr
    table = lab.dotprof("record", app.pid, "-t", "all", "-d", "200ms", wrapper=WITHOUT_PERF_EVENTS).stdout
    assert "== locks" in table and "== native" not in table

    daemon = lab.start_daemon("-t", "native,locks", targets=[app.pid], window="200ms", wrapper=WITHOUT_PERF_EVENTS)
    assert daemon.wait_for_windows(app.pid, 2)["observed"]["native"] == 0
    assert "native cannot be had" in daemon.run("status").stdout
    daemon.stop()
    report = daemon.run("report", "-t", "native").stdout
    assert re.search(r"Total: +unknown", report) and "seccomp" in report


@pytest.mark.runtimes(6, 10, 11, each=True)
def test_a_heap_without_regions_is_refused(lab, runtime):
    app = lab.start_app(runtime, env={"DOTNET_GCName": "libclrgc.so"} if runtime.major > 6 else {})
    refused = lab.dotprof("record", app.pid, "-t", "native", "-d", "10s", check=False)
    assert refused.returncode == 1 and "from other memory" in refused.stderr


def test_the_daemon_gives_up_on_a_heap_that_it_cannot_find(lab, runtime):
    app = lab.start_app(runtime, env={**NO_HEAP_LIMIT, "DOTNET_GCRegionRange": hex(64 * MIB)})
    daemon = lab.start_daemon("-t", "native", targets=[app.pid])
    daemon.wait_for(app.pid, lambda row: row["observed"]["native"] == 0, "the refusal")
    assert "the managed heap was not found" in " ".join(daemon.run("status").stdout.split())


def test_a_trace_has_none(lab, runtime):
    assert lab.spawn(lab.app_command(runtime, "Basic", ("Exit", 0)),
                     lab.tracing_env(lab.folder / "any.nettrace", 0x1)).wait() == 0
    refused = lab.dotprof("convert", "any.nettrace", "-t", "native", check=False)
    assert refused.returncode == 2 and "no page faults" in refused.stderr
