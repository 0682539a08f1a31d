"""dotnet-counters, dotnet-monitor and OpenTelemetry get the true figures beside dotprof, whichever comes first."""

import contextlib
import csv
import gzip
import http.client
import json
import re
import shutil
import socket
import threading
from typing import Callable

import pytest

from harness import ROOT, Daemon, Lab, Process, Runtime, wait_until
from harness.compiler import compile_csharp
from harness.endpoints import Service, request_rows, wait_for_rows, wait_until_heard
from harness.paths import CACHE
from harness.web import fetch

CALLS = ["/status/200"] * 30 + ["/throw/oak"] * 5
ORDERS = pytest.mark.parametrize("is_first", [True, False], ids=["dotprof_first", "dotprof_last"])
OPEN_TELEMETRY = sorted(CACHE.glob("nuget/opentelemetry*/1.12.0/lib/net8.0/*.dll"))


def tool(package: str, name: str) -> list[object]:
    if not (CACHE / package).exists():
        pytest.skip(f"{package} is not installed")
    return [CACHE / package / "lib/dotnet/dotnet", CACHE / package / "libexec" / package / f"{name}.dll"]


class Stream:
    """An answer without end, which a thread reads into `body`."""

    def __init__(self, port: int, path: str) -> None:
        self.body = bytearray()
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self._connection.request("GET", path)
        self._socket = self._connection.sock
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            answer = self._connection.getresponse()
            while chunk := answer.read1(1 << 16):
                self.body += chunk

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)


class Watched:
    """A service that has connected to a dotnet-monitor, which therefore looks for no other process."""

    def __init__(self, lab: Lab, runtime: Runtime) -> None:
        self.lab = lab
        path = lab.new_folder() / "monitor.sock"
        monitor = lab.spawn([*tool("dotnet-monitor", "dotnet-monitor"), "collect", "--no-auth", "--metrics", "false",
                             "--urls", "http://127.0.0.1:0", "--diagnostic-port", path], {"HOME": str(lab.folder)})
        self._port = int(wait_until(lambda: monitor.assert_running() or path.exists() and re.search(
            r"listening on: http://127.0.0.1:(\d+)", monitor.output()), "dotnet-monitor")[1])
        self.service = Service(lab, runtime, env={"DOTNET_DiagnosticPorts": f"{path},nosuspend"})
        wait_until(lambda: fetch(f"http://127.0.0.1:{self._port}/process?pid={self.service.pid}")[0] == 200, "the app")

    def ask(self, path: str) -> Stream:
        return Stream(self._port, f"{path}pid={self.service.pid}&durationSeconds=-1")


def follow(lab: Lab, service: Service) -> Daemon:
    """Returns once requests are heard. They go to a route that the tests do not count."""
    daemon = lab.start_daemon(targets=[service.pid])
    wait_for_rows(daemon, lambda rows: service.get("/ping") and "GET /ping" in rows)
    return daemon


def ours(daemon: Daemon) -> tuple[float, float]:
    rows = [row for name, row in request_rows(daemon).items() if re.search("/status/|/throw/", name)]
    return sum(row["count"] for row in rows), sum(row["errors"] for row in rows)


def is_yielding(row: dict) -> bool:
    return "another tool" in " ".join(row["notes"])


def start_counters(lab: Lab, service: Service) -> tuple[Process, Callable[[str], list[float]]]:
    """Returns it, and what yields the values of a counter so far."""
    table = lab.folder / "counters.csv"
    counters = lab.spawn([*tool("dotnet-diagnostics", "dotnet-counters"), "collect", "-o", table, "--diagnostic-port",
                          f"{service.app.socket()},connect", "--counters",
                          r"EventCounters\System.Runtime,EventCounters\Microsoft.AspNetCore.Hosting,"
                          "Microsoft.AspNetCore.Routing"])

    def values(name: str) -> list[float]:
        counters.assert_running()
        rows = csv.reader(table.read_text().splitlines()[:-1]) if table.exists() else []
        return [float(row[-1]) for row in rows if re.search(name, row[2])]
    return counters, values


def check_live_metrics(service: Service, metrics: Stream, rounds: int = 1) -> None:
    """Makes the last of so many rounds of calls."""
    def values(name: str) -> list[float]:
        records = [json.loads(line) for line in re.findall(rb"\{.*\}(?=\n)", bytes(metrics.body))]
        return [record["value"] for record in records if record["name"] == name]
    service.get_all(CALLS)
    wait_until(lambda: sum(values("exception-count")) > 0 and sum(values("requests-per-second")) >= rounds * len(CALLS),
               "dotnet-monitor's counters")
    assert sum(values("requests-per-second")) == rounds * len(CALLS)


