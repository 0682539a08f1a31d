"""Reads traces of nettrace format 6 that are written here, so that their content is known."""

import json
import struct
import subprocess
from pathlib import Path

import pytest

from harness import Folded, Lab, newest_runtime
from harness.format_6 import RUNTIME, Writer, wide
from harness.format_6_examples import (CODE, GUID, JIT_MEMORY, PLUGIN, ROOT, VALUES, at, dates_and_leftovers,
                                       every_type, method, start_process, two_processes)
from harness.paths import DOTPROF

MS = 1_000_000
SHOP, MAIL = "[process shop, pid 10]", "[process mail, pid 20]"


def save(lab: Lab, data: bytes, name: str = "made.nettrace") -> Path:
    (lab.folder / name).write_bytes(data)
    return lab.folder / name


def events_of(lab: Lab, data: bytes, *arguments: str) -> list[dict]:
    return [json.loads(line) for line in lab.dotprof("events", save(lab, data), *arguments).stdout.splitlines()]


def stacks_of(lab: Lab, data: bytes, kind: str = "cpu") -> dict[str, int]:
    lab.dotprof("convert", save(lab, data), "-t", kind, "-o", "made.folded")
    return {";".join(stack): value for stack, value in Folded.read(lab.folder / "made.folded").stacks.items()}


def words_of(lab: Lab, kind: str) -> str:
    result = lab.dotprof("convert", "made.nettrace", "-t", kind)
    return " ".join((result.stdout + result.stderr).split())


def test_every_type_of_field_and_label_is_printed(lab):
    plain, distant, labelled, overridden = events_of(lab, every_type())
    assert plain == {"time": "2024-02-29T12:34:56.000001000Z", "elapsed_ns": 1000, "provider": "Shop", "id": 1,
                     "name": "Plain", "thread": 6, "pid": 5, "thread_name": "clerk",
                     "fields": {name: row[2] for name, row in VALUES.items()}}
    assert (distant["fields"], "payload" in distant) == ({"near": [1, 2], "far": "far", "last": 9}, False)
    expected = {"opcode": 1, "activity": str(GUID), "related_activity": str(GUID), "span_id": "0000000000000abc",
                "trace_id": bytes(range(16)).hex(), "labels": {"user": '"ann"', "debt": -5, "CGroup": 9}}
    assert {key: labelled[key] for key in expected} == expected
    assert overridden["opcode"] == 2 and "labels" not in overridden


@pytest.mark.parametrize("providers, opcodes", [("Shop.Pay:4", [1]), ("Shop.Pay:8", [2]), ("Shop.Pay:*:4", [1])])
def test_labels_override_keywords_and_levels(lab, providers, opcodes):
    assert [event["opcode"] for event in events_of(lab, every_type(), "--providers", providers)] == opcodes


def test_payloads_that_their_description_does_not_settle(lab):
    assert [(event["fields"], event.get("payload")) for event in events_of(lab, dates_and_leftovers())] == [
        ({"when": "2024-02-29T01:02:03.456000000Z"}, None), ({"when": "1970-01-02T00:00:00.000000000Z"}, None),
        ({"first": 1}, "010203"), ({}, "04000900")]


@pytest.mark.parametrize("kind, expected", [
    ("cpu", {f"{SHOP};Shop.Cart.PayAsync;Shop.Cart.Add": 30 * MS, f"{SHOP};Shop.Cart.PayAsync;read;[kernel]": 2 * MS,
             f"{MAIL};Mail.Box.Run;Mail.Box<T>.Sort": 7 * MS, f"{MAIL};Mail.Box.Run;read;[kernel]": 2 * MS}),
    ("wall", {f"{SHOP};Shop.Cart.PayAsync;Shop.Cart.Add": 30 * MS, f"{SHOP};Shop.Cart.PayAsync": 12 * MS,
              f"{MAIL};Mail.Box.Run;Mail.Box<T>.Sort": 7 * MS, f"{MAIL};Mail.Box.Run": 22 * MS}),
    ("alloc", {f"{SHOP};Shop.Cart.PayAsync;Shop.Cart.Add;new Shop.Item": 100_000,
               f"{MAIL};Mail.Box.Run;Mail.Box<T>.Sort;new Mail.Letter": 200_000}),
    ("exceptions", {f"{SHOP};Shop.Cart.PayAsync;Shop.Cart.Add;throw Shop.ItemException": 1,
                    f"{MAIL};Mail.Box.Run;Mail.Box<T>.Sort;throw Mail.LetterException": 1})])
def test_processes_keep_their_own_names(lab, kind, expected):
    assert stacks_of(lab, two_processes(), kind) == expected


def test_events_are_named_by_their_own_process(lab):
    thrown = events_of(lab, two_processes(), "--stacks", "--providers", RUNTIME)[::2]
    assert [(event["pid"], event["name"], event["stack"]) for event in thrown] == [
        (10, "ExceptionThrown", ["[vmlinux]", "read", "Shop.Cart.Add", "Shop.Cart.PayAsync", "start_thread"]),
        (20, "ExceptionThrown", ["[vmlinux]", "read", "Mail.Box<T>.Sort", "Mail.Box.Run", "start_thread"])]


