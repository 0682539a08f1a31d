"""Real limits and real faults of the machine, for the test's own processes. Most need root."""

import contextlib
import ctypes
import os
import resource
import subprocess
import uuid
from pathlib import Path
from typing import Iterator

from .process import Process
from .waiting import wait_until

MOUNT = Path("/sys/fs/cgroup")
CLONE_NEWNS = 0x20000
_LIBC = ctypes.CDLL(None, use_errno=True)


class Cgroup:
    """A new group with one controller, "memory", "pids" or "cpu", under cgroup v1 or v2. A context manager."""

    def __init__(self, controller: str) -> None:
        self._is_v1 = (MOUNT / controller / "cgroup.procs").exists()
        parent = MOUNT
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(",") and (own := MOUNT / controller / path.lstrip("/")).exists():
                parent = own
        self._parent = MOUNT / controller if self._is_v1 and parent == MOUNT else parent
        self.folder = self._parent / f"dotprof-test-{uuid.uuid4().hex[:8]}"
        self.folder.mkdir()
        self.wrapper = ["sh", "-c", f'echo $$ > {self.folder}/cgroup.procs && exec "$@"', "sh"]

    def __enter__(self) -> "Cgroup":
        return self

    def __exit__(self, *_: object) -> None:
        def removed() -> bool:
            with contextlib.suppress(OSError):
                for pid in (self.folder / "cgroup.procs").read_text().split():
                    os.kill(int(pid), 9)
                self.folder.rmdir()
            return not self.folder.exists()
        wait_until(removed, "the cgroup to empty")

    def limit_tasks(self, more: object) -> None:
        """To so many more than it has, or "max"."""
        now = int((self.folder / "pids.current").read_text())
        (self.folder / "pids.max").write_text(str(more if more == "max" else now + more))

    def limit_memory(self, size: int) -> None:
        (self.folder / ("memory.limit_in_bytes" if self._is_v1 else "memory.max")).write_text(str(size))

    def limit_cores(self, cores: float) -> None:
        (self.folder / ("cpu.cfs_quota_us" if self._is_v1 else "cpu.max")).write_text(str(round(cores * 100_000)))

    def memory(self) -> int:
        return int((self.folder / ("memory.usage_in_bytes" if self._is_v1 else "memory.current")).read_text())


@contextlib.contextmanager
def alone_in_cgroup(process: Process) -> Iterator[None]:
    """Moves it to a new group of cgroup v2, as a service has. It is ended afterwards."""
    mount = next(line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line)
    group = Path(mount) / f"dotprof-test-{uuid.uuid4().hex[:8]}"
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(process.pid))
        yield
    finally:
        process.kill()
        wait_until(lambda: subprocess.run(["rmdir", group], check=False).returncode == 0, "the cgroup to empty")


def set_limit(process: Process, which: int, soft: int) -> int:
    """Returns the soft limit that it had."""
    old, hard = resource.prlimit(process.pid, which)
    resource.prlimit(process.pid, which, (soft, hard))
    return old


def use_up_descriptors(process: Process) -> int:
    """Returns the limit that it had."""
    taken = {int(fd) for fd in os.listdir(f"/proc/{process.pid}/fd")}
    return set_limit(process, resource.RLIMIT_NOFILE, min(set(range(len(taken) + 1)) - taken))


@contextlib.contextmanager
def small_disk(folder: Path, size: str) -> Iterator[Path]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "small", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def hung_file_system(process: Process, folder: Path) -> Iterator[None]:
    """Covers a folder with a FUSE mount that never answers, for a process that has a mount namespace of its own."""
    assert os.readlink(f"/proc/{process.pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    with open("/dev/fuse", "r+b", buffering=0) as fuse, open(f"/proc/{process.pid}/ns/mnt") as namespace:
        def mount() -> None:
            options = f"fd={fuse.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
            assert _LIBC.setns(namespace.fileno(), CLONE_NEWNS) == 0
            assert _LIBC.mount(b"hung", bytes(folder), b"fuse", 0, options) == 0
        subprocess.run(["true"], preexec_fn=mount, check=True)
        yield