@ORDERS
def test_dotnet_counters_and_dotnet_monitor(lab: Lab, runtime: Runtime, is_first: bool) -> None:
    watched = Watched(lab, runtime)
    service = watched.service
    daemon = follow(lab, service) if is_first else None
    counters, counted = start_counters(lab, service)
    trace = watched.ask("/trace?profile=Http&")

    def traced(*paths: str) -> int:
        return sum(trace.body.count(path.encode("utf-16-le")) for path in paths)
    wait_until(lambda: service.get("/ping") and traced("/ping") and counted("Working Set"), "both tools")
    daemon = daemon or follow(lab, service)
    daemon.wait_for(service.pid, is_yielding)
    service.get_all(CALLS)
    wait_until(lambda: ours(daemon) == (35, 5), "dotprof's figures")
    wait_until(lambda: counted("Failed Requests")[-1] >= 5 and traced(*set(CALLS)) >= 2 * 35, "the others' figures")
    assert counted("Failed Requests")[-1] == 5
    assert sum(counted("match_attempts.*/(status|throw)/")) == 35  # from a Meter, and the other from EventCounters
    assert traced(*set(CALLS)) == 2 * 35  # a start and a stop

    # dotnet-counters has made the interval 1 s, at which dotnet-monitor takes no counter.
    counters.kill()
    trace.close()
    if is_first:
        started = daemon.row(service.pid)["sessions_started"]
        daemon.wait_for(service.pid, lambda row: not is_yielding(row) and row["sessions_started"] >= started + 3)
        held = daemon.wait_for(service.pid, lambda row: row["sessions_open"] == service.app.session_threads())
        metrics = watched.ask("/livemetrics?")
        wait_until(lambda: service.app.session_threads() > held["sessions_open"], "dotnet-monitor's session")
        check_live_metrics(service, metrics)


def test_the_counters_of_dotnet_monitor_go_on_when_dotprof_comes_and_goes(lab: Lab, runtime: Runtime) -> None:
    watched = Watched(lab, runtime)
    metrics = watched.ask("/livemetrics?")
    wait_until(lambda: watched.service.app.session_threads() == 1, "dotnet-monitor's session")
    daemon = lab.start_daemon(targets=[watched.service.pid])
    daemon.wait_for_windows(watched.service.pid)
    watched.service.get_all(CALLS)
    wait_until(lambda: ours(daemon) == (35, 5), "dotprof's figures")
    daemon.stop()
    check_live_metrics(watched.service, metrics, 2)


@ORDERS
@pytest.mark.runtimes(9, 10, 11)
@pytest.mark.skipif(not OPEN_TELEMETRY, reason="OpenTelemetry is not installed")
def test_the_application_s_own_open_telemetry(lab: Lab, runtime: Runtime, is_first: bool) -> None:
    plugin, exported = lab.new_folder() / "Telemetry.dll", lab.folder / "exported.txt"
    libraries = [shutil.copy(path, plugin.parent) for path in OPEN_TELEMETRY]
    compile_csharp(plugin, [ROOT / "tests/apps/programs/Telemetry.cs"], runtime, libraries)
    service = Service(lab, runtime)
    daemon = follow(lab, service) if is_first else None
    service.app.call("Export", plugin, exported)
    daemon = daemon or follow(lab, service)
    service.get_all(CALLS)
    rows = wait_until_heard(daemon, service)

    def theirs(route: str) -> tuple[int, int]:
        """How many spans, and the latest count of the histogram."""
        text = exported.read_text()
        counts = re.findall(rf"http.route: {route} .*Histogram\nValue: Sum: \S+ Count: (\d+)", text)
        return len(re.findall(rf"DisplayName: +GET {route}\n", text)), int(counts[-1]) if counts else 0
    for route, count in (("/status/{code}", 30), ("/throw/{what}", 5)):
        wait_until(lambda: min(theirs(route)) >= count, "the export")
        assert (*theirs(route), rows[f"GET {route}"]["count"]) == (count, count, count)


def test_a_trace_of_an_idle_process_says_where_its_samples_went(lab, runtime):
    app = lab.start_app(runtime)
    trace = lab.spawn([*tool("dotnet-diagnostics", "dotnet-trace"), "collect", "--diagnostic-port",
                       f"{app.socket()},connect", "--duration", "00:00:00:01", "-o", lab.folder / "idle.nettrace",
                       "--providers", "Microsoft-DotNETCore-SampleProfiler"],
                      env={"DOTNET_ROLL_FORWARD": "Major", "DOTNET_EnableDiagnostics": "0"})
    assert trace.wait() == 0, trace.output() + trace.log()
    table = lab.dotprof("convert", "idle.nettrace").stdout
    assert "they were left out: `-t wall`" in table and "may lack" not in table
    lab.dotprof("convert", "idle.nettrace", "-t", "wall", "-o", "wall.pb.gz")
    saved = gzip.decompress((lab.folder / "wall.pb.gz").read_bytes())
    assert b"Apps.Host.Run" in saved and b"whole_run" not in saved
