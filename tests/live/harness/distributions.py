"""The files of other systems than this one, fetched on first use, and what `make dist` and `make tool` give."""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .conda import conda_create
from .locking import locked
from .paths import BUILD, CACHE, ROOT

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]


@functools.cache
def made(target: str) -> Path:
    """The file that `make TARGET` names in its last line."""
    with locked(BUILD / "dist.lock"):
        return ROOT / subprocess.check_output(["make", "--silent", target], cwd=ROOT, text=True).splitlines()[-1]


def source_copy(folder: Path) -> None:
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "node_modules", ".git"))


def debian_system(release: str, *packages: str) -> Path:
    """Packages of a Debian release and all that they depend on, unpacked but not set up."""
    folder = CACHE / "debian" / f"{release}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            archive = ["scripts/debian-archive.sh", release, ARCH, f"{work}/apt"]
            subprocess.run([*archive, "update"], cwd=ROOT, check=True)
            subprocess.run([*archive, "system", f"{work}/root", *packages], cwd=ROOT, check=True)
            for mount_point in ("dev", "proc", "tmp"):
                Path(work, "root", mount_point).mkdir(exist_ok=True)
            Path(work, "root").rename(folder)
    return folder


def old_glibc() -> Path:
    """The files of CentOS 7's glibc 2.17, with its name-service and character-set plug-ins."""
    prefix = CACHE / "glibc-2.17"
    if not list(prefix.glob("conda-meta/sysroot_*.json")):
        conda_create(prefix, f"sysroot_linux-{'64' if ARCH == 'amd64' else 'aarch64'}", "2.17")
    return next(prefix.glob("*-conda-linux-gnu/sysroot"))
