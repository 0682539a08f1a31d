"""When a type is switched off, a slice ends or dotprof exits, the application pays nothing more."""

import json
import time

import pytest

from harness import other_tool, wait_until

GC_KEYWORD, INFORMATIONAL, VERBOSE = 1, 4, 5
HEAP_STALL_MS = 12  # Reporting 12 million objects takes several times as long.


@pytest.mark.parametrize("way", ["set", "slice", "record"])
def test_the_stalls_of_heap_end_with_it(lab, runtime, way):
    app = lab.start_app(runtime, "Corner", env={"DOTNET_gcConcurrent": "1"})
    app.call("BuildHeap", 12)
    daemon = lab.start_daemon("-t", "cpu", targets=[app.pid])
    daemon.wait_for_windows(app.pid)
    if way == "set":
        daemon.run("set", "types=cpu,heap")
    else:
        through = ["--daemon", "--state-dir", daemon.state_dir] if way == "slice" else []
        recording = lab.record(app.pid, "-t", "heap", *through)
    with_heap = wait_until(lambda: (stall := app.call("StallMilliseconds")) > HEAP_STALL_MS and stall, "the stalls")
    if way == "set":
        daemon.run("set", "types=cpu")
    else:
        recording.stop()
    wait_until(lambda: app.call("StallMilliseconds") < with_heap / 3, f"stalls of {with_heap} ms to end", timeout=30)


@pytest.mark.runtimes(10, 11)
@pytest.mark.parametrize("way", ["exit", "set"])
def test_another_tool_gets_its_allocation_ticks_back(lab, runtime, way):
    app = lab.start_app(runtime, "Corner")
    app.call("AllocateSteadily", 5_000_000)
    session = other_tool.Session(app.socket(), GC_KEYWORD, VERBOSE)
    daemon = lab.start_daemon(targets=[app.pid])
    daemon.wait_for_windows(app.pid)
    if way == "exit":
        daemon.stop()
    else:
        daemon.run("set", "types=cpu")
        daemon.wait_for_windows(app.pid, 2)
    left = time.strftime("%FT%T", time.gmtime(time.time() + 1))
    app.call("Sleep", 2000)
    (lab.folder / "t.nettrace").write_bytes(session.stop())
    events = map(json.loads, lab.dotprof("events", "t.nettrace").stdout.splitlines())
    assert sum(event["name"] == "GCAllocationTick" and event["time"] >= left for event in events) > 20


@pytest.mark.runtimes(10, 11)
def test_ticks_that_another_tool_has_silenced_are_warned_of(lab, runtime):
    app = lab.start_app(runtime, "Corner", env={"DOTNET_GCgen0size": "400000"})
    app.call("AllocateSteadily", 50_000_000)
    session = other_tool.Session(app.socket(), 0x80000000000, INFORMATIONAL)
    table = lab.dotprof("record", app.pid, "-t", "alloc", "--alloc-source", "ticks", "-d", "1s").stdout
    session.stop()
    assert "Warning:" in table and "alloc_source" in table.replace("-", "_")
