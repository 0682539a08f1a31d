"""Frames have the lines that tests/apps/Lines.cs marks, wherever the PDB is and however the code was compiled."""

import hashlib
import json
import re
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import ROOT, App, Folded, Lab, Runtime, wait_until
from harness.compiler import ENTRY, build_app, compile_csharp, write_runtime_config
from harness.cpu_recording import ENOUGH_SAMPLES, KERNEL, wait_for_cpu
from harness.publishing import bundle, precompile

SOURCE = ROOT / "tests/apps/Lines.cs"
TEXT = SOURCE.read_text().splitlines()
LINE = {text.split("// @")[1]: number for number, text in enumerate(TEXT, 1) if "// @" in text}
LOCATION = re.compile(r"(.*) \(Lines\.cs:(\d+)(?:-(\d+))?\)")
CALLERS = {"ThrowEverywhere.lambda#0": "lambda", "Plain": "plain", "Generic": "generic", "Box<Int64>.Open": "box",
           "Box<T>.Open": "box", "Iterate": "iterator", "Resume": "async"}
NAMES_AND_EXCEPTIONS = 0x8018
IL_MAPS = 0x20000


def lines_of(profile: Folded, method: str) -> dict[range, int]:
    """The method's totals by line. A frame with no line has an empty range."""
    totals: dict[range, int] = {}
    for stack, value in profile.stacks.items():
        for frame in set(stack):
            match = LOCATION.fullmatch(frame)
            if (match[1] if match else frame) == f"Apps.Lines.{method}":
                lines = range(int(match[2]), int(match[3] or match[2]) + 1) if match else range(0)
                totals[lines] = totals.get(lines, 0) + value
    return totals


def assert_on_line(profile: Folded, method: str, mark: str, widest: int = 1) -> None:
    found = lines_of(profile, method)
    assert found and all(LINE[mark] in lines and len(lines) <= widest for lines in found), (method, found, profile)


def assert_throws_have_lines(profile: Folded, widest: int = 1) -> None:
    thrown = profile.under("throw System.FormatException")
    assert_on_line(thrown, "Fail", "throw", widest)
    for method, mark in CALLERS.items():
        assert_on_line(thrown, method, mark, widest)


def record_throws(lab: Lab, app: App, *flags: object) -> Folded:
    recording = lab.record(app.pid, "-t", "exceptions", "--lines", *flags)
    app.call("ThrowEverywhere")
    return recording.stop().profile()


def start(lab: Lab, runtime: Runtime, command: list[object], env: dict[str, str] | None = None) -> App:
    folder = lab.new_folder("a")
    app = lab.own(App([*command, "Lines"], folder,
                      lab.environment(folder, {"DOTNET_ROOT": str(runtime.root), **(env or {})})))
    app.call("Pid")
    return app


def convert_throws(lab: Lab, runtime: Runtime, command: list[object], has_maps: bool = True) -> Folded:
    trace = lab.new_folder() / "t.nettrace"
    app = start(lab, runtime, command, {**lab.tracing_env(trace, NAMES_AND_EXCEPTIONS | (IL_MAPS if has_maps else 0)),
                                        "DOTNET_EventPipeRundown": str(int(has_maps))})
    app.call("ThrowEverywhere")
    assert app.finish() == 0
    lab.dotprof("convert", trace, "-t", "exceptions", "--lines", "-o", trace.with_suffix(".folded"))
    return Folded.read(trace.with_suffix(".folded"))


def copy_app(lab: Lab, runtime: Runtime) -> Path:
    return shutil.copytree(build_app(runtime).parent, lab.new_folder("app"), dirs_exist_ok=True) / "app.dll"


def pprof(*arguments: object) -> str:
    return subprocess.run(["go", "tool", "pprof", *map(str, arguments)], check=True, capture_output=True,
                          text=True).stdout


def flat_by_line(listing: str) -> dict[int, int]:
    return {int(line): int(flat) for flat, line in re.findall(r"^ +(\d+) +\S+ +(\d+):", listing, re.M)}


