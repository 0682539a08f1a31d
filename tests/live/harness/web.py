"""Requests to a daemon's HTTP API."""

import re
import urllib.error
import urllib.request

from .process import Process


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
