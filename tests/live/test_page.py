"""The daemon's page and its routes, on the history of real processes. The browser's steps are in tests/browser."""

import json
import math
import re
import signal
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

import pytest

from harness import ROOT, App, Daemon, Lab, Runtime, wait_until
from harness.browser import Browser
from harness.compiler import build_versioned
from harness.proxy import reverse_proxy

TOKEN = "a-token-for-the-page-tests"
HOSTILE_METHOD = "</script><img src=x onerror=alert(1)>\"'&é漢😀"
HOSTILE_SERVICE = "<img src=x onerror=alert(2)> a+b&c=#%"
CANARY = "2.0.0-rc.1+0f3c1e"
EXACT = {"cpu_frequency": 999, "overhead": "100%"}  # so that a storm is counted, not estimated from bursts
THROWS = 37
SPIKE_CPU_SECONDS = 3
LEAK_ROUNDS = 9


@dataclass
class History:
    daemon: Daemon
    url: str
    calm: tuple[int, int] = (0, 0)  # in Unix milliseconds, on whole seconds
    spike: tuple[int, int] = (0, 0)
    orders: dict[str, int] = field(default_factory=dict)  # the pids of its two processes
    storm_throws: int = 0

    def get(self, path: str, token: str = TOKEN, **query: object) -> tuple[int, bytes]:
        url = f"{self.url}{path}?{urllib.parse.urlencode(query, quote_via=urllib.parse.quote)}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=90) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    def service(self, name: str) -> dict[str, Any]:
        services = json.loads(self.get("api/history/services")[1])["services"]
        return next((service for service in services if service["name"] == name), {})

    def browse(self, browser: Browser, steps: str, service: str = "shop", **given: object) -> Any:
        with reverse_proxy(self.url) as url:
            return browser.run("page", steps, url, token=TOKEN, service=service, history=self.service(service),
                               calm=self.calm, spike=self.spike, file=str(self.daemon.folder / "download.html"),
                               **self.orders, **given)


def iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).isoformat()


