"""Every frame has its name, and no other's."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import HARNESS, ROOT, Folded, other_tool, wait_until
from harness.cpu_recording import KERNEL, NAMELESS_MANAGED, RUNTIME, record_work, wait_for_cpu
from harness.real_programs import needs_powershell, start_powershell

SOURCES = pytest.mark.parametrize("source", [KERNEL, RUNTIME], ids=["kernel", "runtime"])


def assert_named(profile: Folded) -> None:
    assert profile.total_share("[unknown]") < 0.01
    assert profile.total_share(NAMELESS_MANAGED) < 0.08


def test_generated_methods_read_like_csharp(lab, runtime):
    app = lab.start_app(runtime, "CpuNames")
    profile, _ = record_work(lab, app, ["Generated"], *KERNEL, seconds=0.7)
    callers = {stack[-2] for stack in profile.stacks if stack[-1] == "Apps.CpuNames.Work"}
    assert callers >= {f"Apps.CpuNames.{name}" for name in (
        "CheckoutAsync", "Items", "Box<Double>.Fill", "WithLambda.lambda#0", "WithLocalFunction.Helper")}


def test_a_web_application_under_load_is_named(lab, runtime):
    app = lab.start_app(runtime, "CpuNames", web=True)
    profile, _ = record_work(lab, app, ["Web"], *KERNEL, seconds=3)
    assert profile.total_of(re.compile(r"Kestrel\.Core\..*\.ProcessRequests$")) > 0
    assert profile.total_share("[truncated]") < 0.01
    assert_named(profile)


@SOURCES
def test_framework_code_first_run_after_attaching_is_named(lab, runtime, source):
    app = lab.start_app(runtime, "CpuNames")
    profile, _ = record_work(lab, app, ["Framework"], *source, seconds=2)
    assert profile.total_of("System.Xml.Linq.XDocument.Parse") > 0
    assert_named(profile)


def test_the_daemon_repeats_the_rundown_for_precompiled_code_whose_file_is_out_of_sight(lab, runtime):
    app = lab.start_app(runtime, "CpuNames", env={"DOTNET_TC_CallCounting": "0"})  # It stays precompiled.
    daemon = lab.start_daemon("-t", "wall", "--overhead", "100%", "--socket-dir", app.folder, window="300ms",
                              wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"])
    sessions = daemon.wait_for_windows(app.pid)["sessions_started"]
    app.call("Sorting")
    wait_until(lambda: "SortedSet<T>.AddIfNotPresent" in daemon.run("report", "-t", "wall", check=False).stdout,
               "the name", interval=0.3)
    assert daemon.row(app.pid)["sessions_started"] > sessions


def test_files_name_precompiled_code_as_the_runtime_does(lab, runtime):
    app = lab.start_app(runtime, "CpuNames", web=True, env={"DOTNET_TieredCompilation": "0"})
    for work in ("Web", "Framework", "Sorting"):
        app.call(work)
    wait_for_cpu(app, 2)
    (lab.folder / "t.nettrace").write_bytes(other_tool.Session(app.socket(), 0, 1, rundown=True).stop())
    events = map(json.loads, lab.dotprof("events", "t.nettrace").stdout.splitlines())
    methods = [event["fields"] for event in events if event["name"] == "MethodDCEndVerbose"]
    namer = lab.folder / "namer"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-I", ROOT, "-o", namer, HARNESS / "name_precompiled.c",
                    ROOT / "build/libdotprof.a", "-lxxhash", "-lz"], check=True)
    names = []
    for start, end, offset, path in re.findall(r"^(\w+)-(\w+) r-x. (\w+) \S+ \d+ +(/.*\.dll)$",
                                               Path(f"/proc/{app.pid}/maps").read_text(), re.M):
        lines = [f"{last - int(start, 16) + int(offset, 16)}\t{method['MethodNamespace']}\t{method['MethodName']}\n"
                 for method in methods  # Its last byte lies in its last exception handler.
                 if int(start, 16) <= (last := int(method["MethodStartAddress"], 16) + method["MethodSize"] - 1)
                 < int(end, 16)]
        done = subprocess.run([namer, path], input="".join(lines), capture_output=True, text=True, check=bool(lines))
        names += [line.split("\t") for line in done.stdout.splitlines()]
    assert [(ours, theirs) for ours, theirs in names if ours and ours != theirs] == []
    generic = [ours for ours, theirs in names if "<" in theirs]
    assert len(generic) > 500 and generic.count("") < 0.1 * len(generic)


def test_precompiled_code_is_named_from_its_file_without_a_rundown(lab, runtime):
    app = lab.start_app(runtime, "CpuNames", env={"DOTNET_TC_CallCounting": "0"})
    daemon = lab.start_daemon("-t", "cpu", *KERNEL, targets=[app.pid], window="300ms")
    daemon.wait_for_windows(app.pid)
    app.socket().unlink()  # No further session can be opened.
    app.call("Framework")
    wait_for_cpu(app, 0.5)
    daemon.wait_for_windows(app.pid, 2)
    parsing = daemon.report("-t", "cpu").under("System.Xml.Linq.XDocument.Parse")
    assert parsing.total_share(re.compile(r"^System\.Xml\.XmlTextReaderImpl\.Parse")) > 0.1


def test_stubs_are_named_under_their_caller(lab, runtime):
    app = lab.start_app(runtime, "CpuNames")
    profile, _ = record_work(lab, app, ["Stubs"], *KERNEL, seconds=0.7)
    assert profile.under("[virtual call]").total_share("CpuNames.StoreAndCall") > 0.5
    assert profile.total_of("[write barrier]") > 0
    assert profile.total_share("[stub]") < 0.02


@pytest.mark.parametrize("assemblies", [False, True], ids=["dynamic-methods", "collectible-assemblies"])
def test_reused_addresses_never_lend_their_name(lab, runtime, assemblies):
    app = lab.start_app(runtime, "CpuNames")
    profile, _ = record_work(lab, app, ["Churn", assemblies], *KERNEL)
    red, blue = (re.compile(rf"^(Plugin\.)?{colour}\d+$") for colour in ("Red", "Blue"))
    assert profile.under("CpuNames.CallRed").total_of(red) > 0.1 * profile.total
    assert profile.under("CpuNames.CallRed").total_of(blue) == 0
    assert profile.under("CpuNames.CallBlue").total_of(red) == 0
    assert_named(profile)


@needs_powershell
def test_powershell_is_named(lab):
    shell = start_powershell(lab)
    recording = lab.record(shell.pid, *KERNEL)
    shell.popen.stdin.write(b"\n")
    wait_for_cpu(shell, 3)
    profile = recording.stop().profile()
    assert profile.total_of(re.compile(r"^System\.Management\.Automation\.")) > 0.2 * profile.total
    assert_named(profile)
