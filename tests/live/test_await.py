"""`await`, on programs that time their own awaits."""

import contextlib
import functools
import http.client
import re
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Folded
from harness.marked_lines import marked_line
from harness.postgres import NPGSQL, postgres

CALLERS = 4
ROUNDS = 5
KINDS = ["Split", "Both", "Value", "FromChannel", "Iterate", "Throttled", "Cancelled", "Limited", "Offloaded",
         "Forgetful", "Late"]

line = functools.partial(marked_line, "Awaits.cs")


def not_idle(profile):
    return profile.where(lambda stack: stack[0] != "[idle]")


def method(name):
    return re.compile(rf"\.{name}( \(|$)")


@pytest.fixture(scope="module")
def kinds(module_lab, module_runtime):
    app = module_lab.start_app(module_runtime, "Awaits")
    for kind in KINDS:  # so that no time goes to the JIT
        app.call("Run", kind, 1, 1)
    app.call("Forget")
    recording = module_lab.record(app.pid, "-t", "await", "--lines", "-o", "table.txt", "-o", "page.html")
    app.call("Tick")
    for kind in KINDS:
        app.call("Run", kind, CALLERS, ROUNDS)
    profile = recording.stop().profile()
    return types.SimpleNamespace(profile=profile, waited=functools.partial(app.call, "Waited"),
                                 table=(recording.folder / "table.txt").read_text(), folder=recording.folder)


def test_two_awaits_have_their_shares_and_the_depth_does_not_count(kinds):
    split = kinds.profile.under(method("Split"))
    long, short = kinds.waited("long"), kinds.waited("short")
    assert split.total_share(line("long")) == pytest.approx(long / (long + short), abs=0.05)
    assert split.total_share(line("short")) == pytest.approx(short / (long + short), abs=0.05)
    assert split.total == pytest.approx(long + short, rel=0.05)
    (stack, _), = split.stacks.most_common(1)
    assert [frame.split(" ")[0] for frame in stack[-5:]] == [
        f"Apps.Awaits.{name}" for name in ("Caller", "Split", "Middle", "Forward", "Inner")]


@pytest.mark.parametrize("name, owner", [
    ("value", "Value"), ("channel", "FromChannel"), ("item", "Iterate"), ("semaphore", "Throttled"),
    ("cancelled", "Cancelled"), ("limited", "Limited"), ("offloaded", "Offloaded"), ("forgetful", "Forgetful"),
    ("late", "Late")])
def test_a_wait_counts_once_on_its_line_under_its_callers(kinds, name, owner):
    on_line = not_idle(kinds.profile).under(line(name))
    assert on_line.total == pytest.approx(kinds.waited(name), rel=0.1)
    assert on_line.under(method("Caller")).total_of(method(owner)) == pytest.approx(on_line.total, rel=0.05)


@pytest.mark.parametrize("name", ["limited", "offloaded"])
def test_a_chain_goes_on_through_a_task_that_stands_for_another(kinds, name):
    assert kinds.profile.under(line(name)).self_share(method("Inner")) > 0.9


def test_each_branch_of_when_all_counts_under_it(kinds):
    joined = kinds.profile.under(line("all"))
    branches = kinds.waited("slow branch") + kinds.waited("quick branch") + kinds.waited("paired")
    assert joined.total == pytest.approx(branches, rel=0.1)
    assert joined.under(line("pair")).self_of(line("branch")) == pytest.approx(kinds.waited("paired"), rel=0.1)


def test_a_forgotten_task_is_not_blamed_for_its_starters_wait(kinds):
    assert kinds.profile.under(line("forgetful")).total_of(method("Inner")) == 0


def test_timer_loops_are_set_apart(kinds):
    for loop in ("Poll", "Beat"):
        assert kinds.profile.under(method(loop)).total_share("[idle]") > 0.9
    assert re.search(r"^Idle: +[\d.]+ s more", kinds.table, re.M) and "Awaits.Beat" not in kinds.table


def test_the_viewer_leaves_idle_waits_out_until_asked(kinds, browser):
    browser.run("viewer", "idleWaitsAreASwitch", (kinds.folder / "page.html").as_uri())


