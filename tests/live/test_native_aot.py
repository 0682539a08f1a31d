"""Native AOT programs, with and without a diagnostic socket."""

import json
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import DOTPROF, App, Folded, Lab, wait_until
from harness.deployed import (MAIN, NAMESPACE, SAMPLING, assert_true_cpu, assert_true_lines, compute, listed, on_line,
                              stored_series, without_lines)
from harness.forms import publish, start

pytestmark = pytest.mark.large

PROGRAMS = [("aot", 8), ("aot", 10), ("aot-events", 8), ("aot-events", 9), ("aot-events", 10)]


def start_copy(lab: Lab, form: str = "aot") -> App:
    """Without its debug file."""
    return start(lab, [shutil.copy(publish(form), lab.new_folder())])


def record_cpu(lab: Lab, app: App, *flags: object) -> tuple[Folded, str]:
    recording = lab.record(app.pid, "--count", "--lines", *SAMPLING, *flags)
    compute(app)
    return recording.stop().profile(), recording.log()


@pytest.mark.parametrize("form, major", PROGRAMS)
def test_cpu_has_the_names_and_lines_of_any_other_runtime(lab, form, major):
    app = start(lab, [publish(form, major)])
    row = listed(lab, app)
    assert row["runtime"].startswith(f"{major}.0") and row["native_aot"] and row["service"] == "Deployed"
    assert any(app.folder.glob("dotnet-diagnostic-*")) == (form == "aot-events")
    samples, log = record_cpu(lab, app)
    assert_true_cpu(samples)
    assert_true_lines(samples)
    assert "no name" not in log and "no lines" not in log
    assert app.finish() == 0


def test_names_need_no_debug_file_and_lines_say_that_they_do(lab):
    samples, log = record_cpu(lab, start_copy(lab))
    assert_true_cpu(samples)
    assert samples.stacks == without_lines(samples).stacks
    assert "Methods have no lines: Deployed.dbg" in log


