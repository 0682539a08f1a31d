"""Requests by route and outbound calls by host, with the daemon's defaults."""

import re
import socket
from typing import Iterator, NamedTuple

import pytest

from harness import Daemon, Folded, Lab, Runtime, wait_until
from harness.endpoints import Rows, Service, request_rows, wait_for_rows, wait_until_heard

SESSIONS = ("main", "details", "requests")
SECRETS = ("hunter2", "alice", "sku-oak", "walnut", "scanner-probe", "ticket-kiwi")
BATCH = 100  # requests in a window; from about twice that, .NET 8's go into bursts, and counts become estimates


class Served(NamedTuple):
    service: Service
    daemon: Daemon
    rows: Rows
    backend: str
    dead_end: str


@pytest.fixture(scope="module")
def served(module_lab: Lab, module_runtime: Runtime) -> Iterator[Served]:
    service, backend = Service(module_lab, module_runtime), Service(module_lab, module_runtime)
    service.get_all(["/fast/warm", "/slow/0", "/throw/warm"])
    backend.get_all(["/slow/0", "/ping"])
    daemon = module_lab.start_daemon(targets=[service.pid])
    wait_until_heard(daemon, service)
    service.app.call("Measure")
    for sent in range(BATCH, 400 + 1, BATCH):
        service.get_all(f"/fast/alice{'x' * (i % 50)}?token=hunter2" for i in range(BATCH))
        wait_for_rows(daemon, lambda rows: rows.get("GET /fast/{user}", {}).get("count", 0) >= sent)
    hung = [service.send(f"/hang/ticket-kiwi{i}") for i in range(3)]
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        there, nowhere = f"127.0.0.1:{backend.port}", f"127.0.0.1:{refusing.getsockname()[1]}"
        hung.append(service.send(f"/call?url=http://localhost:{backend.port}/hang/ticket-kiwi"))
        service.get_all((f"/slow/{i}" for i in range(40)), at_once=8)
        service.get_all([*["/status/200"] * 5, *["/status/404"] * 3, *["/status/503"] * 7, *["/throw/walnut"] * 4,
                         "/API/stock/sku-oak/", "/api/Stock/a%20sku-oak", *(f"/scanner-probe/{i}" for i in range(6))])
        service.get("/fast/alice", "DELETE")
        service.get_all([*[f"/call?url=http://{there}/slow/7?token=hunter2"] * 12,
                         *[f"/call?url=http://{there}/status/500"] * 2, *[f"/call?url=http://{nowhere}/"] * 3,
                         *[f"/signed-call?url=http://{there}/slow/7"] * 4], at_once=4)
    yield Served(service, daemon, wait_until_heard(daemon, service), there, nowhere)
    for connection in hung:
        connection.close()


def test_counts_and_errors_are_exact_by_template(served: Served) -> None:
    seen = {name.lower(): (row["count"], row["errors"]) for name, row in served.rows.items()
            if row["direction"] == "in" and row["count"] > 0 and "/files/" not in name}
    assert seen == {"get /fast/{user}": (400, 0), "get /slow/{id}": (40, 0), "get /status/{code}": (15, 7),
                    "get /throw/{what}": (4, 4), "get /api/stock/{sku}": (2, 0), "[no route]": (7, 0),
                    "get /call": (17, 3), "get /signed-call": (4, 0)}


@pytest.mark.parametrize("name, route", [("GET /fast/{user}", "/fast/{user}"), ("GET /slow/{id}", "/slow/{id:int}")])
def test_the_median_is_within_a_tenth_of_what_asp_net_core_measures(served: Served, name: str, route: str) -> None:
    assert served.rows[name]["p50_ms"] == pytest.approx(served.service.app.call("MeasuredMs", route, 0.5), rel=0.1)


def test_so_is_the_99th_percentile(served: Served) -> None:
    measured = served.service.app.call("MeasuredMs", "/slow/{id:int}", 0.99)
    assert served.rows["GET /slow/{id}"]["p99_ms"] == pytest.approx(measured, rel=0.1)


def test_outbound_calls_go_by_host(served: Served) -> None:
    called, refused = served.rows[served.backend], served.rows[served.dead_end]
    assert (called["direction"], called["count"], called["errors"]) == ("out", 12 + 2 + 2 * 4, 2)
    assert 0.9 * 150 < called["p50_ms"] < 1.1 * served.service.app.call("MeasuredMs", "/call", 0.99)
    assert (refused["count"], refused["errors"]) == (3, 3)


