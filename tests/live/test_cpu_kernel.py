"""The cpu profile from the kernel's samples."""

import re
import sys

import pytest

from harness import HARNESS, App, Lab, Runtime, wait_until
from harness.containers import APP_USER, Image, child_of, needs_root
from harness.cpu_recording import KERNEL, count_samples, record_work, wait_for_cpu
from harness.real_programs import start_as

WITHOUT_PERF_EVENTS = [sys.executable, HARNESS / "refuse_perf_events.py"]
DEFAULT_RATE = ("--cpu-source", "kernel")


@pytest.fixture(params=[pytest.param(0, id="root", marks=needs_root),
                        pytest.param(APP_USER, id="user", marks=needs_root)])
def shares(request: pytest.FixtureRequest, lab: Lab, runtime: Runtime) -> tuple[App, list[object]]:
    return start_as(lab, runtime, "CpuShares", request.param)


def test_a_straight_line_method_gets_its_share(lab, shares):
    app, wrapper = shares
    samples = count_samples(lab, app, ["StraightLines"], "Scenario.Repeat", *KERNEL, wrapper=wrapper)
    assert samples.self_share("CpuShares.StraightHeavy") == pytest.approx(0.75, abs=0.05)
    assert samples.self_share("CpuShares.StraightLight") == pytest.approx(0.25, abs=0.05)
    assert samples.total_share("[truncated]") < 0.01


def test_short_threads_are_sampled(lab, shares):
    app, wrapper = shares
    profile, used = record_work(lab, app, ["ShortThreads"], *(DEFAULT_RATE if wrapper else KERNEL), seconds=1.2,
                                wrapper=wrapper)
    assert profile.total == pytest.approx(used, rel=0.1)
    assert profile.self_share("CpuShares.ShortJob") > 0.6


def test_time_in_the_kernel_is_counted(lab, shares):
    app, wrapper = shares
    profile, used = record_work(lab, app, ["ReadZeros"], *KERNEL, seconds=1, wrapper=wrapper)
    assert profile.total == pytest.approx(used, rel=0.1)
    if wrapper:
        assert profile.self_share("[not sampled]") > 0.8
    else:
        assert profile.under("Scenario.Repeat").self_of("[kernel]") > 0.8 * profile.total


def test_one_spinning_thread_among_sleepers_adds_up(lab, runtime):
    app = lab.start_app(runtime, "CpuShares")
    app.call("Sleepers", 200)
    profile, used = record_work(lab, app, ["Loops"], *KERNEL, seconds=1)
    assert profile.total == pytest.approx(used, rel=0.1)
    assert profile.total_share(re.compile(r"\.Loop(Heavy|Light)$")) > 0.5
    assert profile.total_share("Scenario.SleepForever") < 0.1


def test_native_work_adds_up_and_has_its_caller(lab, runtime):
    app = lab.start_app(runtime, "CpuShares")
    profile, used = record_work(lab, app, ["Compress"], *KERNEL, seconds=1)
    assert profile.total == pytest.approx(used, rel=0.1)
    packing = profile.under(re.compile(r"libz\.so|Compression\.Native|^(deflate|longest_match|adler32)"))
    assert packing.total > 0.8 * profile.total
    assert packing.total_share("CpuShares.Deflate") > 0.98
    assert profile.total_share("[unknown]") < 0.01


@pytest.mark.parametrize("depth", [100, 400, 600])
def test_recursion_leaves_the_total_unchanged(module_lab, module_runtime, depth):
    app = module_lab.start_app(module_runtime, "CpuShares")
    profile, used = record_work(module_lab, app, ["Recurse", depth], *KERNEL, seconds=0.6)
    assert profile.total == pytest.approx(used, rel=0.1)
    deep = profile.under("CpuShares.LoopLight")
    assert deep.total > 0.5 * profile.total
    assert deep.total_share("[truncated]") == pytest.approx(int(depth > 512), abs=0.03)  # a walk can fail


def test_collections_and_compiling_are_named(lab, runtime):
    app = lab.start_app(runtime, "CpuNames")
    profile, _ = record_work(lab, app, ["Collections"], *KERNEL, seconds=0.7)
    assert profile.under("CpuNames.CollectNow").total_of("[GC]") > 0.7 * profile.total
    profile, _ = record_work(lab, app, ["Compilations"], *KERNEL, seconds=0.7)
    assert profile.total_share("[JIT]") > 0.6


def test_a_native_thread_is_shown_under_its_name(lab, runtime):
    app = lab.start_app(runtime, "CpuNames", server_gc=True)
    profile, _ = record_work(lab, app, ["Collections"], *KERNEL, seconds=0.7)
    assert profile.under("[thread .NET Server GC]").total_of("[GC]") > 0.6 * profile.total


@needs_root
def test_a_process_in_a_container_is_sampled_and_its_libraries_are_read(lab, runtime):
    image = Image(lab, runtime)
    container = image.start_app(image.container(uid=APP_USER), "contained")
    wait_until(lambda: "ok " in container.output(), "the application to start")
    result = lab.dotprof("record", child_of(container), *KERNEL, "-d", "1s")
    assert "Apps.Basic.Compute" in result.stdout


def test_the_fallback_starts_by_itself_and_says_why(lab, runtime):
    app = lab.start_app(runtime, "Basic")
    app.call("Spin")
    daemon = lab.start_daemon("-t", "cpu", "--overhead", "100%", targets=[app.pid], wrapper=WITHOUT_PERF_EVENTS)
    assert daemon.wait_for_windows(app.pid, 2)["cpu_source"] == "runtime"
    assert "seccomp" in daemon.run("status").stdout
    daemon.stop()
    report = daemon.run("report", "-t", "cpu").stdout
    assert "Apps.Basic.Compute" in report and "seccomp" in report

    refused = lab.dotprof("record", app.pid, *DEFAULT_RATE, "-d", "1s", wrapper=WITHOUT_PERF_EVENTS, check=False)
    assert refused.returncode == 1 and "CAP_PERFMON" in refused.stderr


def test_a_warm_application_needs_no_further_session(lab, runtime):
    app = lab.start_app(runtime, "CpuNames")
    app.call("Framework")
    wait_for_cpu(app, 1.5)
    daemon = lab.start_daemon("-t", "cpu", *DEFAULT_RATE, targets=[app.pid], window="100ms")
    sessions = daemon.wait_for_windows(app.pid, 10)["sessions_started"]
    row = daemon.wait_for_windows(app.pid, 20)
    assert (row["cpu_source"], row["sessions_started"]) == ("kernel", sessions)
