"""Reads public traces, and compares with what TraceEvent and dotnetdiag published about them."""

import collections
import gzip
import json
import re
import zipfile
from pathlib import Path

import pytest

from harness import SHARED_TRACES, Folded, Lab

OLDEST = "eventpipe-dotnetcore3.0-win-x64-objver4"
ARRAYS = "eventpipe-dotnetcore5.0-win-x64-arraytypes"
CHECKPOINTS = "eventpipe-dotnetcore6.0-win-x64-executioncheckpoints"
SINGLE_THREAD = "dotnet-5.0-SampleProfiler-single-thread"
RUNTIME = "Microsoft-Windows-DotNETRuntime"
SAMPLES = ("Microsoft-DotNETCore-SampleProfiler", 0)

# All events and samples, as the collection's README gives them.
TOTALS = {OLDEST: (105_540, 35_161), ARRAYS: (1_970, 0), CHECKPOINTS: (3, 0),
          "mixed_managed_external_samples": (32_247, 6_331), "only_managed_samples": (37_603, 7_423),
          SINGLE_THREAD: (27_951, 5_564), "sample": (8_829, 311)}
HIDDEN_BY_TRACEEVENT = {(RUNTIME, 190), (RUNTIME + "Rundown", 144), (RUNTIME + "Rundown", 150)}


def shared(pattern: str) -> Path:
    if not SHARED_TRACES.is_dir():
        pytest.skip(f"the public traces are not in {SHARED_TRACES}")
    (path,) = SHARED_TRACES.glob(f"*/{pattern}")
    return path


def unpack(lab: Lab, name: str) -> Path:
    archive, trace = shared(f"{name}*.nettrace.[zg][iz]*"), lab.folder / f"{name}.nettrace"
    if archive.suffix == ".gz":
        trace.write_bytes(gzip.decompress(archive.read_bytes()))
    else:
        with zipfile.ZipFile(archive) as opened:
            trace.write_bytes(opened.read(opened.namelist()[0]))
    return trace


def parse_summary(text: str) -> dict[tuple[str, int], int]:
    rows = [line.split("\t") for line in text.splitlines()]
    counts = {(provider, int(number)): int(count) for provider, number, count in rows}
    assert list(counts) == sorted(counts) and len(counts) == len(rows)
    return counts


def events_of(lab: Lab, trace: Path, *arguments: str) -> list[dict]:
    return [json.loads(line) for line in lab.dotprof("events", trace, *arguments).stdout.split("\n")[:-1]]


def baseline(name: str) -> list[list[str]]:
    """Rows of the event's name, its count and the first such event as XML."""
    return [line.split(", ", 2) for line in shared(f"{name}*baseline.txt").read_text("utf-8-sig").splitlines()]


def method_of(frame: str) -> str:
    """`module!Namespace.Type.Method(signature)` without the module and the signature."""
    return frame.partition("!")[2].partition("(")[0]


def wall_profile(lab: Lab, trace: Path, *arguments: str) -> Folded:
    lab.dotprof("convert", trace, "-t", "wall", "-o", "wall.folded", *arguments)
    return Folded.read(lab.folder / "wall.folded")


@pytest.mark.parametrize("name", TOTALS)
def test_every_trace_is_read_whole_and_in_time_order(lab, name):
    trace = unpack(lab, name)
    result = lab.dotprof("events", trace, "--summary")
    counts = parse_summary(result.stdout)
    assert (sum(counts.values()), counts.get(SAMPLES, 0), result.stderr) == (*TOTALS[name], "")

    events = events_of(lab, trace)
    assert collections.Counter((event["provider"], event["id"]) for event in events) == counts
    times = [event["elapsed_ns"] for event in events]
    assert times == sorted(times)
    assert not [event for event in events if event["name"] and "payload" in event], "a known layout did not fit"
    if SAMPLES in counts:
        assert wall_profile(lab, trace, "--count").total == sum(
            1 for event in events_of(lab, trace, "--stacks", "--providers", SAMPLES[0]) if event["stack"])


@pytest.mark.parametrize("name", [OLDEST, ARRAYS, CHECKPOINTS])
def test_counts_and_times_agree_with_traceevent(lab, name):
    kinds = collections.defaultdict(list)
    for event in events_of(lab, unpack(lab, name)):
        if (event["provider"], event["id"]) not in HIDDEN_BY_TRACEEVENT:
            # TraceEvent gives one name to a rise and a fall of memory pressure.
            kinds[event["provider"], 200 if event["id"] == 201 else event["id"]].append(event)
    ours = sorted((first["elapsed_ns"] / 1e6, first["provider"], 1 + len(rest)) for first, *rest in kinds.values())
    theirs = sorted((float(re.search(r'MSec= *"([\d.]+)"', xml)[1]), kind.partition("/")[0], int(count))
                    for kind, count, xml in baseline(name))
    assert [row[1:] for row in ours] == [row[1:] for row in theirs]
    assert [row[0] for row in ours] == pytest.approx([row[0] for row in theirs], abs=0.0001)