def test_those_in_flight_for_long_are_listed(served: Served) -> None:
    stuck = {("in", "GET /hang/{ticket}"): 3, ("in", "GET /call"): 1,
             ("out", served.backend.replace("127.0.0.1", "localhost")): 1}
    served.daemon.wait_for(served.service.pid, lambda row: stuck == {
        (item["direction"], item["name"]): item["count"] for item in row["long_requests"]})
    wait_for_rows(served.daemon, lambda rows: rows.get("GET /hang/{ticket}", {}).get("oldest_seconds", 0) >= 5)
    served.service.app.call("Release")
    rows = wait_for_rows(served.daemon, lambda rows: rows["GET /hang/{ticket}"]["count"] == 3)
    assert rows["GET /hang/{ticket}"]["p50_ms"] > 0.9 * 5000


def test_no_query_header_id_or_message_is_stored(served: Served) -> None:
    stored = b"".join(path.read_bytes() for path in served.daemon.state_dir.iterdir() if path.is_file())
    assert b"GET /fast/{user}" in stored
    thrown = served.daemon.run("report", "-t", "exceptions").stdout
    assert "InvalidOperationException" in thrown and "GET /" not in thrown
    assert [secret for secret in SECRETS if secret.encode() in stored or secret in thrown] == []


def test_exceptions_get_their_message_and_route_on_request(served: Served) -> None:
    service, daemon = served.service, served.daemon
    daemon.run("set", service.pid, "exception_details=true")
    daemon.wait_for_windows(service.pid, 2)
    service.get_all(["/throw/oak"] * 5 + [f"/throw/{i}" for i in range(100)])
    wait_until_heard(daemon, service)
    thrown = daemon.report("-t", "exceptions")
    assert thrown.total_of(re.compile("GET /throw/{what}")) == 105
    assert thrown.total_of(re.compile("InvalidOperationException: No stock of")) == 105
    assert thrown.total_of(re.compile("No stock of oak")) == 5 and thrown.total_of(re.compile("No stock of {n}")) > 0


def test_a_guessed_route_stores_no_word_that_may_be_an_id(served: Served) -> None:
    service, daemon = served.service, served.daemon
    daemon.run("set", service.pid, "request_details=false")
    wait_for_rows(daemon, lambda rows: service.get("/people/alice/7") and "GET /people/*" in rows)
    daemon.run("set", service.pid, "request_details=true")
    assert [name for name in request_rows(daemon) if "alice" in name] == []
    wait_for_rows(daemon, lambda rows: service.get("/nowhere") and rows["[no route]"]["count"] > 7)


def test_requests_can_be_switched_off(served: Served) -> None:
    service, daemon = served.service, served.daemon
    daemon.run("set", service.pid, "overhead=100%", "vitals=false")  # Else other sessions come and go.
    daemon.wait_for(service.pid, lambda row: row["sessions_open"] == service.app.session_threads() == len(SESSIONS))
    daemon.run("set", service.pid, "requests=false")
    daemon.wait_for(service.pid, lambda row: row["sessions_open"] == service.app.session_threads() == len(SESSIONS) - 2)
    service.get("/ping")
    daemon.wait_for_windows(service.pid, 2)
    assert "GET /ping" not in request_rows(daemon)


def test_bursts_wait_for_slow_requests_and_give_routes_to_other_bursts(lab: Lab, runtime: Runtime) -> None:
    """The budget allows bursts of less than 0.2 s, and the slow route takes 1.5 s."""
    service = Service(lab, runtime)
    service.app.call("Ping", service.port, 2, 1000, "/throw/oak")
    service.app.call("Wait", service.port, 1500, 5)
    daemon = lab.start_daemon("-t", "exceptions", "--exception-details", "--burst-interval", "1s", "--overhead", "0.6%",
                              targets=[service.pid])
    row = daemon.wait_for(service.pid, lambda row: "requests are observed in bursts" in " ".join(row["notes"])
                          and row["observed"]["exceptions"] < 1)
    assert row["overhead_percent"] <= row["budget_percent"]
    rows = wait_for_rows(daemon, lambda rows: rows.get("GET /wait/{ms}", {}).get("estimated", 0) > 0)
    assert rows["GET /wait/{ms}"]["p50_ms"] == pytest.approx(1500, rel=0.1)
    assert rows["GET /wait/{ms}"]["unfinished"] == 0

    def is_estimated_under_the_route() -> bool:
        thrown = daemon.run("report", "-t", "exceptions", "-o", "now.folded", "-o", "now.txt", check=False)
        return thrown.returncode == 0 and "bursts" in (daemon.folder / "now.txt").read_text() and Folded.read(
            daemon.folder / "now.folded").total_share(re.compile("GET /throw/{what}")) > 0.9
    wait_until(is_estimated_under_the_route, "exceptions under their route", interval=0.5)
