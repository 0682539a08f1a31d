"""Reads a trace that `dotnet-trace collect-linux` wrote of two Kiln programs, and compares it with what they did."""

import collections
import json
import math
import re
from pathlib import Path

import pytest

from harness import ROOT, Folded

TRACE = ROOT / "tests/traces/kiln.nettrace.gz"
FRAMEWORK = Path("/usr/share/dotnet/shared/Microsoft.NETCore.App/10.0.12")
MS = 1_000_000

# What the programs measured themselves: by pid and part, the milliseconds of CPU and of the clock.
TRUTH = {(int(pid), part): (int(cpu), int(wall))
         for pid, part, cpu, wall in map(str.split, TRACE.with_name("kiln.txt").read_text().splitlines())}
PIDS = {part: pid for pid, part in TRUTH if part in ("Bricks", "Tiles")}


@pytest.fixture(scope="module")
def profile_of(module_lab):
    module_lab.dotprof("convert", TRACE, "-t", "cpu,wall,alloc,exceptions,locks", "-o", "kiln.folded")
    folder = module_lab.folder
    return lambda kind, pid: Folded.read(folder / f"kiln.{kind}.folded").under(f"[process dotnet, pid {pid}]")


@pytest.mark.parametrize("ware", PIDS)
def test_times_are_those_that_the_programs_measured(profile_of, ware):
    """A sample is a millisecond, so a count has at most the deviation of a Poisson variable."""
    cpu, wall = profile_of("cpu", PIDS[ware]), profile_of("wall", PIDS[ware])
    for part in (ware, "Glaze", "Cool"):
        cpu_ms, wall_ms = TRUTH[PIDS[ware], part]
        tolerance = 4 * math.sqrt(cpu_ms + 1)
        assert cpu.total_of(f"Pottery.Kiln.{part}") / MS == pytest.approx(cpu_ms, abs=tolerance)
        assert wall.total_of(f"Pottery.Kiln.{part}") / MS == pytest.approx(wall_ms, abs=tolerance)
    assert [name for name in PIDS if cpu.total_of(f"Kiln.{name}")] == [ware]


@pytest.mark.parametrize("ware", PIDS)
def test_the_runtime_s_events_give_their_profiles(profile_of, ware):
    process, callers = f"[process dotnet, pid {PIDS[ware]}]", ("Pottery.Kiln.Main", "Pottery.Kiln.Time")
    assert profile_of("exceptions", PIDS[ware]).stacks == {
        (process, *callers, "Pottery.Kiln.Crack", "throw System.InvalidOperationException"): 25}
    allocated, tick = 20_000 * 1024, 102_400
    assert profile_of("alloc", PIDS[ware]).under("Kiln.Mould").total_of("new System.Byte[]") == pytest.approx(
        allocated, abs=4 * math.sqrt(allocated * tick))


def test_a_wait_for_a_lock_is_in_both_profiles(profile_of):
    """Only that of Bricks: the recorder dropped the start of the other's wait, and its switch."""
    pid = PIDS["Bricks"]
    for kind in ("locks", "wall"):
        expected = 400 if kind == "locks" else TRUTH[pid, "Queue"][1]
        assert profile_of(kind, pid).total_of("Kiln.Queue") / MS == pytest.approx(
            expected, abs=4 * math.sqrt(TRUTH[pid, "Queue"][0] + 1))
    assert profile_of("locks", PIDS["Tiles"]).total_of("Kiln.Queue") == 0


def test_all_processes_share_the_time_of_the_recording(lab):
    table = lab.dotprof("convert", TRACE).stdout
    assert re.search(r"^Time: .*, 1[345]\.\d s$", table, re.M) and " cores)" in table
    assert "Nothing changed" in lab.dotprof("diff", TRACE, TRACE).stdout


def test_frames_are_readable(profile_of):
    cpu = profile_of("cpu", PIDS["Bricks"])
    assert {"Pottery.Shelf<T>.Stack", "Pottery.Kiln.DryAsync", "[JIT]", "[kernel]"} <= cpu.frames()
    assert not [frame for frame in cpu.frames() if re.search(r"`|::.*\(|Jitted", frame)]
    (stack, _), = profile_of("wall", PIDS["Bricks"]).under("Kiln.Cool").stacks.most_common(1)
    assert stack[-1] == ("System.Threading.Thread.Sleep" if FRAMEWORK.is_dir() else "[System.Private.CoreLib.dll]")


def test_a_loop_that_was_optimised_on_the_way_gets_no_false_caller(profile_of):
    stacks = profile_of("alloc", PIDS["Bricks"]).under("Kiln.Mould").stacks
    assert {stack[stack.index("Pottery.Kiln.Mould") - 1] for stack in stacks} == {"Pottery.Kiln.Time",
                                                                                  "[missing callers]"}
    assert {stack.count("Pottery.Kiln.Mould") for stack in stacks} == {1}


def test_the_programs_own_events_are_printed(lab):
    fired = collections.defaultdict(list)
    for line in lab.dotprof("events", TRACE, "--providers", "Pottery-Kiln", "--stacks").stdout.splitlines():
        event = json.loads(line)
        fired[event["pid"]].append((event["name"], event["fields"], "Pottery.Kiln.Main" in event["stack"]))
    assert fired == {pid: [("Fired", {"ware": ware, "number": number}, True) for number in (1, 2, 3)]
                     for ware, pid in PIDS.items()}
