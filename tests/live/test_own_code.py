"""Who is named and blamed: generated methods, resumed ones, rethrowers, middleware, inlined callees and own_code."""

import json
import re
import time

import pytest

from harness import Folded, wait_until
from harness.programs import build_program
from harness.web import fetch_ok, listening_url

MB = 1_000_000


def your_methods(table: str) -> dict[str, float]:
    """The OWN% of each row."""
    rows = re.findall(r"^.{11} +([\d.]+)%.{19}  (\S+)", table.partition("YOUR METHOD")[2], re.M)
    return {name: float(percent) for percent, name in rows}


@pytest.fixture(scope="module")
def basic(module_lab, module_runtime):
    """A Visual Basic program, and a trace of the allocations of the compiler that made it."""
    trace = module_lab.folder / "vbc.nettrace"
    return build_program(module_lab, module_runtime, "Till.vb", env=module_lab.tracing_env(trace, 0x19)), trace


def test_visual_basic_methods_read_as_in_the_source(lab, module_runtime, basic):
    lab.dotprof("record", "-t", "exceptions", "-o", "till.folded", "--", module_runtime.host, basic[0])
    profile = Folded.read(lab.folder / "till.folded")
    throwers = {stack[-1].removeprefix("throw System."): stack[-2] for stack in profile.stacks}
    assert throwers["TimeoutException"] == "Till.CheckoutAsync"
    lambdas = {throwers[f"{kind}Exception"] for kind in ("Format", "Overflow", "Rank")}
    assert len(lambdas) == 3 and all(re.fullmatch(r"Till\.method#\d\.lambda#0", name) for name in lambdas), lambdas
    assert [name for name in profile.frames() if "$" in name] == []


def test_own_code_makes_microsofts_compiler_yours(lab, basic):
    def table(*flags):
        return lab.dotprof("convert", basic[1], "-t", "alloc", *flags).stdout

    assert "Name your namespaces or assemblies with --own-code" in table()
    yours = your_methods(table("--own-code", " microsoft.codeanalysis.* "))
    assert len(yours) == 10 and all(name.startswith(("Microsoft.C", "Roslyn.")) for name in yours), yours
    assert "matches --own-code" in table("--own-code", "Microsoft.Code")
    refused = lab.dotprof("convert", basic[1], "--own-code", "*.Shop", check=False)
    assert refused.returncode == 2 and "is no namespace or assembly" in refused.stderr


def test_own_code_reaches_the_page_and_reports(lab, runtime):
    app = lab.start_app(runtime, "Throws")
    own = ("--own-code", "Apps.Throws.Swallow")
    daemon = lab.start_daemon("-t", "exceptions", "--listen", "127.0.0.1:0", *own, targets=[app.pid], window="100ms")
    daemon.wait_until_attached(app.pid)
    app.call("Invalid", 10)
    url = f"{listening_url(daemon)}/api/history/profile?service=app&type=exceptions&format=viewer"
    frames = wait_until(lambda: json.loads(fetch_ok(url))["frames"][1:], "a window with the throws")
    assert [name for name, _, is_own in frames if is_own] == ["Apps.Throws.Swallow"]
    assert your_methods(daemon.run("report", "-t", "exceptions", *own).stdout) == {"Apps.Throws.Swallow": 100}


@pytest.mark.smoke
def test_a_resumed_method_has_a_stack_of_its_own(lab, runtime):
    app = lab.start_app(runtime, "Blame")
    recording = lab.record(app.pid, "-t", "alloc")
    app.call("Resume", 200)
    arrays = recording.stop().profile().under("new System.Byte[]")
    assert arrays.stacks["[resumed]", "Apps.Blame.AllocateAfter", "new System.Byte[]"] == pytest.approx(200 * MB, 0.05)
    assert arrays.total_of("Blame.Complete") == 0


