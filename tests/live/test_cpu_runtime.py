"""The cpu and wall profiles from the runtime's sampler."""

import re
from pathlib import Path

import pytest

from harness import Folded
from harness.cpu_recording import RUNTIME, count_samples, record_work, wait_for_cpu

WAITS = re.compile(r"Wait|Sleep|Semaphore")


def sampling_to(trace: Path) -> dict[str, str]:
    settings = {"EnableEventPipe": "1", "EventPipeOutputPath": str(trace),
                "EventPipeConfig": "Microsoft-DotNETCore-SampleProfiler:0:5"}
    return {f"DOTNET_{name}": value for name, value in settings.items()}


@pytest.mark.parametrize("work, method", [("Loops", "Loop"), ("Polls", "Poll")])
def test_three_to_one_reads_as_such(lab, runtime, work, method):
    app = lab.start_app(runtime, "CpuShares")
    samples = count_samples(lab, app, [work], "Scenario.Repeat", *RUNTIME)
    assert samples.self_share(f"CpuShares.{method}Heavy") == pytest.approx(0.75, abs=0.05)
    assert samples.self_share(f"CpuShares.{method}Light") == pytest.approx(0.25, abs=0.05)


def test_sleepers_are_in_wall_and_not_in_cpu(lab, runtime):
    app = lab.start_app(runtime, "CpuShares")
    app.call("Sleepers", 20)
    app.call("Loops")
    recording = lab.record(app.pid, "-t", "cpu,wall", *RUNTIME)
    wait_for_cpu(app, 0.7)
    cpu, wall = recording.stop().profile("cpu"), recording.profile("wall")
    assert wall.total_of("Scenario.SleepForever") == pytest.approx(20 * wall.total_of("Scenario.Repeat"), rel=0.05)
    assert cpu.total_of("Scenario.SleepForever") == 0
    assert cpu.total_of("Scenario.Repeat") > 0


@pytest.mark.smoke
def test_a_part_time_pool_thread_is_billed_for_its_work_and_not_its_waits(lab, runtime):
    app = lab.start_app(runtime, "CpuShares")
    profile, _ = record_work(lab, app, ["PoolWork"], *RUNTIME, seconds=1)
    managed = profile.where(lambda stack: not stack[0].startswith("["))
    assert managed.self_share("CpuShares.PoolJob") > 0.8
    assert managed.self_share(WAITS) < 0.05


@pytest.mark.parametrize("work, sleepers, frame", [("Loops", 200, "Scenario.Repeat"),
                                                   ("Compress", 0, "CpuShares.Deflate")])
def test_the_total_is_that_of_proc(lab, runtime, work, sleepers, frame):
    app = lab.start_app(runtime, "CpuShares")
    app.call("Sleepers", sleepers)
    profile, used = record_work(lab, app, [work], *RUNTIME)
    assert profile.total == pytest.approx(used, rel=0.1)
    assert profile.where(lambda stack: not stack[0].startswith("[")).total_share(frame) > 0.9


@pytest.mark.parametrize("depth", [50, 100, 101, 500])
def test_recursion_leaves_the_total_unchanged(module_lab, module_runtime, depth):
    app = module_lab.start_app(module_runtime, "CpuShares")
    profile, used = record_work(module_lab, app, ["Recurse", depth], *RUNTIME, seconds=0.7)
    assert profile.total == pytest.approx(used, rel=0.1)
    deep = profile.under("CpuShares.LoopLight")
    assert deep.total > 0.5 * profile.total
    assert deep.total_share("[truncated]") == (1 if depth >= 100 else 0)


@pytest.mark.runtimes(3, 6, each=True)
@pytest.mark.parametrize("source", ["runtime", "kernel"])
def test_old_runtimes_have_their_frames_named(lab, runtime, source):
    app = lab.start_app(runtime, "Basic")
    app.call("Sleepers", 5)
    profile, _ = record_work(lab, app, ["Spin"], "--cpu-source", source, seconds=0.5)
    assert profile.under("Scenario.Repeat").self_of("Basic.Compute") > 0.5 * profile.total
    assert profile.total_of("Scenario.SleepForever") == 0


@pytest.mark.runtimes(9, 10, 11, each=True)  # The others flag their waits.
def test_the_usual_waits_are_known(lab, runtime):
    """Without thread times, a wait that is not known would count as CPU time."""
    trace = lab.new_folder() / "waits.nettrace"
    app = lab.start_app(runtime, "Waits", env=sampling_to(trace))
    app.call("Start")
    app.call("Sleep", 1000)
    app.finish()
    lab.dotprof("convert", trace, "-t", "cpu,wall", "-o", "waits.folded")
    cpu, wall = (Folded.read(lab.folder / f"waits.{name}.folded").under(re.compile(r"Start\.lambda#"))
                 for name in ("cpu", "wall"))
    assert cpu.total < wall.total / 20  # One of the 14 would be more.


def test_a_trace_file_gives_an_estimate_without_the_waits(lab, runtime):
    trace = lab.new_folder() / "spin.nettrace"
    app = lab.start_app(runtime, "Basic", env=sampling_to(trace))
    app.call("Sleepers", 5)
    app.call("Spin")
    wait_for_cpu(app, 0.7)
    app.finish()
    assert "estimate" in lab.dotprof("convert", trace).stdout
    lab.dotprof("convert", trace, "-o", "cpu.folded")
    profile = Folded.read(lab.folder / "cpu.folded")
    assert profile.self_share("Basic.Compute") > 0.6
    assert profile.total_share("Scenario.SleepForever") < 0.02
