"""A child process whose messages go to a file, so that it never blocks on a pipe that nobody reads."""

import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from .waiting import TIMEOUT, wait_until

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


def _die_with_parent() -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Process:
    """Standard error goes to log(), standard output to output(). `options` are those of subprocess.Popen."""

    def __init__(self, command: Sequence[object], folder: Path, env: Mapping[str, str], **options: Any) -> None:
        self.command = [str(word) for word in command]
        self.folder = folder
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, "cwd": folder,
                        "preexec_fn": _die_with_parent}
            self.popen = subprocess.Popen(self.command, env=env, **{**defaults, **options})
        self.pid = self.popen.pid

    def log(self) -> str:
        return (self.folder / "stderr").read_text(encoding="utf-8", errors="backslashreplace")

    def output(self) -> str:
        return (self.folder / "stdout").read_text(encoding="utf-8")

    def running(self) -> bool:
        return self.popen.poll() is None

    def assert_running(self) -> None:
        assert self.running(), f"{' '.join(self.command)} ended with {self.popen.returncode}:\n{self.log()}"

    def wait_for_log(self, text: str) -> None:
        def logged() -> bool:
            was_running = self.running()
            found = text in self.log()
            if not found and not was_running:
                self.assert_running()
            return found
        wait_until(logged, f"{text!r} from {' '.join(self.command)}", interval=0.01)

    def first_line(self) -> str:
        """Of its output, once that has come."""
        wait_until(lambda: self.assert_running() or "\n" in self.output(), f"a line from {' '.join(self.command)}")
        return self.output().splitlines()[0]

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self, timeout: Optional[float] = TIMEOUT) -> int:
        return self.popen.wait(timeout)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def close(self) -> None:
        self.kill()
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()

    def proc_status(self, field: str) -> int:
        """A number from /proc/PID/status: RssAnon, VmRSS and VmHWM in bytes, or Threads."""
        for line in Path(f"/proc/{self.pid}/status").read_text(errors="replace").splitlines():
            if line.startswith(field + ":"):
                return int(line.split()[1]) * (1024 if line.endswith("kB") else 1)
        raise KeyError(field)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def scheduled_seconds(self) -> float:
        """CPU time to the nanosecond, where `cpu_seconds` moves in ticks, but only of the threads that still live."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def descriptors(process: Process, kind: str) -> int:
    """How many of its open files have `kind` in their name."""
    links = []
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(link))
    return sum(kind in link for link in links)
