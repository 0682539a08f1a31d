"""Owns the processes and the temporary files of one test."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import urllib.parse
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence, TypeVar

from . import recording
from .app import App
from .compiler import build_app
from .daemon import Daemon
from .paths import DOTPROF
from .process import Process
from .recording import Recording
from .runtimes import Runtime
from .waiting import TIMEOUT

Env = Optional[Mapping[str, str]]
P = TypeVar("P", bound=Process)

HEAP_LIMIT_MB = 1024


class Lab:
    """A context manager. `wrapper` arguments are commands that exec the rest, such as `unshare` or `setpriv`."""

    def __init__(self, verbose: bool = False) -> None:
        # Directly in /tmp, since a socket's path has only 108 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="dpt", dir="/tmp"))
        self.folder.chmod(0o755)
        self._verbose = verbose
        self._numbers = itertools.count(1)
        self._processes: list[Process] = []

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def new_folder(self, prefix: str = "f") -> Path:
        """An empty folder that any user can write to."""
        folder = self.folder / f"{prefix}{next(self._numbers)}"
        folder.mkdir()
        folder.chmod(0o1777)
        return folder

    def environment(self, folder: Path, extra: Env = None) -> dict[str, str]:
        """Ours, without the user's own settings or history, and with `folder` for all that is temporary."""
        foreign = ("DOTPROF_", "DOTNET_", "COMPlus_", "OTEL_", "NOTIFY_SOCKET", "WATCHDOG_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        return {**env, "TMPDIR": str(folder), "DOTPROF_STATE_DIR": str(self.folder / "state"),
                "DOTNET_GCHeapHardLimit": f"{HEAP_LIMIT_MB << 20:x}", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
                "ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99:print_stacktrace=1",
                **(extra or {})}

    def spawn(self, command: Sequence[object], env: Env = None, **options: Any) -> Process:
        """Starts any program in the background."""
        folder = self.new_folder("p")
        return self.own(Process(command, folder, self.environment(folder, env), **options))

    @staticmethod
    def app_command(runtime: Runtime, scenario: str = "Basic", *commands: Sequence[object], name: str = "app",
                    web: bool = False) -> list[str]:
        """The command line of a scenario. It runs `commands`, such as ("Spin", 5), then reads its input."""
        lines = [" ".join(urllib.parse.quote(str(word)) for word in command) for command in commands]
        return [str(runtime.host), str(build_app(runtime, name, web)), scenario, *lines]

    @staticmethod
    def tracing_env(trace: Path, keywords: int) -> dict[str, str]:
        """The environment that makes a runtime write its own events to a file, which is whole once it has exited."""
        return {"DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(trace),
                "DOTNET_EventPipeConfig": f"Microsoft-Windows-DotNETRuntime:{keywords:#x}:5"}

    def start_app(self, runtime: Runtime, scenario: str = "Basic", *, name: str = "app", web: bool = False,
                  server_gc: bool = False, heap_limit_mb: int = HEAP_LIMIT_MB, env: Env = None,
                  wrapper: Sequence[object] = (), wait: bool = True, **options: Any) -> App:
        """Starts a scenario as the assembly `name`, and with `wait` returns once it takes commands."""
        folder = self.new_folder("a")
        settings = {"DOTNET_GCHeapHardLimit": f"{heap_limit_mb << 20:x}", "DOTNET_gcServer": str(int(server_gc))}
        command = [*wrapper, *self.app_command(runtime, scenario, name=name, web=web)]
        app = self.own(App(command, folder, self.environment(folder, {**settings, **(env or {})}), **options))
        if wait:
            app.call("Pid")
        return app

    def dotprof(self, *arguments: object, check: bool = True, env: Env = None, wrapper: Sequence[object] = (),
                timeout: float = TIMEOUT, **options: Any) -> subprocess.CompletedProcess:
        """Runs a command to its end, in `folder`. With `check`, expects success."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "cwd": self.folder}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        result = subprocess.run([str(word) for word in (*wrapper, DOTPROF, *arguments)], check=False, timeout=timeout,
                                env=self.environment(self.folder, env), **{**defaults, **options})
        assert not check or result.returncode == 0, f"{arguments} ended with {result.returncode}:\n{result.stderr}"
        return result

    def record(self, *arguments: object, env: Env = None, wrapper: Sequence[object] = (), **options: Any) -> Recording:
        """Starts `dotprof record -o profile.folded ARGUMENTS`, and returns once it is listening."""
        folder = self.new_folder("r")
        command = [*wrapper, DOTPROF, "record", "-o", recording.OUTPUT, *arguments]
        started = self.own(Recording(command, folder, self.environment(folder, env), **options))
        started.wait_for_log(recording.STARTED)
        return started

    def start_daemon(self, *arguments: object, targets: Sequence[object] = (), config: Optional[dict] = None,
                     window: Optional[str] = "1s", state_dir: Optional[Path] = None, env: Env = None,
                     wrapper: Sequence[object] = (), wait: bool = True, **options: Any) -> Daemon:
        """Starts a daemon on `targets` (pids or names), or on what config["include"] selects.

        It must never follow a process that is not the test's own, so one of the two is required, unless `wrapper`
        gives it a PID namespace and a /tmp of its own. `config` is written to config.json in its folder.
        """
        assert targets or (config or {}).get("include") or wrapper, "this daemon would follow every process"
        folder = self.new_folder("d")
        command = [*wrapper, DOTPROF, "daemon", *targets, *arguments, *(["--window", window] if window else [])]
        if config is not None:
            (folder / "config.json").write_text(json.dumps(config))
            command += ["--config", folder / "config.json"]
        daemon = Daemon(command, folder, self.environment(folder, env), state_dir or folder / "state", **options)
        self.own(daemon)
        if wait:
            daemon.wait_until_ready()
        return daemon

    def close(self) -> None:
        """Ends what still runs, newest first. A daemon must stop cleanly, which is when sanitizers report leaks."""
        with contextlib.ExitStack() as steps:
            steps.callback(shutil.rmtree, self.folder, ignore_errors=True)
            for process in self._processes:
                steps.callback(self._end, process)

    def own(self, process: P) -> P:
        """Ends it with the lab."""
        self._processes.append(process)
        return process

    def _end(self, process: Process) -> None:
        try:
            if isinstance(process, Daemon) and process.running() and process.command[0] == str(DOTPROF):
                process.signal(signal.SIGCONT)
                process.stop()
        finally:
            process.close()
            if self._verbose and process.log():
                print(f"--- {' '.join(process.command)}\n{process.log()[-4000:]}")
