"""A running scenario of tests/apps."""

import contextlib
import select
import subprocess
import urllib.parse
from pathlib import Path
from typing import Any, Mapping, Sequence

from .process import Process
from .waiting import TIMEOUT


class App(Process):
    """`folder` is its TMPDIR, and so holds its diagnostic socket."""

    def __init__(self, command: Sequence[object], folder: Path, env: Mapping[str, str], **options: Any) -> None:
        super().__init__(command, folder, env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
        self._unread = b""

    def call(self, method: str, *arguments: object, timeout: float = TIMEOUT) -> Any:
        """Runs a public method of the scenario. Returns its result: a number, a bool, a string or None."""
        self.send(method, *arguments)
        return self.receive(timeout)

    def send(self, method: str, *arguments: object) -> None:
        """Starts a method without waiting. receive() gives its result."""
        words = [method, *(urllib.parse.quote(str(argument), safe="/:") for argument in arguments)]
        self.popen.stdin.write(" ".join(words).encode() + b"\n")

    def receive(self, timeout: float = TIMEOUT) -> Any:
        verdict, _, text = self._read_line(timeout).partition(" ")
        assert verdict == "ok", f"the application answered: {verdict} {text}"
        return _parse_value(text)

    def finish(self, timeout: float = TIMEOUT) -> int:
        """Closes its input, which makes it exit in an orderly way. Returns its exit status."""
        self.popen.stdin.close()
        return self.wait(timeout)

    def socket(self) -> Path:
        (path,) = self.folder.glob("dotnet-diagnostic-*-socket")
        return path

    def thread_names(self) -> list[str]:
        names = []
        for path in Path(f"/proc/{self.pid}/task").glob("*/comm"):
            with contextlib.suppress(OSError):
                names.append(path.read_text().removesuffix("\n"))
        return names

    def session_threads(self) -> int:
        """Each session has a thread, with the same name as the one that serves the socket."""
        return self.thread_names().count(".NET EventPipe") - 1

    def _read_line(self, timeout: float) -> str:
        poller = select.poll()
        poller.register(self.popen.stdout, select.POLLIN)
        while b"\n" not in self._unread:
            if not poller.poll(timeout * 1000):
                raise TimeoutError(f"the application did not answer in {timeout:g} s")
            chunk = self.popen.stdout.read(65536)
            assert chunk, f"the application ended with {self.wait()}:\n{self.log()}"
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()


def _parse_value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            pass
    return {"": None, "True": True, "False": False}.get(text, text)