@pytest.mark.parametrize("command, method, prefix", [("Loops", "TwoLoops", ""), ("LongLoops", "TwoLongLoops", "long-")])
def test_two_loops_read_75_to_25_in_pprof(lab, runtime, command, method, prefix):
    app = lab.start_app(runtime, "Lines")
    app.call(command)
    wait_for_cpu(app, 0.5)
    samples: dict[int, int] = {}
    while sum(samples.values()) < ENOUGH_SAMPLES:
        recording = lab.record(app.pid, "-t", "cpu", "-o", "x.pb.gz", *KERNEL)
        wait_for_cpu(app, 1.4)
        listing = pprof("-sample_index=0", "-list", f"Lines.{method}$", recording.stop().folder / "x.pb.gz")
        assert TEXT[LINE[prefix + "heavy"] - 1] in listing
        for line, count in flat_by_line(listing).items():
            samples[line] = samples.get(line, 0) + count
        assert samples, listing
    for loop, share in (("heavy", 0.75), ("light", 0.25)):
        count = samples.get(LINE[prefix + loop], 0) + samples.get(LINE[f"{prefix}{loop}-for"], 0)
        assert count / sum(samples.values()) == pytest.approx(share, abs=0.05), samples


def test_every_type_has_lines_in_code_compiled_after_attaching(lab, runtime):
    app = lab.start_app(runtime, "Lines")
    recording = lab.record(app.pid, "-t", "exceptions,alloc,heap,locks,wall", "--lines")
    for command in (("ThrowEverywhere",), ("Dereference",), ("Keep", 5), ("Contend",), ("Collect",)):
        app.call(*command)
    recording.stop()
    assert_throws_have_lines(recording.profile("exceptions"))
    assert_on_line(recording.profile("exceptions"), "Read", "null", widest=2)
    assert_on_line(recording.profile("exceptions"), "Dereference", "read")
    assert_on_line(recording.profile("alloc").under("new System.Byte[]"), "Keep", "keep")
    assert_on_line(recording.profile("heap").under("new System.Byte[]"), "Keep", "keep")
    assert_on_line(recording.profile("locks"), "WaitForGate", "lock")
    assert range(LINE["sleep"], LINE["sleep"] + 1) in lines_of(recording.profile("wall"), "Contend")


def test_each_body_of_code_compiled_before_attaching_has_its_own_map(lab, runtime):
    app = lab.start_app(runtime, "Lines")
    app.call("ThrowEverywhere")
    assert_throws_have_lines(record_throws(lab, app))
    app.call("WarmUp")
    wait_for_cpu(app, 1)
    app.call("Stop")
    assert_throws_have_lines(record_throws(lab, app), widest=2)


@pytest.mark.smoke
def test_a_command_that_ends_at_once_has_lines(lab, runtime):
    lab.dotprof("record", "-t", "exceptions", "--lines", "-o", "x.folded", "--",
                *lab.app_command(runtime, "Lines", ("ThrowEverywhere",)))
    assert_throws_have_lines(Folded.read(lab.folder / "x.folded"))


def test_precompiled_code_has_lines_live_and_in_a_trace(lab, runtime):
    entry = copy_app(lab, runtime)
    precompile(lab, runtime, entry.with_name("Scenarios.dll"))
    for has_run in (False, True):  # Named from the file, and by a rundown.
        app = start(lab, runtime, [runtime.host, entry])
        if has_run:
            app.call("ThrowEverywhere")
        assert_throws_have_lines(record_throws(lab, app), widest=2)
        assert re.search(r"r-xp.*Scenarios\.dll", Path(f"/proc/{app.pid}/maps").read_text())
    assert_throws_have_lines(convert_throws(lab, runtime, [runtime.host, entry]), widest=2)


def test_a_single_file_application_has_lines_with_its_pdb_inside_or_beside(lab, runtime):
    entry = copy_app(lab, runtime)
    inside, beside = bundle(lab, runtime, entry, "BundleSymbolFiles"), bundle(lab, runtime, entry)
    shutil.copy(entry.with_name("Scenarios.pdb"), beside.parent)
    shutil.rmtree(entry.parent)
    for program in (inside, beside):
        assert_throws_have_lines(record_throws(lab, start(lab, runtime, [program])))
    assert_throws_have_lines(convert_throws(lab, runtime, [inside]))


def test_without_a_map_a_frame_has_all_of_its_methods_lines(lab, runtime):
    found = lines_of(convert_throws(lab, runtime, [runtime.host, build_app(runtime)], has_maps=False), "Plain")
    assert list(found) == [range(LINE["plain"] - 1, LINE["plain"] + 2)]


def guid_of(pdb: Path) -> uuid.UUID:
    data = pdb.read_bytes()
    header = data.index(b"#Pdb") - 8
    offset = int.from_bytes(data[header:header + 4], "little")
    return uuid.UUID(bytes_le=data[offset:offset + 16])