def serve(lab: Lab, **options: Any) -> History:
    (lab.folder / "token").write_text(TOKEN + "\n")
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--listen-token-file", lab.folder / "token", **options)
    return History(daemon, wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", daemon.log()))[0])


def start_orders(lab: Lab, runtime: Runtime) -> list[App]:
    """A canary, and a process of the version before it."""
    canary = [runtime.host, build_versioned(lab.new_folder("v"), runtime, "2.0.0.0", CANARY), "Mishaps"]
    apps = []
    for pod, command in {"orders-a": canary, "orders-b": lab.app_command(runtime, "Mishaps", name="shop")}.items():
        folder = lab.new_folder("a")
        env = {"DOTPROF_SERVICE": "orders", "KUBERNETES_SERVICE_HOST": "127.0.0.1", "POD_NAME": pod}
        apps.append(lab.own(App(command, folder, lab.environment(folder, env))))
        apps[-1].call("Pid")
    return apps


def make_spike(made: History, shop: App) -> None:
    calm_since = math.ceil(time.time()) * 1000
    made.calm = (calm_since, calm_since + 2000)
    wait_until(lambda: made.service("shop").get("last_ms", 0) > made.calm[1] + 1000, "the calm windows")
    spike_since, cpu_before = math.ceil(time.time()) * 1000, shop.cpu_seconds()
    while shop.cpu_seconds() < cpu_before + SPIKE_CPU_SECONDS:
        shop.call("Burn", 50)
    made.spike = (spike_since, math.floor(time.time()) * 1000)


def record_wall_briefly(made: History, app: App) -> None:
    made.daemon.run("set", app.pid, "types=cpu,alloc,exceptions,locks,wall")
    wait_until(lambda: "wall" in made.service("orders")["types"], "a window of wall time")
    made.daemon.run("set", app.pid, "types=cpu,alloc,exceptions,locks")


def storm_is_found(made: History) -> bool:
    findings = json.loads(made.get("api/history/findings", service="orders")[1])["findings"]
    return any(finding["kind"] == "exceptions" for finding in findings)


@pytest.fixture(scope="module")
def history(module_lab: Lab, module_runtime: Runtime) -> History:
    """`shop` is calm and then has a spike, one of the two processes of `orders` has a storm of exceptions, `leaky`
    leaks, and a fourth service has hostile names. It no longer grows."""
    shop, other, leaky = (
        module_lab.start_app(module_runtime, scenario, name="shop", env={"DOTPROF_SERVICE": service})
        for scenario, service in [("Spike", "shop"), ("Spike", HOSTILE_SERVICE), ("Mishaps", "leaky")])
    storming, steady = start_orders(module_lab, module_runtime)
    apps = [shop, other, leaky, storming, steady]
    made = serve(module_lab, targets=[app.pid for app in apps], config=EXACT)
    made.orders = {"storming": storming.pid, "steady": steady.pid}
    daemon = made.daemon
    shop.call("Steady")
    daemon.wait_until_attached(leaky.pid)
    daemon.run("set", leaky.pid, "types=cpu,alloc,heap")
    for app in apps:
        daemon.wait_until_attached(app.pid)
    daemon.wait_for_windows(shop.pid)
    storming.call("Storm")
    wait_until(lambda: "heap" in made.service("leaky").get("types", []), "the heap to be followed")
    leaky.call("FillCache", 60)
    leaky.call("KeepLeaking")
    other.call("ThrowFrom", HOSTILE_METHOD, 5)
    shop.call("ThrowFrom", "Thrower", THROWS)
    shop.call("Collect")
    make_spike(made, shop)
    record_wall_briefly(made, steady)
    wait_until(lambda: leaky.call("Rounds") >= LEAK_ROUNDS, "the leak")
    wait_until(lambda: storm_is_found(made), "the storm to be found", interval=0.5)
    storming.call("Stop")
    made.storm_throws = 10 * storming.call("Rounds")
    daemon.wait_for_windows(shop.pid, 2)

    daemon.stop()
    for app in apps:
        app.kill()
    still = serve(module_lab, state_dir=daemon.state_dir, config={"include": [f"nothing-{uuid.uuid4()}"]})
    return replace(made, daemon=still.daemon, url=still.url)


@pytest.mark.each_browser
def test_a_finding_leads_to_its_line(history: History, browser: Browser) -> None:
    source = (ROOT / "tests/apps/Mishaps.cs").read_text()
    history.browse(browser, "aFindingLeadsToItsLine", line=source[:source.index('"too few"')].count("\n") + 1)


def test_a_brief_recording_is_marked(history: History, browser: Browser) -> None:
    history.browse(browser, "aBriefRecordingIsMarked", "orders")


def test_a_spike_is_found_by_dragging_and_by_comparing(history: History, browser: Browser) -> None:
    history.browse(browser, "spikeIsFoundAndCompared", throws=THROWS)


@pytest.mark.parametrize("steps", ["keyboardPicksRanges", "linksAreFollowedOrRefused", "aBaselineHasData",
                                   "clicksAndSelectionsAreKept", "thePageFitsAPhone"])
def test_page(history: History, browser: Browser, steps: str) -> None:
    history.browse(browser, steps)


def test_a_download_is_the_same_viewer(history: History, browser: Browser) -> None:
    history.browse(browser, "downloadOpensWithoutTheDaemon")


def test_hostile_names_stay_text(history: History, browser: Browser) -> None:
    history.browse(browser, "hostileNamesStayText", HOSTILE_SERVICE, method=HOSTILE_METHOD)


def test_no_old_figure_stays_while_the_daemon_is_stopped(history: History, browser: Browser) -> None:
    try:
        history.browse(browser, "aStoppedDaemonIsSaidToBe", daemon=history.daemon.pid)
    finally:
        history.daemon.signal(signal.SIGCONT)


def test_a_memory_lane_leads_to_what_keeps_growing(history: History, browser: Browser) -> None:
    history.browse(browser, "memoryLanesLeadToWhatGrows", leaky=history.service("leaky"))


def test_one_process_is_chosen_and_compared_with_the_rest(history: History, browser: Browser) -> None:
    history.browse(browser, "processesAreToldApart", "orders", throws=history.storm_throws, canary=CANARY)


def test_the_page_follows_a_process_from_its_first_window_to_its_end(lab: Lab, runtime: Runtime,
                                                                     browser: Browser) -> None:
    shop = lab.start_app(runtime, name="shop")
    shop.signal(signal.SIGSTOP)  # until the browser has seen the empty page
    browser.run("page", "thePageFollowsAProcess", serve(lab, config={"include": [f"pid:{shop.pid}"]}).url, token=TOKEN,
                pid=shop.pid)


def test_the_table_agrees_with_the_text_report(history: History, browser: Browser) -> None:
    rows = history.browse(browser, "ownAndComparedRows")
    own = {name: self.split()[-1] for name, self, _ in rows["own"]}
    assert not [name for name in own if name.startswith("[") and name != "[framework]"]
    text = history.daemon.run("report", "shop", "--until", iso(history.calm[1])).stdout  # mostly not in its own code
    listed = re.findall(r"^ +\S+ \S+ +([\d.]+)% .*% +(Apps\.\S+)", text.partition("YOUR METHOD")[2], re.MULTILINE)
    assert len(listed) > 1, text
    for share, name in listed:
        assert own[name] in (f"{share}%", "<0.1%" if share == "0.0" else None), (name, text)

    (since, until), (base_since, base_until) = map(iso, history.calm), map(iso, history.spike)
    text = history.daemon.run("report", "shop", "--since", since, "--until", until, "--base-since", base_since,
                              "--base-until", base_until).stdout
    doubts = {name: self.endswith("?") for name, self, _ in rows["compared"]}
    listed = re.findall(r"^ +[+-]\S+ \S+/s +(\S+) .* (Apps\.\S+)$", text, re.MULTILINE)
    assert rows["compared"][0][0] == "Apps.Spike.Guilty" and ("gone", "Apps.Spike.Guilty") in listed
    assert {name: doubts[name] for _, name in listed} == {name: by.endswith("?") for by, name in listed}


def test_the_timeline_adds_up_to_what_the_process_did(history: History) -> None:
    since = history.calm[0] - 300_000
    status, body = history.get("api/history/timeline", service="shop", since=iso(since), until=iso(since + 600_000),
                               points=6000)
    assert status == 200
    series = json.loads(body)["series"]
    assert series["cpu_cores"][0] is None and series["cpu_cores"][-1] is None
    assert sum(filter(None, series["exceptions_per_second"])) / 10 == pytest.approx(THROWS, rel=0.15)
    assert sum(filter(None, series["cpu_cores"][3020:])) / 10 == pytest.approx(SPIKE_CPU_SECONDS, rel=0.4)
    assert 0 < sum(series["cpu_cores"][3000:3020]) / 10 < 0.5


@pytest.mark.parametrize("query, status, message", [
    ({"service": ""}, 400, "service must be"),
    ({"since": "soon"}, 400, "since: "),
    ({"since": "1m", "until": "5m"}, 400, "since must be earlier than until"),
    ({"base_until": "5m"}, 400, "base_until needs base_since"),
    ({"type": "disk"}, 400, "'disk' is none of"),
    ({"format": "svg"}, 400, "'svg' is none of"),
    ({"points": "10001"}, 400, "from 1 to 10000"),
    ({"service": "absent"}, 404, "no such profile"),
    ({"type": "exceptions", "format": "folded"}, 200, f"throw System.InvalidOperationException {THROWS}\n"),
])
def test_queries_are_checked(history: History, query: dict[str, str], status: int, message: str) -> None:
    answer = history.get("api/history/profile", **{"service": "shop", **query})
    assert (answer[0], message in answer[1].decode()) == (status, True), answer


def test_only_the_data_needs_the_token(history: History) -> None:
    paths = ["", "assets/page.js", "api/history/services", "api/history/timeline", "api/history/profile"]
    assert [history.get(path, token="", service="shop")[0] for path in paths] == [200, 200, 401, 401, 401]