@pytest.mark.parametrize("is_store", [False, True])
def test_the_debug_file_may_lie_in_a_folder_of_ours(lab, is_store):
    notes = subprocess.run(["readelf", "-n", publish("aot")], capture_output=True, text=True, check=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    folder = lab.new_folder()
    place = folder / (f"_.debug/elf-buildid-sym-{build_id}/_.debug" if is_store else "Deployed.dbg")
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(publish("aot").with_suffix(".dbg"), place)
    assert_true_lines(record_cpu(lab, start_copy(lab), "--pdb-dir", folder)[0])


def test_the_debug_file_of_another_build_is_not_used(lab):
    samples, log = record_cpu(lab, start_copy(lab), "--pdb-dir", publish("aot-events").parent)
    assert samples.stacks == without_lines(samples).stacks and "no lines" in log


def test_pointers_may_be_left_to_their_relocations(lab):
    """That is how lld links."""
    program = Path(shutil.copy(publish("aot"), lab.new_folder()))
    image = bytearray(program.read_bytes())
    listing = subprocess.run(["readelf", "-lrW", program], capture_output=True, text=True, check=True).stdout
    offset, address = (int(number, 16) for number in re.findall(r"LOAD +(\w+) (\w+)", listing)[-1])
    for place in re.findall(r"^(\w+) +\w+ R_X86_64_RELATIVE", listing, re.MULTILINE):
        struct.pack_into("<Q", image, int(place, 16) - address + offset, 0)
    assert image != program.read_bytes()
    program.write_bytes(image)
    assert_true_cpu(record_cpu(lab, start(lab, [program]))[0])


def test_without_stack_trace_data_the_symbols_name_methods(lab):
    samples = without_lines(record_cpu(lab, start(lab, [publish("aot-nameless")]))[0])
    till = "Deployed_Corner_Shop_Floor_Till"
    assert samples.under(f"{till}.Compute").self_of(f"{till}.Add_Tax") > 300, samples
    samples, log = record_cpu(lab, start_copy(lab, "aot-nameless"))
    assert samples.self_share("[Deployed]") > 0.5 and "Most methods have no name" in log


def test_time_in_the_framework_falls_to_the_method_of_ours_that_called_it(lab):
    app = start(lab, [publish("aot")])
    with open(lab.folder / "table", "w", encoding="utf-8") as table:
        recording = lab.spawn([DOTPROF, "record", app.pid, *SAMPLING], stdout=table)
    recording.wait_for_log("Recording")
    app.call("Throw", 100_000)
    recording.signal(2)
    assert recording.wait() == 0
    text = (lab.folder / "table").read_text()
    assert re.search(rf"YOUR METHOD.*\n.* {NAMESPACE}Door\.(Refuse|Throw)\b", text), text


@pytest.mark.parametrize("form", ["aot", "aot-events"])
def test_a_command_is_recorded_to_its_end(lab, form):
    result = lab.dotprof("record", "-o", "cpu.folded", "--count", *SAMPLING, "--", publish(form),
                         "Compute 1000", "Exit 3", check=False)
    assert result.returncode == 3, result.stderr
    profile = Folded.read(lab.folder / "cpu.folded")
    assert profile.where(lambda stack: stack[:2] == MAIN).total_of("Till.Compute") > 300, profile


def test_top_shows_it(lab):
    app = start(lab, [publish("aot")])
    app.send("Compute", 60_000)
    assert f"{NAMESPACE}Till.Add_Tax" in lab.dotprof("top", app.pid, "-d", "3s").stdout


def test_the_daemon_follows_one_without_a_socket_to_its_end(lab):
    app = start(lab, [publish("aot", 8)])  # whose threads have no names that give it away
    bystander = lab.spawn(["/usr/bin/python3", "-c", "import threading; threading.Timer(600, int).start()"])
    daemon = lab.start_daemon(config={"include": [f"pid:{app.pid}", f"pid:{bystander.pid}"]})
    row = daemon.wait_for(app.pid, lambda row: row["windows"] > 0)
    assert row["sessions_started"] == 0 and row["state"] == "profiling" and daemon.row(bystander.pid) is None
    assert re.search(r"alloc.* cannot be had.*Only the vitals of /proc", " ".join(row["notes"]))
    app.call("Compute", 500)
    wait_until(lambda: {"resident_bytes", "threads"} <= set(stored_series(daemon)), "the vitals")
    threads = len(list(Path(f"/proc/{app.pid}/task").iterdir()))
    assert stored_series(daemon)["threads"]["last"] == threads
    assert "wall cannot be had" in daemon.run("stacks", app.pid, check=False).stderr
    app.send("Exit", 7)
    wait_until(lambda: daemon.row(app.pid) is None, "the daemon to leave it")
    daemon.stop()
    assert daemon.report("Deployed", "-t", "cpu").total_of("Till.Compute") > 0.3e9
    assert json.loads(daemon.run("vitals", "Deployed", "--json").stdout)["processes"][0]["exit"]["code"] == 7


@pytest.mark.parametrize("major", [8, 9, 10])
def test_with_a_socket_it_gives_exceptions_collections_and_counters(lab, major):
    app = start(lab, [publish("aot-events", major)])
    daemon = lab.start_daemon("-t", "all", targets=[app.pid])
    daemon.wait_for_windows(app.pid)
    app.call("Throw", 25)
    app.call("Collect", 3)
    wait_until(lambda: "pool_queue_length" in stored_series(daemon), "the runtime's counters")
    row = daemon.wait_for_windows(app.pid, 2)
    daemon.stop()
    assert row["gc"]["collections"]["gen2"] == 3, row["gc"]
    thrown = on_line(daemon.report("Deployed", "-t", "exceptions", "--lines"), "Door.Refuse", "throws")
    assert thrown.self_of("throw System.InvalidOperationException") == 25
    assert app.finish() == 0


def test_on_10_it_gives_every_threads_stack(lab):
    app = start(lab, [publish("aot-events")])
    threads = json.loads(lab.dotprof("stacks", app.pid, "--json").stdout)["threads"]
    assert any(MAIN[0] in frame for thread in threads for frame in thread["frames"]), threads


def test_a_native_leak_is_found_without_a_socket(lab):
    app = start(lab, [publish("aot")])
    recording = lab.record(app.pid, "-t", "native", "--overhead", "100%")
    leaked = app.call("Leak", 40)
    app.call("Allocate", 200)
    profile = recording.stop().profile()
    assert 0.8 * leaked < profile.total_of("Store.Leak") < 1.2 * leaked, profile
    assert profile.total_of("Store.Allocate") < 0.2 * leaked, profile


@pytest.mark.parametrize("form, command, message", [
    ("aot", ("record", "-t", "exceptions"), "exceptions cannot be had: this Native AOT program has no diagnostic"),
    ("aot", ("events", "--providers", "System.Runtime"), "EventSourceSupport=true"),
    ("aot-events", ("record", "-t", "alloc"), "alloc cannot be had: Native AOT of .NET 10 reports no stacks"),
    ("aot-events", ("snapshot",), "a snapshot cannot be had"),
])
def test_what_it_cannot_give_is_refused_with_the_reason(lab, form, command, message):
    app = start(lab, [publish(form)])
    result = lab.dotprof(*command, app.pid, check=False)
    assert result.returncode == 1 and message in result.stderr, result.stderr


def test_switching_diagnostics_off_is_respected(lab):
    app = start(lab, [publish("aot", 8)], {"DOTNET_EnableDiagnostics": "0"})
    result = lab.dotprof("record", app.pid, check=False)
    assert result.returncode == 1 and "DOTNET_EnableDiagnostics=0" in result.stderr