def test_arrays_have_their_published_values(lab):
    events = events_of(lab, unpack(lab, ARRAYS), "--providers", "TestEventSource0")
    published = [dict(re.findall(r'(arg\d)="([^"]*)"', xml)) for kind, _, xml in baseline(ARRAYS) if "Test" in kind]

    def as_published(value: object) -> str:
        if isinstance(value, int):
            return f"{value:,}"
        return "".join(value) if isinstance(value[0], str) else json.dumps(value).replace(" ", "")

    assert len(events) == 3
    assert [{name: as_published(value) for name, value in event["fields"].items()} for event in events] == published


def test_stacks_agree_with_dotnetdiag(lab):
    published = Folded(shared(f"{SINGLE_THREAD}.txt").read_text())
    expected = {tuple(map(method_of, stack)): value / published.total for stack, value in published.stacks.items()}
    ours = wall_profile(lab, unpack(lab, SINGLE_THREAD))
    assert {stack: value / ours.total for stack, value in ours.stacks.items()} == pytest.approx(expected, abs=0.005)


def test_stacks_agree_with_dotnet_trace_s_speedscope_file(lab):
    """The two spell generic and compiler-made names differently, so those match any name.

    That file also has the stacks of task events, and stacks joined to their task's creator. Those are left out.
    """
    def outline(names: list[str]) -> tuple[str, ...]:
        return tuple(name.replace("+", ".") if re.fullmatch(r"\w+([.+]\w+)+", name) else "" for name in names)

    document = json.loads(gzip.decompress(shared("sample.speedscope.json.gz").read_bytes()))
    frames = [frame["name"] for frame in document["shared"]["frames"]]
    published = set()
    for profile in document["profiles"]:
        stack = []
        for step in profile["events"]:
            if step["type"] == "C":
                stack.pop()
                continue
            stack.append(frames[step["frame"]])
            is_leaf = stack[-1] in ("CPU_TIME", "UNMANAGED_CODE_TIME")
            if is_leaf and "STARTING TASK" not in stack and "EventWriteTransfer" not in stack[-2]:
                published.add(outline([method_of(frame) for frame in stack if "!" in frame]))

    ours = wall_profile(lab, unpack(lab, "sample")).stacks

    def fits(theirs: tuple[str, ...], stack: tuple[str, ...]) -> bool:
        return len(theirs) == len(stack) and all(name in ("", own) for name, own in zip(theirs, stack))

    assert len(published) > 20
    assert [theirs for theirs in published if not any(fits(theirs, stack) for stack in ours)] == []


@pytest.mark.parametrize("command", [("events", "--summary"), ("convert", "-t", "wall")], ids=lambda words: words[0])
def test_gzip_and_standard_input_just_work(lab, command):
    plain, packed = unpack(lab, SINGLE_THREAD), shared(f"{SINGLE_THREAD}*.gz")

    def table(*arguments: object, **options: object) -> list[bytes]:
        return re.findall(rb".*(?:Program\.|\t).*", lab.dotprof(*command, *arguments, encoding=None, **options).stdout)

    expected = table(plain)
    assert expected and table(packed) == expected
    assert table("-", input=plain.read_bytes()) == table("-", input=packed.read_bytes()) == expected


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_cut_off_trace_gives_its_whole_blocks_with_a_warning(lab, pack):
    trace = unpack(lab, OLDEST)
    data = pack(trace.read_bytes())
    trace.write_bytes(data[:len(data) // 2])
    result = lab.dotprof("events", trace, "--summary")
    assert "cut short" in result.stderr
    assert 1000 < parse_summary(result.stdout)[SAMPLES] < TOTALS[OLDEST][1]
    assert "cut short" in lab.dotprof("convert", trace, "-t", "wall", "-o", "cut.folded").stderr
    assert Folded.read(lab.folder / "cut.folded").total > 0


@pytest.mark.parametrize("command", ["events", "convert"])
@pytest.mark.parametrize("content, cause", [
    (b"", "is empty"), (b"Main;Work 100\n", "not a nettrace"), (gzip.compress(b"\n\4\b\1"), "not a nettrace"),
    (b"\x14\0\0\0!FastSerialization.1\5\5\1", ".netperf"), (b"Nettrace\0\0\0\0\7\0\0\0\0\0\0\0", "format 7"),
    (b"PK\3\4\x14\0", "zip archive"), (b"\x1f\x8b\x08" + b"\0" * 7 + b"\xff" * 9, "gzip data is damaged"),
    (None, "No such file")], ids=lambda value: value if isinstance(value, str) else "")
def test_other_files_are_refused_by_name(lab, command, content, cause):
    if content is not None:
        (lab.folder / "input.nettrace").write_bytes(content)
    result = lab.dotprof(command, "input.nettrace", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "input.nettrace" in result.stderr and cause in result.stderr
