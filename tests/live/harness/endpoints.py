"""The scenario Endpoints, its callers, and the request rows that a daemon has of it."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterable, Optional

from . import App, Daemon, Lab, Runtime, wait_until
from .waiting import TIMEOUT

Rows = dict[str, dict[str, Any]]


class Service:
    def __init__(self, lab: Lab, runtime: Runtime, app: Optional[App] = None, **options: Any) -> None:
        """`app` stands in for Endpoints: another scenario with `Serve` and /files."""
        self.app = app or lab.start_app(runtime, "Endpoints", web=True, **options)
        self.pid = self.app.pid
        self.port = self.app.call("Serve")
        self.marking_methods = iter(("GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"))

    def send(self, path: str, method: str = "GET") -> http.client.HTTPConnection:
        """Does not wait for the answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        connection.request(method, path, headers={"Authorization": "Bearer hunter2"})
        return connection

    def get(self, path: str, method: str = "GET") -> int:
        connection = self.send(path, method)
        try:
            return connection.getresponse().status
        finally:
            connection.close()

    def get_all(self, paths: Iterable[str], at_once: int = 1) -> list[int]:
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(self.get, paths))


def request_rows(daemon: Daemon, *arguments: object) -> Rows:
    """By name."""
    result = daemon.run("vitals", "--json", *arguments, check=False)
    return {row["name"]: row for row in json.loads(result.stdout)["requests"]} if result.returncode == 0 else {}


def wait_for_rows(daemon: Daemon, condition: Callable[[Rows], object], *arguments: object) -> Rows:
    rows: Rows = {}

    def holds() -> object:
        rows.clear()
        rows.update(request_rows(daemon, *arguments))
        return condition(rows)
    try:
        wait_until(holds, "request rows", interval=0.2)
    except TimeoutError as error:
        raise TimeoutError(f"{error}; the last were {rows}") from None
    return rows


def wait_until_heard(daemon: Daemon, service: Service, *arguments: object) -> Rows:
    """Returns the rows once they hold a request made after the call, and so all that had ended before."""
    name = f"{next(service.marking_methods)} /files/{{*path}}"
    return wait_for_rows(daemon, lambda rows: service.get("/files/a/b", name.split()[0]) and name in rows, *arguments)