def test_waits_that_never_end_count_in_every_window(lab, runtime):
    app = lab.start_app(runtime, "Awaits")
    daemon = lab.start_daemon("-t", "await", targets=[app.pid], window="300ms")
    daemon.wait_for_windows(app.pid)
    app.call("Hang", CALLERS)
    daemon.wait_for_windows(app.pid, 2)
    daemon.run("record", app.pid, "--daemon", "-t", "await", "-d", "500ms", "--lines", "-o", "slice.folded")
    later = Folded.read(daemon.folder / "slice.folded")
    assert later.total == later.self_of(line("never")) == pytest.approx(CALLERS * 0.5e9, rel=0.01)
    daemon.stop()
    assert daemon.report("-t", "await", "--count").total_of("Awaits.Never") >= 3 * CALLERS


@pytest.mark.smoke
def test_convert_follows_the_chains_of_a_trace(lab, runtime):
    trace = lab.folder / "app.nettrace"
    env = lab.tracing_env(trace, keywords=0x18)
    env["DOTNET_EventPipeConfig"] += ",System.Threading.Tasks.TplEventSource:0xa:5"
    app = lab.start_app(runtime, "Awaits", env=env)
    app.call("Run", "Both", CALLERS, ROUNDS)
    waited = sum(app.call("Waited", name) for name in ("slow branch", "quick branch", "paired"))
    app.finish()
    lab.dotprof("convert", trace, "-t", "await", "-o", "await.folded")
    profile = Folded.read(lab.folder / "await.folded")
    assert profile.under("Awaits.Both").self_of("Awaits.Branch") == pytest.approx(waited, rel=0.1)
    assert profile.self_share("Awaits.Branch") > 0.9


def call(url, path, times):
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        for number in range(times):
            connection.request("GET", path.format(number))
            response = connection.getresponse()
            assert response.status == 200, response.read()
            response.read()


def load(url, path, rounds):
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(lambda _: call(url, path, rounds), range(CALLERS)))


@pytest.fixture(scope="module")
def service(module_lab, module_runtime):
    backend = module_lab.start_app(module_runtime, "Gateway", web=True)
    app = module_lab.start_app(module_runtime, "Gateway", web=True)
    return app, app.call("Serve", backend.call("ServeBackend"))


def check_route(lab, runtime, app, url, route, awaits, library):
    path = route.replace("{id}", "{}")
    load(url, path, 2)
    for name in awaits:
        app.call("Waited", name)
    daemon = lab.start_daemon("-t", "await", "--overhead", "100%", targets=[app.pid], window="500ms")
    daemon.wait_for_windows(app.pid)
    with contextlib.ExitStack() as idle:
        for _ in range(20):
            connection = idle.enter_context(contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))))
            connection.request("GET", "/health")
            connection.getresponse().read()
        load(url, path, 15)
        daemon.stop()
    profile = daemon.report("-t", "await", "--lines")
    waited = {name: app.call("Waited", name) for name in awaits}
    routed = profile.under(f"[GET {route}]")
    assert routed.total == pytest.approx(sum(waited.values()), rel=0.1)
    for name, nanoseconds in waited.items():
        on_line = routed.under(marked_line("Gateway.cs", name))
        assert on_line.total / routed.total == pytest.approx(nanoseconds / sum(waited.values()), abs=0.05)
        if library.startswith("System.") and runtime.major >= 11:  # compiled with runtime async
            assert on_line.self_share(marked_line("Gateway.cs", name)) > 0.9
        else:
            assert on_line.total_share(re.compile("^" + library)) > 0.9
    assert routed.total > 0.9 * not_idle(profile).total
    if runtime.major < 11:  # where Kestrel's open connections send events
        assert profile.total_of("[idle]") > routed.total
    assert profile.under(re.compile("Janitor")).total_share("[idle]") > 0.9


def test_a_service_that_calls_another(lab, module_runtime, service):
    check_route(lab, module_runtime, *service, "/quotes/{id}", ["price", "stock"], "System.Net.Http.HttpConnection")


def test_record_has_the_routes_from_its_start(lab, service):
    app, url = service
    load(url, "/quotes/{}", 2)
    for name in ("price", "stock"):
        app.call("Waited", name)
    recording = lab.record(app.pid, "-t", "await")
    load(url, "/quotes/{}", 3)
    waited = app.call("Waited", "price") + app.call("Waited", "stock")
    assert recording.stop().profile().total_of("[GET /quotes/{id}]") == pytest.approx(waited, rel=0.1)


def test_a_service_that_queries_postgresql(lab, module_runtime, service):
    app, url = service
    with postgres(lab) as connection_string:
        app.call("UseNpgsql", NPGSQL, connection_string)
        check_route(lab, module_runtime, app, url, "/orders/{id}", ["order", "items"], "Npgsql.")
