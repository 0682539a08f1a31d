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
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Any

import pytest

from harness import Daemon, Lab, Runtime, wait_until
from harness.browser import browse

TOKEN = "a-token-for-the-page-tests"
HOSTILE_METHOD = "</script><img src=x onerror=alert(1)>\"'&é漢😀"
HOSTILE_SERVICE = "<img src=x onerror=alert(2)> a+b&c=#%"
THROWS = 37
SPIKE_CPU_SECONDS = 3


@dataclass
class History:
    daemon: Daemon
    url: str
    calm: tuple[int, int] = (0, 0)  # in Unix milliseconds, on whole seconds
    spike: tuple[int, int] = (0, 0)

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

    def browse(self, steps: str, service: str = "shop", **given: object) -> None:
        browse("page", steps, self.url, token=TOKEN, service=service, history=self.service(service), calm=self.calm,
               spike=self.spike, **given)


def iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).isoformat()


def serve(lab: Lab, **options: Any) -> History:
    (lab.folder / "token").write_text(TOKEN + "\n")
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--listen-token-file", lab.folder / "token", **options)
    return History(daemon, wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", daemon.log()))[0])


@pytest.fixture(scope="module")
def history(module_lab: Lab, module_runtime: Runtime) -> History:
    """A calm time and then a spike in `shop`, and a second service with hostile names. It no longer grows."""
    shop = module_lab.start_app(module_runtime, "Spike", name="shop")
    other = module_lab.start_app(module_runtime, "Spike", name="shop", env={"DOTPROF_SERVICE": HOSTILE_SERVICE})
    made = serve(module_lab, targets=[shop.pid, other.pid], config={"cpu_frequency": 999})
    daemon = made.daemon
    shop.call("Steady")
    daemon.wait_for_windows(shop.pid)
    daemon.wait_for_windows(other.pid)
    other.call("ThrowFrom", HOSTILE_METHOD, 5)
    shop.call("ThrowFrom", "Thrower", THROWS)

    calm_since = math.ceil(time.time()) * 1000
    made.calm = (calm_since, calm_since + 2000)
    wait_until(lambda: made.service("shop").get("last_ms", 0) > made.calm[1] + 1000, "the calm windows")
    spike_since, cpu_before = math.ceil(time.time()) * 1000, shop.cpu_seconds()
    while shop.cpu_seconds() < cpu_before + SPIKE_CPU_SECONDS:
        shop.call("Burn", 50)
    made.spike = (spike_since, math.floor(time.time()) * 1000)
    daemon.wait_for_windows(shop.pid, 2)

    shop.call("Stop")
    daemon.stop()
    still = serve(module_lab, state_dir=daemon.state_dir, config={"include": [f"nothing-{uuid.uuid4()}"]})
    return replace(made, daemon=still.daemon, url=still.url)


def test_a_spike_is_found_by_dragging_and_by_comparing(history: History) -> None:
    history.browse("spikeIsFoundAndCompared", throws=THROWS)


def test_a_download_is_the_same_viewer(history: History) -> None:
    history.browse("downloadOpensWithoutTheDaemon", file=str(history.daemon.folder / "download.html"))


def test_hostile_names_stay_text(history: History) -> None:
    history.browse("hostileNamesStayText", HOSTILE_SERVICE, method=HOSTILE_METHOD)


def test_the_keyboard_picks_ranges(history: History) -> None:
    history.browse("keyboardPicksRanges")


def test_an_empty_page_fills_by_itself(lab: Lab, runtime: Runtime) -> None:
    shop = lab.start_app(runtime, name="shop")
    shop.signal(signal.SIGSTOP)  # until the browser has seen the empty page
    browse("page", "emptyPageFillsByItself", serve(lab, config={"include": [f"pid:{shop.pid}"]}).url, token=TOKEN,
           pid=shop.pid)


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
