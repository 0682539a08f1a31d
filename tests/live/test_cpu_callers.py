"""Kernel samples have their true callers."""

import collections
import re

import pytest

from harness import Folded
from harness.containers import APP_USER, needs_root
from harness.cpu_recording import KERNEL, count_samples, record_work, wait_for_cpu
from harness.limits import alone_in_cgroup
from harness.real_programs import needs_powershell, start_as, start_powershell

either_user = pytest.mark.parametrize("uid", [pytest.param(0, id="root", marks=needs_root),
                                              pytest.param(APP_USER, id="user", marks=needs_root)])


def calls_in(stack, distance=1):
    return set(zip(stack, stack[distance:]))


def own_methods(stack):
    return [frame.removeprefix("Apps.Callers.") for frame in stack if frame.startswith("Apps.Callers.")]


@either_user
def test_a_long_loop_has_its_caller_and_does_not_call_itself(lab, runtime, uid):
    app, wrapper = start_as(lab, runtime, "Callers", uid)
    samples = count_samples(lab, app, ["LongLoops"], "Callers.Checksum", *KERNEL, wrapper=wrapper)
    calls = {tuple(own_methods(stack)[1:]) for stack in samples.stacks}
    assert calls == {("Import", "Checksum"), ("Export", "Checksum")}
    assert samples.total_share("Callers.Import") == pytest.approx(0.75, abs=0.05)


@pytest.mark.smoke
def test_a_command_that_ends_has_its_callers_to_the_last(lab, runtime):
    lab.dotprof("record", *KERNEL, "-o", "x.folded", "--", *lab.app_command(runtime, "Callers", ("ImportOnce",)))
    samples = Folded.read(lab.folder / "x.folded").under("Callers.Checksum")
    assert {tuple(own_methods(stack)) for stack in samples.stacks} == {("ImportOnce", "Import", "Checksum")}


@pytest.mark.parametrize("protection", ["1", "0"], ids=["code-file", "anonymous-code"])
def test_methods_without_a_frame_pointer_make_no_false_call(lab, runtime, protection):
    app = lab.start_app(runtime, "Callers", env={"DOTNET_EnableWriteXorExecute": protection})
    profile, _ = record_work(lab, app, ["Parse"], *KERNEL)
    parsing = profile.under("Callers.ParseSum")
    calls = set().union(*(calls_in([name for name in own_methods(stack) if "lambda" not in name])
                          for stack in parsing.stacks))
    assert calls == {("ParseSum", "ParseTerm"), ("ParseSum", "Accept"), ("ParseTerm", "ParseFactor"),
                     ("ParseTerm", "Accept"), ("ParseFactor", "ParseSum"), ("ParseFactor", "ParseNumber"),
                     ("ParseFactor", "Accept")}
    assert parsing.total_share("[missing callers]") + parsing.total_share("[truncated]") < 0.01


@either_user
def test_the_systems_zlib_is_under_its_managed_caller(lab, runtime, uid):
    app, wrapper = start_as(lab, runtime, "Callers", uid)
    profile, _ = record_work(lab, app, ["Zlib"], *KERNEL, seconds=0.7, wrapper=wrapper)
    packing = profile.under(re.compile(r"libz\.so|^deflate$"))
    assert packing.total > 0.7 * profile.total
    assert packing.under("compress2").total_of("Callers.Pack") > 0.95 * packing.total


def test_a_catch_block_and_a_frame_larger_than_the_copy_have_their_callers(lab, runtime):
    app = lab.start_app(runtime, "Callers")
    spinning = record_work(lab, app, ["OddFrames"], *KERNEL, seconds=0.7)[0].under("Callers.Spin")
    assert {tuple(own_methods(stack)[-2:]) for stack in spinning.stacks} == {("Handle", "Spin"), ("Reserve", "Spin")}
    assert spinning.total_share("Scenario.Repeat") > 0.99


def share_with_a_false_call(cpu: Folded, wall: Folded) -> float:
    """The runtime's sampler does not see every call, and a method may be inlined at one place and called at another.
    A call is false if the sampler never sees it, and either the method calls itself or the sampler sees another method
    between the two, again and again."""
    known = wall.frames()
    seen = set().union(*(calls_in(stack) for stack in wall.stacks))
    sightings = collections.Counter()
    for stack, count in wall.stacks.items():
        sightings.update(dict.fromkeys(calls_in(stack, 2), count))
    skips = {call for call, count in sightings.items() if count >= 8}

    def has_false_call(stack):
        return any(call[0] in known and call not in seen and (call in skips or call[0] == call[1])
                   for call in calls_in(stack) if not any(frame.startswith("[") for frame in call))
    return cpu.where(has_false_call).total / cpu.total


@needs_powershell
def test_a_real_program_has_the_calls_that_the_runtime_sees(lab):
    shell = start_powershell(lab)
    shell.popen.stdin.write(b"\n")
    wait_for_cpu(shell, 8)  # until tiering has settled, which changes what is inlined
    recording = lab.record(shell.pid, "-t", "cpu,wall", "--count", *KERNEL)
    wait_for_cpu(shell, 8)
    recording.stop()
    assert share_with_a_false_call(recording.profile("cpu"), recording.profile("wall")) < 0.005


def sampled_subjects(lab, app, *flags):
    """What dotprof asked the kernel to sample: pairs of a pid or descriptor, and whether it is a cgroup's."""
    lab.dotprof("record", app.pid, "-d", "200ms", "--cpu-source", "kernel", *flags,
                wrapper=["strace", "-f", "-z", "-e", "trace=perf_event_open", "-o", lab.folder / "calls"])
    calls = re.findall(r"CPU_CLOCK.*}, (-?\d+), \d+, -1, ([\w|]+)", (lab.folder / "calls").read_text())
    return {(int(subject), "CGROUP" in flags) for subject, flags in calls}


@needs_root
def test_other_processes_are_interrupted_only_when_asked_and_for_want_of_descriptors(lab, runtime):
    app = lab.start_app(runtime, "Basic")
    subjects = sampled_subjects(lab, app, "--cpu-machine-timer")
    assert (app.pid, False) in subjects and all(subject > 0 and not is_group for subject, is_group in subjects)
    assert sampled_subjects(lab, app, "--cpu-machine-timer", "--max-perf-descriptors", 1) == {(-1, False)}


@needs_root
def test_a_process_alone_in_its_cgroup_is_sampled_through_that(lab, runtime):
    app = lab.start_app(runtime, "Callers")
    with alone_in_cgroup(app):
        assert {is_group for _, is_group in sampled_subjects(lab, app)} == {True}
        profile, used = record_work(lab, app, ["LongLoops"], *KERNEL, seconds=0.7)
        assert profile.total == pytest.approx(used, rel=0.1) and profile.total_share("Callers.Checksum") > 0.8
