"""Containers made of real namespaces, for applications and daemons of any user. They need root."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Optional, Sequence

import pytest

from . import DOTPROF, Daemon, Lab, Process, Runtime, wait_until
from .compiler import build_app

ROOT_USER = 0
APP_USER = 61234
OTHER_USER = 61235

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="namespaces and other users need root")

# Inside, the lab's folder is /mnt, and /tmp is a folder of the container's own.
_ENTER = 'mount --bind "$1" /mnt && mount --bind "$2" /tmp && cd /tmp && shift 2 && TMPDIR=$INNER_TMPDIR exec "$@"'


def link_or_copy(source: Any, target: Any) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def as_user(uid: int) -> list[str]:
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--pdeathsig=keep"] if uid else []


def child_of(process: Process) -> int:
    """The pid, as we see it, of what `unshare` or `nsenter` has started."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return int(wait_until(lambda: process.assert_running() or children.read_text().split(), "a child")[0])


class Image:
    """Copies of a runtime, the scenarios and dotprof that any user can run, wherever the originals are."""

    def __init__(self, lab: Lab, runtime: Runtime) -> None:
        self.lab = lab
        self.folder = lab.new_folder("image")
        for part in ("host", "shared/Microsoft.NETCore.App"):
            shutil.copytree(runtime.root / part, self.folder / part, copy_function=link_or_copy)
        shutil.copytree(build_app(runtime).parent, self.folder / "app", copy_function=link_or_copy)
        link_or_copy(runtime.host, self.folder / "dotnet")
        shutil.copy2(DOTPROF, self.folder / "dotprof")

    def inside(self, path: Path) -> Path:
        return "/mnt" / path.relative_to(self.lab.folder)

    def container(self, tmp: Optional[Path] = None, uid: int = ROOT_USER,
                  beside: Optional[Process] = None) -> list[object]:
        """A wrapper. Its command is pid 1 of a new PID namespace, or joins that of the container `beside`."""
        pids = ["nsenter", "--pid", "--target", child_of(beside), "unshare"] if beside else [
            "unshare", "--pid", "--fork", "--kill-child"]
        return [*pids, "--mount-proc", "sh", "-c", _ENTER, "sh", self.lab.folder, tmp or self.lab.new_folder("tmp"),
                *as_user(uid)]

    def start_app(self, container: Sequence[object], service: str, **env: str) -> Process:
        """A busy application, which says "ok" on its output once it runs."""
        folder = self.inside(self.folder)
        app = self.lab.spawn([*container, folder / "dotnet", folder / "app/app.dll", "Basic", "Spin 3"],
                             env={"DOTPROF_SERVICE": service, **env}, stdin=subprocess.PIPE, bufsize=0)
        app.popen.stdin.write(b"Pid\n")
        return app

    def dotprof_in(self, container: Sequence[object]) -> list[object]:
        """A wrapper that runs our copy in place of the dotprof that follows it."""
        return [*container, "sh", "-c", 'shift && exec "$0" "$@"', self.inside(self.folder / "dotprof")]

    def start_daemon(self, container: Sequence[object], *arguments: object, uid: int = ROOT_USER) -> Daemon:
        state = self.lab.new_folder("state")
        state.chmod(0o700)
        os.chown(state, uid, uid)
        return self.lab.start_daemon("--state-dir", self.inside(state), "--min-process-age", "0s", *arguments,
                                     wrapper=self.dotprof_in(container), state_dir=state)


def wait_until_running(app: Process) -> None:
    wait_until(lambda: app.assert_running() or "ok " in app.output(), "the application to start")


def stop_contained(daemon: Daemon) -> None:
    os.kill(child_of(daemon), signal.SIGTERM)
    assert daemon.wait() == 0, daemon.log()


def wait_for_profile(daemon: Daemon, service: str, frame: str = "Basic.Compute") -> None:
    """Waits until the history of a service has time in a method."""
    def stored() -> bool:
        daemon.assert_running()
        path = daemon.folder / "waited.folded"
        return (daemon.run("report", service, "-t", "cpu", "-o", path, check=False).returncode == 0
                and frame in path.read_text(encoding="utf-8"))
    wait_until(stored, f"{frame} in the history of {service}", interval=0.3)
