"""A `dotprof daemon` with a state folder of its own."""

import json
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence

from .folded import Folded
from .paths import DOTPROF
from .process import Process
from .waiting import TIMEOUT, wait_until

Row = dict[str, Any]


class Daemon(Process):
    def __init__(self, command: Sequence[object], folder: Path, env: Mapping[str, str], state_dir: Path,
                 **options: Any) -> None:
        super().__init__(command, folder, {**env, "DOTPROF_STATE_DIR": str(state_dir)}, **options)
        self.state_dir = state_dir
        self._client_env = {name: value for name, value in env.items() if not name.startswith("DOTPROF_")}
        self._client_env["DOTPROF_STATE_DIR"] = str(state_dir)

    def run(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess:
        """Runs another dotprof command against this daemon or its history."""
        result = subprocess.run([DOTPROF, *map(str, arguments)], env=self._client_env, cwd=self.folder, check=False,
                                stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=TIMEOUT)
        assert not check or result.returncode == 0, f"{arguments} ended with {result.returncode}:\n{result.stderr}"
        return result

    def wait_until_ready(self) -> None:
        def answers() -> bool:
            self.assert_running()
            return self.run("status", "--json", check=False).returncode == 0
        wait_until(answers, "the daemon to answer")

    def status(self) -> dict[str, Any]:
        self.assert_running()
        return json.loads(self.run("status", "--json").stdout)

    def row(self, pid: int) -> Optional[Row]:
        """What status says about one process."""
        return next((row for row in self.status()["processes"] if row["pid"] == pid), None)

    def wait_for(self, pid: int, condition: Callable[[Row], object], what: str = "a status",
                 timeout: float = TIMEOUT) -> Row:
        def matching() -> Optional[Row]:
            row = self.row(pid)
            return row if row and condition(row) else None
        try:
            return wait_until(matching, what, timeout, interval=0.1)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the last was {self.row(pid)}") from None

    def wait_until_attached(self, pid: int) -> Row:
        """One session can bring events before another has started, or the first window is open."""
        return self.wait_for(pid, lambda row: row["sessions_started"] > 0 and row["events"] > 0
                             and row["state"] != "attaching", "the attach")

    def wait_for_windows(self, pid: int, count: int = 1) -> Row:
        """Waits for `count` more windows. It takes 2 to be sure of one that began after the call."""
        goal = self.wait_until_attached(pid)["windows"] + count
        return self.wait_for(pid, lambda row: row["windows"] >= goal, f"{goal} windows")

    def report(self, *arguments: object) -> Folded:
        """`dotprof report ARGUMENTS`, for one profile type."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            path = Path(scratch) / "report.folded"
            self.run("report", *arguments, "-o", path)
            return Folded.read(path)

    def stop(self) -> None:
        """Sends SIGTERM, and expects success. The open windows are in the history afterwards."""
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log()
