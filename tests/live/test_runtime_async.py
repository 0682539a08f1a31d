""".NET 11 on code that is compiled with runtime async: what is seen is right, and what is not seen is said."""

import contextlib
import dataclasses
import functools
import http.client
import json
import re
import shutil

import pytest

from harness import Folded, wait_until
from harness.app import App
from harness.compiler import build_app
from harness.cpu_recording import KERNEL, record_work
from harness.marked_lines import marked_line
from harness.publishing import precompile
from harness.web import fetch_ok

pytestmark = pytest.mark.runtimes(11)
MB = 1_000_000

line = functools.partial(marked_line, "AsyncWork.cs")


@pytest.fixture
def switched_on(runtime):
    return dataclasses.replace(runtime, runtime_async=True)


def start_precompiled(lab, runtime, scenario):
    folder = shutil.copytree(build_app(runtime).parent, lab.new_folder() / "app")
    precompile(lab, runtime, folder / "Scenarios.dll")
    env = lab.environment(folder, {"DOTNET_TieredCompilation": "0"})
    app = lab.own(App([runtime.host, folder / "app.dll", scenario], folder, env))
    app.call("Pid")
    return app


@pytest.mark.large
@pytest.mark.parametrize("is_precompiled", [False, True], ids=["jitted", "precompiled"])
def test_work_has_its_line_and_a_resumed_method_a_stack_of_its_own(lab, switched_on, is_precompiled):
    app = (start_precompiled(lab, switched_on, "AsyncWork") if is_precompiled
           else lab.start_app(switched_on, "AsyncWork"))
    burning = record_work(lab, app, ["Work"], *KERNEL, "--lines", seconds=2)[0].under(re.compile(r"\.Burn\b"))
    for name in ("after", "last"):
        resumed = burning.where(lambda stack: len(stack) == 3 and stack[0] == "[resumed]").under(line(name))
        assert resumed.total / burning.total == pytest.approx(1 / 3, abs=0.05), burning
    first = burning.under(line("before")).under(line("awaits")).under(re.compile(r"\.Round\b"))
    assert first.total / burning.total == pytest.approx(1 / 3, abs=0.05), burning
    # The wrapper that makes Inner's task has no line of its own, so it has them all.
    spans = {found for frame in first.frames() for found in re.findall(r"Inner \(AsyncWork.cs:(\d+)", frame)}
    assert len(spans) == 1, first


@pytest.mark.large
def test_a_resumed_allocation_is_not_its_resumers(lab, switched_on):
    app = lab.start_app(switched_on, "Blame")
    recording = lab.record(app.pid, "-t", "alloc")
    app.call("Resume", 200)
    arrays = recording.stop().profile().under("new System.Byte[]")
    assert arrays.stacks["[resumed]", "Apps.Blame.AllocateAfter", "new System.Byte[]"] == pytest.approx(200 * MB, 0.05)


@pytest.mark.large
def test_an_exception_counts_once(lab, switched_on):
    """One that was put into a task is first thrown by the runtime, with the awaiting method not on the stack."""
    app = lab.start_app(switched_on, "Blame")
    recording = lab.record(app.pid, "-t", "exceptions")
    app.call("Cross", 100, 6)
    app.call("CrossUnthrown", 50, 6)
    profile = recording.stop().profile()
    assert profile.stacks["[resumed]", "Apps.Blame.ThrowAfter", "throw System.TimeoutException"] == 100
    assert profile.under("[resumed]").total_of("throw System.IO.EndOfStreamException") == 50
    assert (profile.total, profile.total_of("Blame.CrossUnthrown")) == (150, 0)


@pytest.mark.large
def test_await_says_what_it_cannot_see(lab, switched_on):
    app = lab.start_app(switched_on, "Awaits")
    recording = lab.record(app.pid, "-t", "await", "-o", "table.txt")
    app.call("Run", "Split", 2, 2)
    assert recording.stop().profile().total == 0
    assert re.search(r"runtime\s+async\s+are\s+not\s+seen", (recording.folder / "table.txt").read_text())


