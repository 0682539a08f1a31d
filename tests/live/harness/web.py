"""Ports on loopback, and requests to a daemon's HTTP API."""

import re
import socket
import urllib.error
import urllib.request

from .process import Process


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def fetch(url: str, **headers: str) -> tuple[int, bytes]:
    """The status and the body."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers), timeout=60) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def fetch_ok(url: str) -> bytes:
    status, body = fetch(url)
    assert status == 200, body
    return body


def listening_url(daemon: Process) -> str:
    """Of a daemon with --listen, without the last slash."""
    daemon.wait_for_log("listening on")
    return re.findall(r"listening on (\S+)/", daemon.log())[0]