def test_a_pid_that_is_used_again_is_another_process(lab):
    writer = Writer()
    for name in ("First", "Second"):
        start_process(writer, 10, name, method(f"{name}::Run"))
        writer.cpu(10, [at(0), ROOT])
    assert stacks_of(lab, writer.end()) == {f"[process {name}, pid 10];{name}.Run": MS for name in ("First", "Second")}
    assert [event["stack"][0] for event in events_of(lab, writer.data, "--stacks") if event["name"] == "cpu"] == [
        "First.Run", "Second.Run"]


def test_a_process_that_is_announced_twice_at_once_keeps_its_names(lab):
    writer = Writer()
    writer.mapping(10, CODE, JIT_MEMORY, method("Shop::Run"))
    for writer.time in (10, 10):
        writer.process(10, "shop")
    writer.cpu(10, [at(0)])
    assert list(stacks_of(lab, writer.end())) == ["[truncated];Shop.Run"]


def test_a_library_in_the_place_of_another_has_its_own_names(lab):
    writer = Writer()
    start_process(writer, 10, "shop", method("Shop::Run"))
    for weight, name in ((1, "one"), (2, "two")):
        writer.mapping(10, PLUGIN, f"/lib{name}.so", f"__{name}", size=0x1000 * weight)
        writer.cpu(10, [at(0, PLUGIN), at(0), ROOT], weight)
        writer.cpu(10, [at(1, PLUGIN), at(0), ROOT], weight)
    assert stacks_of(lab, writer.end()) == {"Shop.Run;__one": MS, "Shop.Run;[libone.so]": MS,
                                            "Shop.Run;__two": 2 * MS, "Shop.Run;[libtwo.so]": 2 * MS}


def test_names_may_come_late_and_twice_and_reused_code_gets_none(lab):
    writer = Writer()
    mapping = start_process(writer, 10, "shop", method("Shop::Run"), method("Shop::Unloaded"))
    writer.symbol(10, mapping, CODE + 0x108, method("Shop::Loaded"))
    writer.mapping(10, CODE, JIT_MEMORY, method("Shop::Run"), size=0x20000)
    plugin = writer.mapping(10, PLUGIN, "/libz.so")
    writer.cpu(10, [at(1), at(0), ROOT], 1)
    writer.cpu(10, [at(3), at(0), ROOT], 2)
    writer.cpu(10, [at(0, PLUGIN), at(0), ROOT], 3)
    writer.symbol(10, mapping, CODE + 0x300, method("Shop::Late"))
    for alias in ("__pack", "pack", "pack_alias"):
        writer.symbol(10, plugin, PLUGIN, alias)
    assert stacks_of(lab, writer.end()) == {"Shop.Run;[unknown]": MS, "Shop.Run;Shop.Late": 2 * MS,
                                            "Shop.Run;pack": 3 * MS}


@pytest.mark.parametrize("raw, name", [
    ("int32[] [A] A.B+<>c::<Run>b__1_0()[QuickJitted]", "A.B.Run.lambda#0"),
    ("class [System.Runtime]System.String [A] A.B::.ctor(!0&)", "A.B..ctor"),
    ("instance bool [A] A.B::System.IEquatable<(A,B)>.Equals(!0)[PreJIT]", "A.B.Equals"),
    ("void [A] dynamicClass::IL_STUB_PInvoke()[Optimized]", "IL_STUB_PInvoke"),
    ("stub ReportStubBlock<MethodCallThunk>", "[stub]"), ("_ZN3WKS7gc_heap4markEv", "WKS::gc_heap::mark")])
def test_names_are_readable(lab, raw, name):
    writer = Writer()
    start_process(writer, 10, "shop", method("Shop::Run"), raw)
    writer.cpu(10, [at(1), at(0), ROOT])
    assert stacks_of(lab, writer.end()) == {f"Shop.Run;{name}": MS}


def test_a_trace_without_mappings_is_named_by_the_runtime_s_events(lab):
    """As a runtime might write it: one process, its own samples out of order, and a rundown."""
    writer = Writer(pid=10)
    sample = writer.kind("Microsoft-DotNETCore-SampleProfiler", 0, "")
    for writer.time in (2000, 1000, 3000):
        writer.event(sample, 0, struct.pack("<I", 2), [at(0)], tid=11, is_sorted=False)
    writer.event(writer.kind(RUNTIME + "Rundown", 144, ""), 0,
                 struct.pack("<3Q3I", 1, 1, CODE, 0x100, 0, 8) + wide("Shop") + wide("Run") + wide("") + bytes(2))
    assert list(stacks_of(lab, writer.end(), "wall")) == list(stacks_of(lab, writer.data)) == ["Shop.Run"]
    samples = events_of(lab, writer.data, "--stacks")[:3]
    assert [(event["elapsed_ns"], event["pid"], event["stack"]) for event in samples] == [
        (time, 10, ["Shop.Run"]) for time in (1_001_000, 2_001_000, 3_001_000)]


