"""A throw-away copy of this machine under its own systemd, in which packages can be installed and users added."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Sequence

from . import Lab, wait_until

BOOT = Path(__file__).with_suffix(".sh")
NAMESPACES = ["--pid", "--mount", "--net", "--ipc", "--uts", "--cgroup"]
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


class Machine:
    """A context manager; it needs root. It sees none of the host's processes, /tmp or network, and `folders`
    read-only."""

    def __init__(self, lab: Lab, folders: Sequence[Path]) -> None:
        self._cgroup = _own_cgroup() / f"{lab.folder.name}-machine"
        self._cgroup.mkdir()
        self._unshare = lab.spawn(["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self._cgroup, "unshare",
                                   *NAMESPACES, "--fork", "--kill-child", BOOT, lab.new_folder("m"), *folders])
        self._init = 0

    def __enter__(self) -> "Machine":
        try:
            self._init = wait_until(self._find_init, "systemd to start")
            wait_until(self._is_up, "the machine to boot")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._init and self._unshare.running():
            os.kill(self._init, signal.SIGKILL)
        self._unshare.kill()
        wait_until(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(), "the machine to end")
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            os.rmdir(folder)

    def run(self, script: str, user: str = "root", check: bool = True, stdin: str = "",
            timeout: float = 120) -> subprocess.CompletedProcess:
        """Runs a shell script inside, with the user's groups."""
        command = ["nsenter", f"--target={self._init}", *NAMESPACES, "setpriv", f"--reuid={user}", f"--regid={user}",
                   "--init-groups", "sh", "-ec", script]
        result = subprocess.run(command, env={**ENVIRONMENT, "HOME": "/root" if user == "root" else f"/home/{user}"},
                                input=stdin, capture_output=True, text=True, timeout=timeout, check=False)
        assert not check or result.returncode == 0, f"{script}\nended with {result.returncode}:\n" \
                                                    f"{result.stdout[-2000:]}{result.stderr}\n{self.journal()}"
        return result

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {os.path.dirname(path)}; cat >{path}", stdin=text)

    def unit_property(self, unit: str, name: str) -> str:
        return self.run(f"systemctl show --value --property={name} {unit}").stdout.strip()

    def journal(self, options: str = "--lines=40") -> str:
        return self.run(f"journalctl --sync; journalctl --output=cat {options}", check=False).stdout

    def _find_init(self) -> int:
        self._unshare.assert_running()
        pid = self._unshare.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        # Until it is systemd, its root may still be the host's.
        return int(children[0]) if children and Path(f"/proc/{children[0]}/comm").read_text() == "systemd\n" else 0

    def _is_up(self) -> bool:
        self._unshare.assert_running()
        return self.run("systemctl is-active machine.target", check=False).returncode == 0


def _own_cgroup() -> Path:
    mount = subprocess.check_output(["findmnt", "--noheadings", "--first-only", "--types=cgroup2", "--output=TARGET"])
    (path,) = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    return Path(mount.decode().strip() + path)