def test_an_exception_counts_once_however_many_awaits_it_crosses(lab, runtime):
    app = lab.start_app(runtime, "Blame")
    recording = lab.record(app.pid, "-t", "exceptions", "-o", "table.txt")
    app.call("Cross", 100, 6)
    app.call("Cross", 1, 40)
    app.call("CrossUnthrown", 50, 6)
    assert recording.stop().profile().stacks == {
        ("[resumed]", "Apps.Blame.ThrowAfter", "throw System.TimeoutException"): 101,
        ("[resumed]", "Apps.Blame.Receive", "throw System.IO.EndOfStreamException"): 50}
    table = (recording.folder / "table.txt").read_text()
    assert f"{100 * 6 + 40 + 50 * 5} rethrows are not in the total" in table and "truncated" not in table


def test_rethrows_stay_apart_in_bursts(lab, runtime):
    app = lab.start_app(runtime, "Blame")
    daemon = lab.start_daemon("-t", "exceptions", "--burst-interval", "300ms", "--overhead", "10%", targets=[app.pid],
                              window="500ms")
    daemon.wait_until_attached(app.pid)
    app.call("CrossForever", 6)
    daemon.wait_for(app.pid, lambda row: row["observed"]["exceptions"] < 1, "bursts")
    since = time.time()
    daemon.wait_for_windows(app.pid, 6)
    daemon.stop()
    table = daemon.run("report", "-t", "exceptions", "--since", f"@{since:.3f}").stdout
    throws, rethrows = (int(re.search(rf"([\d,]+) {what}", table)[1].replace(",", ""))
                        for what in ("throws", "rethrows"))
    assert "estimates" in table and rethrows / throws == pytest.approx(6, rel=0.1), table


def test_a_middleware_answers_only_for_its_own_work(lab, runtime, browser):
    app = lab.start_app(runtime, "Blame", web=True)
    recording = lab.record(app.pid, "-t", "alloc", "--focus", "Int64[]|Int16[]", "-o", "table.txt", "-o", "page.html")
    app.call("Serve", 300)
    handlers = recording.stop().profile().under("Audit.InvokeAsync").under("new System.Int64[]")
    assert handlers.where(lambda stack: stack[-2].startswith("lambda_method")).total > 550 * MB, handlers
    yours = your_methods((recording.folder / "table.txt").read_text())
    assert yours["Apps.Audit.InvokeAsync"] == pytest.approx(20, abs=2)
    assert [yours[name] for name in yours if name.startswith("lambda_method")] == pytest.approx([40, 40], abs=2)
    browser.run("lines", "middlewareIsNotBlamed", (recording.folder / "page.html").as_uri() + "#mine=1")


def test_a_method_that_was_inlined_is_no_improvement(lab, runtime):
    app = lab.start_app(runtime, "Blame")
    daemon = lab.start_daemon("-t", "alloc", "--overhead", "100%", targets=[app.pid], window="100ms")

    def ship():
        daemon.wait_for_windows(app.pid, 2)
        since = time.time() - 0.1
        app.call("Ship", 25)
        daemon.wait_for_windows(app.pid, 2)
        return f"@{since:.3f}", f"@{time.time():.3f}"

    cold = ship()
    app.call("WarmUp")
    warm = ship()
    daemon.stop()
    for (since, until), maker in ((cold, "Blame.Pack"), (warm, "Blame.Order")):
        profile = daemon.report("-t", "alloc", "--since", since, "--until", until)
        assert profile.where(lambda stack: stack[-2:] == (f"Apps.{maker}", "new System.Byte[]")).total > 20 * MB
    table = daemon.run("report", "-t", "alloc", "--focus", "Blame.Ship", "--since", warm[0], "--until", warm[1],
                       "--base-since", cold[0], "--base-until", cold[1]).stdout
    assert "counted with the caller in both: Apps.Blame.Pack." in table
    assert not re.search(r" (gone|new)\?? .*Apps\.Blame", table), table
