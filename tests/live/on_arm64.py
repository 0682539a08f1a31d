"""What differs on arm64, on the real kernel and runtimes. `make test-arm64` runs these in its emulated machine."""

import re
import shutil
from pathlib import Path
from typing import Iterator

import pytest

from harness import BUILD, App, Folded, Lab, Runtime
from harness.containers import APP_USER, as_user
from harness.cpu_recording import ENOUGH_SAMPLES, KERNEL, wait_for_cpu
from harness.marked_lines import marked_line

pytestmark = pytest.mark.runtimes(10, 8, 9, 11, each=True)

ROUNDS = 1200  # each is over a millisecond in the leaf, by the clock that counts instructions
RESULTS = Path("/mnt")  # build/arm64/job outside
GAPS = re.compile(r"^\[(missing callers|truncated|unknown)\]$")


def work(app: App, seconds: float, *command: object) -> None:
    app.call(*command)
    wait_for_cpu(app, seconds)
    app.call("StopAll")


@pytest.fixture(scope="module")
def app(module_lab: Lab, module_runtime: Runtime) -> Iterator[App]:
    started = module_lab.start_app(module_runtime, "Frames")
    yield started
    started.kill()


@pytest.fixture(scope="module")
def with_lines(module_lab: Lab, module_runtime: Runtime, app: App) -> Folded:
    recording = module_lab.record(app.pid, "--count", "--lines", *KERNEL)
    app.call("Leaves", ROUNDS)
    app.call("LongLoop", 10_000_000)
    work(app, 1, "OddFrames")
    work(app, 1, "Library", BUILD / "libcalls.so")
    work(app, 0.5, "Stubs")
    return Folded.read(Path(shutil.copy(recording.stop().folder / "profile.folded",
                                        RESULTS / f"net{module_runtime.major}.folded")))


@pytest.fixture(scope="module")
def samples(with_lines: Folded) -> Folded:
    plain = Folded()
    for stack, count in with_lines.stacks.items():
        plain.stacks[tuple(frame.partition(" (")[0] for frame in stack)] += count
    return plain


def callers_of(profile: Folded, frame: str) -> set[str]:
    return {stack[stack.index(frame) - 1] for stack in profile.stacks if frame in stack}


def test_a_leaf_has_its_callers_and_their_lines(with_lines):
    leaves = with_lines.under(re.compile(r"^Apps\.Frames\.Leaf "))
    assert leaves.total >= ENOUGH_SAMPLES
    often, seldom = (leaves.total_of(marked_line("Frames.cs", mark)) for mark in ("often", "seldom"))
    assert often + seldom == leaves.total and often / leaves.total == pytest.approx(0.75, abs=0.05)


def test_a_replaced_loop_has_its_caller_and_does_not_call_itself(samples):
    loops = samples.under("Frames.Replaced")
    assert loops.total > 100 and callers_of(loops, "Apps.Frames.Replaced") == {"Apps.Frames.LongLoop"}
    assert {stack.count("Apps.Frames.Replaced") for stack in loops.stacks} == {1}


def test_a_catch_block_and_a_frame_larger_than_the_copy_have_their_callers(samples):
    assert callers_of(samples, "Apps.Callers.Spin") == {"Apps.Callers.Handle", "Apps.Callers.Reserve"}
    assert samples.under("Callers.Spin").total_share("Scenario.Repeat") == 1


def test_signed_native_frames_a_signal_and_the_vdso_have_their_callers(samples):
    assert "paca" in Path("/proc/cpuinfo").read_text()
    native = samples.under("enter")
    assert native.total_share("Scenario.Repeat") == 1 and native.total_of(GAPS) == 0
    assert callers_of(native, "leaf") == {"heavy", "light", "handler"}
    assert native.under("handler").total_share("signal_self") == 1
    assert native.under("__kernel_clock_gettime").under("read_clock").total_share(re.compile("^_*clock_gettime")) == 1


def test_stubs_are_named_under_their_caller(samples):
    stores = samples.under("CpuNames.StoreAndCall")
    for stub in ("[virtual call]", "[write barrier]"):
        assert "Apps.CpuNames.StoreAndCall" in callers_of(stores, stub)
    assert stores.total_share("[stub]") < 0.02


def test_hardly_a_stack_has_a_gap(samples):
    assert samples.total_share(GAPS) < 0.01


@pytest.mark.runtimes(10)
def test_the_daemon_tells_its_status_and_reports_from_its_history(module_lab, app):
    # Samples wait for their rules within stack_table_size, and at 1,000 a second on this machine need more than 8 MiB.
    daemon = module_lab.start_daemon("-t", "cpu,alloc,exceptions", "--overhead", "100%", *KERNEL, targets=[app.pid],
                                     window="2s", env={"DOTPROF_STACK_TABLE_SIZE": "64MiB"})
    # This machine takes seconds to read the rules for what attaching runs, and no sample waits for ever behind that.
    assert daemon.wait_for_windows(app.pid, 2)["cpu_source"] == "kernel"
    app.call("Leaves", ROUNDS)
    before = app.call("AllocatedBytes")
    app.call("Allocate", 100)
    allocated = app.call("AllocatedBytes") - before
    app.call("Throw", 25)
    daemon.stop()
    for name in ("cpu", "alloc", "exceptions"):
        daemon.run("report", "-t", name, "--lines", "-o", RESULTS / f"{name}.folded", "-o", RESULTS / f"{name}.txt")
    leaves = daemon.report("-t", "cpu", "--count").under("Frames.Leaf")
    assert leaves.total >= ENOUGH_SAMPLES
    assert leaves.total_share("Frames.Often") == pytest.approx(0.75, abs=0.05)
    made = daemon.report("-t", "alloc", "--lines").under(re.compile(r"^Apps\.Frames\.Allocate "))
    assert made.total_of(marked_line("Frames.cs", "allocates")) > 0  # once optimised, it shares a range with its loop
    assert made.self_of("new System.Byte[]") == pytest.approx(allocated, rel=0.13)  # of 1,000 samples
    assert daemon.report("-t", "exceptions", "--lines").total_of(marked_line("Frames.cs", "throws")) == 25
    assert callers_of(leaves, "Apps.Frames.Leaf") == {"Apps.Frames.Often", "Apps.Frames.Seldom"}


@pytest.mark.runtimes(10)
def test_debians_kernel_wants_more_than_cap_perfmon(module_lab, app):
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"

    def record_with(capabilities: str):
        wrapper = [*as_user(APP_USER), f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
        return module_lab.dotprof("record", app.pid, "-d", "200ms", "--cpu-source", "kernel", "-o",
                                  module_lab.new_folder() / "x.folded", wrapper=wrapper, check=False)

    refused = record_with("+perfmon,+sys_ptrace,+dac_override")
    assert refused.returncode != 0 and "perf_event_paranoid is 3" in refused.stderr, refused.stderr
    allowed = record_with("+sys_admin,+sys_ptrace,+dac_override")
    assert allowed.returncode == 0, allowed.stderr
