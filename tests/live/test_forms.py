"""A program with a known profile, published by the SDK in each form that runs on the ordinary runtime."""

import math
import re
from dataclasses import dataclass
from typing import Iterator

import pytest

from harness import App, Folded, Lab, wait_until
from harness.deployed import (MAIN, NAMESPACE, SAMPLING, assert_true_cpu, assert_true_lines, compute, listed, on_line,
                              stored_series, without_lines)
from harness.forms import musl_environment, publish, start

pytestmark = pytest.mark.large

FORMS = ("self-contained", "single-file", "compressed", "trimmed", "ready-to-run", "composite",
         "single-file-composite", "musl")
THROWS, WAITS, LEAKED_MB = 25, 3, 40
SAMPLING_BYTES = 100 * 1024


def start_form(lab: Lab, form: str) -> App:
    return start(lab, [publish(form)], musl_environment(lab) if form == "musl" else None)


def resident_bytes(app: App) -> int:
    with open(f"/proc/{app.pid}/smaps_rollup", encoding="ascii") as totals:
        return 1024 * int(re.search(r"^Anonymous: +(\d+)", totals.read(), re.MULTILINE)[1])


@dataclass
class Scene:
    form: str
    lab: Lab
    app: App
    profiles: dict[str, Folded]
    allocated_bytes: int
    log: str


@pytest.fixture(scope="module", params=FORMS)
def scene(request: pytest.FixtureRequest) -> Iterator[Scene]:
    with Lab() as lab:
        app = start_form(lab, request.param)
        cpu = lab.record(app.pid, "--count", "--lines", *SAMPLING)
        compute(app)
        cpu.stop()
        events = lab.record(app.pid, "-t", "alloc,exceptions,locks", "--lines", "--overhead", "100%")
        allocated_bytes = app.call("Allocate", 200)
        app.call("Throw", THROWS)
        app.call("Contend", WAITS)
        events.stop()
        profiles = {"cpu": cpu.profile(), **{name: events.profile(name) for name in ("alloc", "exceptions", "locks")}}
        yield Scene(request.param, lab, app, profiles, allocated_bytes, cpu.log() + events.log())


def test_ps_lists_it(scene):
    row = listed(scene.lab, scene.app)
    assert row["service"] == "Deployed" and row["runtime"].startswith("10.0.")
    assert row["reachable"] and not row["native_aot"]
    with open(f"/proc/{scene.app.pid}/maps", encoding="utf-8") as maps:
        assert ("/libc.so.6" not in maps.read()) == (scene.form == "musl")


def test_cpu_has_its_shares_names_callers_and_lines(scene):
    assert_true_cpu(scene.profiles["cpu"])
    assert_true_lines(scene.profiles["cpu"])
    assert "no name" not in scene.log


def test_a_generic_type_has_its_lines(scene):
    frames = {frame for frame in scene.profiles["cpu"].frames() if "Drawer<T>.Count" in frame}
    assert len(frames) == 2 and all(re.search(r"\(Deployed\.cs:\d+\)$", frame) for frame in frames), frames


def test_allocations_add_up(scene):
    stack = (*MAIN, f"{NAMESPACE}Store.Allocate", "new System.Int64[]")
    allocated = without_lines(scene.profiles["alloc"]).stacks[stack]
    assert abs(allocated - scene.allocated_bytes) < 4 * math.sqrt(scene.allocated_bytes * SAMPLING_BYTES)


def test_exceptions_end_at_their_throw(scene):
    thrown = on_line(scene.profiles["exceptions"], "Door.Refuse", "throws")
    stack = (*MAIN, f"{NAMESPACE}Door.Throw", f"{NAMESPACE}Door.Refuse", "throw System.InvalidOperationException")
    assert without_lines(thrown).stacks == {stack: THROWS}


def test_lock_waits_are_at_their_line(scene):
    assert on_line(scene.profiles["locks"], "Door.Queue", "waits").total >= WAITS * 15e6, scene.profiles["locks"]


def test_the_daemon_finds_it_and_keeps_its_vitals(scene):
    daemon = scene.lab.start_daemon(config={"include": [f"pid:{scene.app.pid}"]})
    notes = " ".join(daemon.wait_for_windows(scene.app.pid)["notes"])
    assert ("EventSourceSupport=true" in notes) == (scene.form == "trimmed")
    wanted = {"resident_bytes", "threads"} | (set() if scene.form == "trimmed" else {"pool_queue_length"})
    wait_until(lambda: wanted <= set(stored_series(daemon)), f"the series {wanted}")
    daemon.stop()


@pytest.mark.parametrize("form", ["single-file", "musl"])
def test_a_native_leak_is_found_through_malloc(lab, form):
    app = start_form(lab, form)
    recording = lab.record(app.pid, "-t", "native", "--overhead", "100%")
    before = resident_bytes(app)
    leaked = app.call("Leak", LEAKED_MB)
    grown = resident_bytes(app) - before
    profile = recording.stop().profile()
    assert 0.8 * leaked < profile.where(lambda stack: stack[:2] == MAIN).total_of("Store.Leak") < 1.2 * grown, profile


def test_the_runtime_inside_a_single_file_is_told_from_the_program(lab):
    app = start_form(lab, "single-file")
    recording = lab.record(app.pid, "--count", *SAMPLING)
    app.call("Allocate", 2000)
    app.call("Collect", 500)
    profile = recording.stop().profile()
    assert profile.under("Store.Allocate").total_of("[allocation]") > 0, profile
    assert profile.under("Deployed.Collect").total_share("[GC]") > 0.5, profile


def test_awaits_are_refused_without_event_sources(lab):
    app = start_form(lab, "trimmed")
    result = lab.dotprof("record", app.pid, "-t", "await", "-d", "1s", check=False)
    assert result.returncode == 1 and "await cannot be had" in result.stderr and "EventSourceSupport" in result.stderr
    recording = lab.record(app.pid, "-t", "exceptions,await")
    app.call("Throw", 1)
    assert "await cannot be had" in recording.stop().log()
