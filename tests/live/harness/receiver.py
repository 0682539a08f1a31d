"""A stand-in for Pyroscope that enforces its documented rules and default limits, and fails on request."""

import collections
import http.server
import json
import re
import ssl
import threading
import time
from typing import Callable, NamedTuple, Optional

from .wire import Pprof, PushRequest

PATH = "/push.v1.PusherService/Push"
HANG = 0


class Pushed(NamedTuple):
    labels: dict[str, str]
    pprof: Pprof
    headers: dict[str, str]

    @property
    def type_id(self) -> str:
        return ":".join((self.labels["__name__"], *self.pprof.sample_types[-1], *self.pprof.period_type))


def _decode(body: bytes, headers: dict[str, str]) -> Pushed:
    assert headers["Content-Type"] == "application/proto"
    (series,) = PushRequest.FromString(body).series
    (sample,) = series.samples
    labels = {label.name: label.value for label in series.labels}
    assert len(labels) == len(series.labels) <= 30, "duplicate or too many labels"
    assert labels["__name__"] and labels["service_name"] and labels["__delta__"] == "false"
    for name, value in labels.items():
        assert re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) and len(value.encode()) <= 2048, name
    pprof = Pprof(sample.raw_profile)
    assert pprof.size <= 2_000_000, "larger than the burst"
    assert len(pprof.samples) <= 16_000, "too many samples"
    assert pprof.sample_types and not any("-" in name for name, _ in pprof.sample_types)
    assert -3600 < pprof.message.time_nanos / 1e9 - time.time() < 600, "outside the ingestion window"
    assert all(len(stack) <= 1000 and value >= 0 for stack, value in pprof.samples)
    return Pushed(labels, pprof, headers)


class Receiver:
    """A context manager. Each request gets the next status of `script`, else that of `judge`; HANG never answers."""

    def __init__(self, tls: Optional[ssl.SSLContext] = None, prefix: str = "") -> None:
        self.script: collections.deque[int] = collections.deque()
        self.judge: Callable[[Pushed], int] = lambda pushed: 200
        self.error_message: Callable[[Pushed], str] = lambda pushed: "as the test asked"
        self.retry_after: Optional[str] = "1"
        self.taken: list[Pushed] = []
        self.attempts: list[tuple[float, int]] = []
        self.violations: list[str] = []
        self._tls, self._prefix, self._port = tls, prefix, 0
        self._server: Optional[http.server.ThreadingHTTPServer] = None
        self._closing = threading.Event()

    def __enter__(self) -> "Receiver":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.stop()
        assert not self.violations

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._port}{self._prefix}"

    def start(self) -> None:
        """Listens, on the same port as before."""
        handler = type("Handler", (http.server.BaseHTTPRequestHandler,),
                       {"do_POST": lambda request: self._serve(request), "log_message": lambda *_: None})
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", self._port), handler)
        self._port = self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def total_of(self, frame_ending: str, name: str = "exception") -> int:
        return sum(each.pprof.total_of(frame_ending) for each in list(self.taken) if each.labels["__name__"] == name)

    def _serve(self, request: http.server.BaseHTTPRequestHandler) -> None:
        body = request.rfile.read(int(request.headers["Content-Length"]))
        try:
            assert request.path == self._prefix + PATH
            pushed = _decode(body, dict(request.headers))
            status = self.script.popleft() if self.script else self.judge(pushed)
            message = self.error_message(pushed)
        except Exception as error:
            self.violations.append(repr(error))
            status, message = 400, repr(error)
        self.attempts.append((time.monotonic(), status))
        if status == HANG:
            self._closing.wait()
            return
        if status == 200:
            self.taken.append(pushed)
        answer = b"" if status == 200 else json.dumps({"code": "unknown", "message": message}).encode()
        request.send_response(status)
        request.send_header("Content-Length", str(len(answer)))
        if status == 429 and self.retry_after:
            request.send_header("Retry-After", self.retry_after)
        request.end_headers()
        request.wfile.write(answer)