def test_only_the_pdb_of_the_build_is_used_and_status_names_what_lacks_one(lab, runtime):
    entry, store = copy_app(lab, runtime), lab.new_folder("store")
    pdb = entry.with_name("Scenarios.pdb")
    kept = store / pdb.name / f"{guid_of(pdb).hex}FFFFFFFF" / pdb.name
    kept.parent.mkdir(parents=True)
    shutil.copy(pdb, kept)
    pdb.write_bytes(pdb.read_bytes().replace(guid_of(pdb).bytes_le, bytes(range(16))))
    entry.with_suffix(".pdb").unlink()
    app = start(lab, runtime, [runtime.host, entry])
    assert list(lines_of(record_throws(lab, app), "Plain")) == [range(0)]
    assert_throws_have_lines(record_throws(lab, app, "--pdb-dir", kept.parent))

    daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid], config={})
    daemon.wait_for_windows(app.pid)
    app.call("ThrowEverywhere")
    row = daemon.wait_for(app.pid, lambda row: len(row["missing_pdbs"]) >= 2)
    assert {missing["assembly"]: missing["reason"] for missing in row["missing_pdbs"]} == {
        "Scenarios": "of another build", "app": "not found"}
    assert "Scenarios (of another build)" in " ".join(daemon.run("status").stdout.split())

    (daemon.folder / "config.json").write_text(json.dumps({"pdb_dirs": [str(store)]}))
    daemon.signal(signal.SIGHUP)
    daemon.wait_for(app.pid, lambda row: not row["missing_pdbs"])
    app.call("ThrowEverywhere")
    daemon.stop()
    assert_throws_have_lines(daemon.report("-t", "exceptions", "--lines").under(re.compile(r"Lines\.Fail \(")))


def test_an_embedded_pdb_gives_links_and_checksums_and_text_only_where_allowed(lab, runtime):
    entry = lab.new_folder("embedded") / "app.dll"
    rules = entry.with_name("links.json")
    rules.write_text(json.dumps({"documents": {"/_/*": "https://example.com/all/*",
                                               "/_/apps/*": "https://example.com/1234/*?raw"}}))
    filler = entry.with_name("Filler.cs")  # Enough methods and bytes for the wide form of the PDB's columns.
    filler.write_text("class Filler {\n" + "".join(
        f"int M{i}(int x) => x + {i}; // {hashlib.sha256(bytes(i)).hexdigest()}\n" for i in range(2100)) + "}")
    compile_csharp(entry, [filler, SOURCE, *ENTRY.parent.glob("*.cs")], runtime, executable=True, options=[
        "-debug:embedded", "-embed", f"-sourcelink:{rules}", f"-pathmap:{ROOT}/tests=/_", "-checksumalgorithm:sha256"])
    write_runtime_config(entry, runtime)
    app = start(lab, runtime, [runtime.host, entry])
    text = TEXT[LINE["plain"] - 1].strip()

    recording = lab.record(app.pid, "-t", "exceptions", "--lines", "-o", "x.html", "-o", "x.pb.gz")
    app.call("ThrowEverywhere")
    assert_throws_have_lines(recording.stop().profile())
    assert f"/_/apps/Lines.cs:{LINE['plain']}" in pprof("-raw", recording.folder / "x.pb.gz")
    assert text in (recording.folder / "x.html").read_text()

    for shares in (False, True):
        daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid], config={"share_source": shares})
        wait_until(lambda: daemon.row(app.pid) and daemon.row(app.pid)["state"] == "profiling")
        app.call("ThrowEverywhere")
        daemon.stop()
        daemon.run("report", "-t", "exceptions", "-o", "x.html", "-o", "x.pb.gz")
        page = (daemon.folder / "x.html").read_text().replace("\\/", "/")
        assert (text in page) == shares
        assert "https://example.com/1234/Lines.cs?raw" in page
    stored = subprocess.run(["zcat", daemon.folder / "x.pb.gz"], check=True, capture_output=True).stdout
    assert hashlib.sha256(SOURCE.read_bytes()).hexdigest().encode() in stored


@pytest.mark.runtimes(10, 11)
def test_a_name_too_long_for_an_event_leaves_stacks_whole_or_marked(lab, runtime):
    app = lab.start_app(runtime, "LongName")
    recording = lab.record(app.pid, "-t", "cpu,wall")
    app.call("Start", 40_000)
    wait_for_cpu(app, 1)
    recording.stop()
    for profile_type in ("cpu", "wall"):
        profile = recording.profile(profile_type).under("LongName.Callee")
        assert profile.total_of("[unknown]") > 0
        assert profile.total_of(re.compile(r"^Apps\.Scenario\.|^\[truncated\]$")) == profile.total
    assert "32,000 characters" in recording.log() and "buffer" not in recording.log()