@pytest.mark.large
def test_a_snapshot_counts_pending_chains_and_says_why_they_have_no_names(lab, switched_on):
    app = lab.start_app(switched_on, "Holders")
    app.call("Finish", 40)
    assert "No async call is pending" in lab.dotprof("snapshot", app.pid, "--awaits").stdout
    app.call("Hang", 500, 20)
    lab.dotprof("snapshot", app.pid, "--awaits", "-o", "pending.folded", "-o", "table.txt")
    chains = Folded.read(lab.folder / "pending.folded")
    assert chains.total == 500 + 20 * 3 and chains.frames() == {"[runtime async]"}
    table = (lab.folder / "table.txt").read_text()
    assert re.search(r"does\s+not\s+name\s+them", table) and "WITHOUT YOUR CODE" not in table


def begin_post(app, url, milliseconds):
    """Its body comes only once the server waits for it."""
    body = json.dumps({"milliseconds": milliseconds}).encode()
    entered = app.call("Entered")
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.putrequest("POST", "/orders")
    connection.putheader("Content-Type", "application/json")
    connection.putheader("Content-Length", len(body))
    connection.endheaders()
    wait_until(lambda: app.call("Entered") > entered, "the server to wait for the body", interval=0.002)
    connection.send(body)
    return contextlib.closing(connection)


def post_with_a_late_body(app, url, milliseconds):
    with begin_post(app, url, milliseconds) as connection:
        assert connection.getresponse().status == 200
    wait_until(lambda: app.call("Entered") == 0, "the request to end")


def test_a_request_counts_once_though_the_server_sends_no_events(lab, runtime):
    """Here only the framework has runtime async."""
    app = lab.start_app(runtime, "Middleware", web=True)
    url = app.call("Serve")
    post_with_a_late_body(app, url, 1)
    fetch_ok(f"{url}/news")
    app.call("Waited")
    recording = lab.record(app.pid, "-t", "await", "--lines")
    for _ in range(3):
        post_with_a_late_body(app, url, 500)
    ordering = app.call("Waited")
    fetch_ok(f"{url}/news")
    listening = app.call("Waited")
    profile = recording.stop().profile()
    orders = profile.under("[POST /orders]")
    assert orders.total <= 1.05 * ordering, profile
    assert orders.under(marked_line("Middleware.cs", "middleware")).self_of(
        marked_line("Middleware.cs", "handler")) >= 3 * 0.49e9, profile
    assert profile.under("[GET /news]").total_of(marked_line("Middleware.cs", "channel")) == pytest.approx(
        listening, rel=0.1), profile


@pytest.mark.parametrize("types", ["await", "none"])
def test_a_request_that_begins_while_the_daemon_gets_its_first_names_counts_once(lab, runtime, types):
    """The handlers never end, so a middleware that was not tied to its own goes on waiting by itself."""
    app = lab.start_app(runtime, "Middleware", web=True)
    url = app.call("Serve")
    post_with_a_late_body(app, url, 1)
    daemon = lab.start_daemon("-t", types, "--overhead", "100%", targets=[app.pid], window="300ms")
    if types == "none":
        daemon.wait_for(app.pid, lambda row: row["state"] == "idle", "the attach")
        daemon.run("set", app.pid, "types=await")
    with contextlib.ExitStack() as requests:
        for _ in range(60):
            requests.enter_context(begin_post(app, url, 3_600_000))
            daemon.status()  # this spreads them over the attach
        daemon.wait_for_windows(app.pid, 2)
        requests.enter_context(begin_post(app, url, 3_600_000))
        daemon.wait_for_windows(app.pid, 2)
        daemon.run("record", app.pid, "--daemon", "-t", "await", "-d", "200ms", "--lines", "-o", "slice.folded")
    profile = Folded.read(daemon.folder / "slice.folded")
    assert profile.self_of(marked_line("Middleware.cs", "handler")) >= 0.19e9, profile
    assert profile.self_of(marked_line("Middleware.cs", "middleware")) == 0, profile
    assert max(sum(".Middleware.Time " in frame for frame in stack) for stack in profile.stacks) == 1, profile
