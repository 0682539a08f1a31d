"""Compares what dotprof and the newest TraceEvent read in the same traces of format 6."""

import collections
import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, Folded, Lab
from harness.format_6 import KERNEL, RUNTIME, Writer
from harness.format_6_examples import every_type, two_processes
from harness.trace_event import TraceEvent

pytestmark = pytest.mark.large

RECORDED = sorted((ROOT / "tests/traces").glob("*.nettrace.gz"))
RECODED = {"MethodFlags", "CompactMechanisms", "ExpandMechanisms"}  # which TraceEvent does not give as they are
GC_DYNAMIC = 39  # TraceEvent gives each of its kinds an id of its own


def with_losses() -> bytes:
    writer = Writer()
    for gap in (0, 3, 0, 40):
        writer.sequence += gap
        writer.cpu(5, [0x1000])
    return writer.end()


@pytest.fixture(scope="module")
def trace_event(module_lab):
    return TraceEvent(module_lab)


def unpack(lab: Lab, source) -> Path:
    trace = lab.folder / "trace.nettrace"
    trace.write_bytes(gzip.decompress(source.read_bytes()) if isinstance(source, Path) else source())
    return trace


def events_of(lab: Lab, trace: Path, *arguments: str) -> list[dict]:
    return [json.loads(line) for line in lab.dotprof("events", trace, *arguments).stdout.splitlines()]


def comparable(value: object) -> object:
    """TraceEvent gives addresses as numbers, some with a sign, and reads UTF-8 in an array as Latin-1."""
    if isinstance(value, str) and re.fullmatch("0x[0-9a-f]+", value):
        value = int(value, 16)
    if isinstance(value, str) and not value.isascii() and max(value) <= "\xff" and len(value) > 1:
        return value.encode("latin-1").decode()
    return value % 2**32 if isinstance(value, int) and -2**31 <= value < 0 else value


@pytest.mark.parametrize("source", [*RECORDED, every_type, two_processes, with_losses],
                         ids=lambda source: getattr(source, "name", None) or source.__name__)
def test_events_and_fields_agree(lab, trace_event, source):
    trace = unpack(lab, source)
    ours, (theirs, lost) = events_of(lab, trace), trace_event.read(trace, "events")
    assert [(event["provider"], event["id"], event["pid"], event["thread"]) for event in ours] == [
        (event["provider"], GC_DYNAMIC if event["id"] > 65000 else event["id"], event["pid"], event["thread"])
        for event in theirs]
    assert [event["elapsed_ns"] / 1e6 for event in ours] == pytest.approx([event["ms"] for event in theirs], abs=1e-6)
    said = re.search(r"dropped (\d+) events", lab.dotprof("events", trace, "--summary").stderr)
    assert (int(said[1]) if said else 0) == lost
    differing = {}
    for own, other in zip(ours, theirs):
        names = own["fields"].keys() & other["more"].keys() - RECODED
        if own["provider"] == RUNTIME and other["version"] == 0:  # where that was lost, TraceEvent reads fewer fields
            names = {name for name in names if other["more"][name]}
        if own["provider"] != RUNTIME:  # whose events and fields each names in its own way
            assert (own["name"], list(own["fields"])) == (other["name"].split("/")[0], list(other["more"]))
        differing |= {(own["name"], name): (own["fields"][name], other["more"][name]) for name in names
                      if comparable(own["fields"][name]) != comparable(other["more"][name])}
    assert not differing, "\n".join(map(str, differing.items()))


def is_same_frame(own: str, module: str, name: str, aliases: set[frozenset[str]]) -> bool:
    """TraceEvent leaves precompiled code nameless, keeps the compiler's spelling, and picks any alias."""
    if not name:
        return own.lower().startswith(("[" + module.strip("[]").lower(), "[unknown]")) or module.startswith("system.")
    if name.startswith("stub "):
        return own == "[stub]"
    if own == name or "__x64_sys_exit_group" in (own, name):
        return True  # after a call that never returns, TraceEvent names the function that follows
    if "(" in name:
        own_words, words = (set(re.findall(r"[A-Za-z]\w+", text)) for text in (own, name))
        return own_words - {"lambda", "closure", "finally"} <= words
    return own == name.split(".")[0] or any({own, name} <= names for names in aliases)


@pytest.mark.parametrize("source", RECORDED, ids=lambda source: source.name)
def test_stacks_and_cpu_totals_agree(lab, trace_event, source):
    trace = unpack(lab, source)
    everything = events_of(lab, trace, "--stacks")
    by_place = collections.defaultdict(set)
    for event in everything:
        if event["name"] == "ProcessSymbol":
            by_place[event["pid"], event["fields"]["StartAddress"]].add(event["fields"]["Name"])
    aliases = {frozenset(names) for names in by_place.values() if len(names) > 1}
    ours = {(event["elapsed_ns"], event["provider"], event["id"]): event["stack"] for event in everything}
    theirs, _ = trace_event.read(shutil.copy(trace, lab.new_folder()), "stacks")
    assert len(theirs) > 500
    pairs = {(own, *other) for event in theirs if event["id"] <= 65000 for own, other in zip(
        ours[round(event["ms"] * 1e6), event["provider"], event["id"]], event["more"], strict=True)}
    differing = [pair for pair in pairs if not is_same_frame(*pair, aliases)]
    assert not differing, "\n".join(map(str, differing))

    samples = [event for event in theirs if (event["provider"], event["name"]) == (KERNEL, "cpu") and event["pid"]]
    lab.dotprof("convert", trace, "-t", "cpu", "-o", "cpu.folded")
    profile = Folded.read(lab.folder / "cpu.folded")
    assert profile.total == len(samples) * 1_000_000
    for name in ("Bricks", "Tiles", "Glaze", "Burn", "Mould"):
        assert profile.total_of(f"Kiln.{name}") == 1_000_000 * sum(
            any(re.search(rf"Kiln(::|\.){name}\(", frame) for _, frame in event["more"]) for event in samples)