@pytest.mark.parametrize("other", [None, "signature", "perfmap_signature"])
def test_precompiled_code_is_named_only_from_the_same_build(lab, other):
    runtime = newest_runtime()
    path = runtime.root / "shared/Microsoft.NETCore.App" / runtime.version / "System.Linq.dll"
    content = path.read_bytes()
    facts = {key: content[content.index(mark) + 4:][:16].hex() if key != other else "12" * 16
             for key, mark in (("signature", b"RSDS"), ("perfmap_signature", b"R2RM"))}
    writer = Writer()
    start_process(writer, 10, "shop", method("Shop::Run"))
    writer.facts(10, 1, json.dumps({"type": "PE", **facts}))
    writer.mapping(10, PLUGIN, str(path), size=len(content), facts=1)
    for offset in range(0, len(content), 0x1000):
        writer.cpu(10, [PLUGIN + offset, at(0), ROOT])
    named = [stack for stack in stacks_of(lab, writer.end()) if stack.startswith("Shop.Run;System.Linq.")]
    assert len(named) > 10 if other is None else not named
    assert ("no names for precompiled code" in words_of(lab, "cpu")) == (other is not None)


def test_what_a_profile_lacks_is_said(lab):
    writer = Writer(period_ns=None)
    start_process(writer, 10, "shop", method("Shop::Run"))
    writer.sequence += 12
    writer.cpu(10, [at(0), ROOT])
    save(lab, writer.end())
    assert "12 events" in words_of(lab, "cpu") and "counts as a millisecond" in words_of(lab, "cpu")
    assert "may lack these events" in words_of(lab, "wall")
    save(lab, two_processes())
    assert "does not say so" in words_of(lab, "exceptions")


def test_a_full_table_of_names_keeps_the_total_and_names_nothing_wrongly(lab):
    writer = Writer()
    start_process(writer, 10, "shop", method("Shop::Run"))
    writer.mapping(10, PLUGIN, "/libone.so", "one", *(f"f{i}" * 200 for i in range(1000)), size=0x100000)
    writer.mapping(10, PLUGIN, "/libtwo.so", "two")
    writer.cpu(10, [at(0, PLUGIN), at(0), ROOT], 5)
    result = lab.dotprof("convert", save(lab, writer.end()), "--method-names-size", "64KiB", "-o", "full.folded")
    profile = Folded.read(lab.folder / "full.folded")
    assert (profile.total, profile.self_of("[unknown]")) == (5 * MS, 5 * MS) and "table is full" in result.stderr


def test_too_many_processes_are_refused_with_a_remedy(lab):
    writer = Writer()
    for pid in range(1, 1000):
        writer.cpu(pid, [])
    result = lab.dotprof("convert", save(lab, writer.end()), "--stack-table-size", "64KiB", check=False)
    assert result.returncode == 1 and "Raise --stack-table-size" in result.stderr


def test_diff_and_standard_input_take_it(lab):
    traces = []
    for weight in (1000, 3000):
        writer = Writer()
        start_process(writer, 10, "shop", method("Shop::Run"), method("Shop::Slower"))
        for _ in range(weight):
            writer.cpu(10, [at(1), at(0), ROOT])
        writer.time = 5_000_000
        traces.append(save(lab, writer.end(), f"{weight}.nettrace"))
    assert "Shop.Slower" in lab.dotprof("diff", *traces).stdout
    assert b"Shop.Slower" in lab.dotprof("convert", "-", input=traces[0].read_bytes(), encoding=None).stdout


def test_a_reader_that_has_had_enough_is_no_failure(lab):
    writer = Writer()
    for _ in range(5000):
        writer.cpu(10, [])
    done = subprocess.run(["bash", "-o", "pipefail", "-c", '"$0" events "$1" | head -1', DOTPROF,
                           save(lab, writer.end())], capture_output=True, text=True, check=False)
    assert (done.returncode, json.loads(done.stdout)["name"], done.stderr) == (0, "cpu", "")


@pytest.mark.parametrize("command", ["events", "convert"])
def test_cut_damaged_and_newer_files_are_told_apart(lab, command):
    data = two_processes()
    cut = lab.dotprof(command, save(lab, data[:-30]))
    assert "cut short at byte" in cut.stderr and "Shop." in cut.stdout
    damaged = lab.dotprof(command, save(lab, data[:-24] + b"\1\0\0\6\xff" + data[-24:]), check=False)
    assert damaged.returncode == 1 and f"damaged at byte {len(data) - 24}" in damaged.stderr
    newer = lab.dotprof(command, save(lab, data[:12] + b"\7" + data[13:]), check=False)
    assert newer.returncode == 1 and "format 7" in newer.stderr and "newer dotprof" in newer.stderr
