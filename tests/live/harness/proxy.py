"""A reverse proxy that serves a daemon under a path prefix, and nothing outside it."""

import contextlib
import http.client
import http.server
import threading
import urllib.parse
from typing import Iterator

PREFIX = "/tools/dot.prof/"


class _Forwarder(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if not self.path.startswith(PREFIX):
            return self.send_error(404)
        headers = {**{name: value for name, value in self.headers.items() if name != "Host"}, "Host": "localhost"}
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            try:
                upstream.request("GET", self.path[len(PREFIX) - 1:], headers=headers)
                answer = upstream.getresponse()
            except OSError:
                return self.send_error(502)
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name not in ("Connection", "Transfer-Encoding"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the page abandons requests
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64
    upstream = ""


@contextlib.contextmanager
def reverse_proxy(url: str) -> Iterator[str]:
    """Gives the address at which `url` is then served."""
    with _Server(("127.0.0.1", 0), _Forwarder) as server:
        server.upstream = urllib.parse.urlsplit(url).netloc
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()
