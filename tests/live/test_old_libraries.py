"""A plain `make` with Debian 11's compiler and libraries, which are the oldest that dotprof is built with."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Folded, wait_until
from harness.containers import link_or_copy, needs_root
from harness.distributions import debian_system, source_copy
from harness.receiver import Receiver

pytestmark = [pytest.mark.large, needs_root]

THROWN = "throw System.InvalidOperationException"
TOOLS = ["bash", "coreutils", "dash", "findutils", "grep", "make", "sed"]


def build_packages() -> list[str]:
    rows = map(str.split, (ROOT / "scripts/debian-packages.txt").read_text().splitlines())
    return [row[1] for row in rows if row[:1] == ["build"]]


def test_it_builds_with_newer_kernel_headers_and_keeps_and_pushes_a_history(lab, runtime):
    system = lab.folder / "system"
    shutil.copytree(debian_system("bullseye", *build_packages(), *TOOLS), system, symlinks=True,
                    copy_function=link_or_copy)
    source_copy(system / "source")
    (system / "dev/null").touch()
    inside = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null "$0/dev/null" && mount --bind /proc "$0/proc" '
              '&& exec "$@"', system, shutil.which("chroot"), system]

    def make() -> subprocess.CompletedProcess:
        return subprocess.run([*inside, "make", "-C", "/source", "--keep-going", "-j2", "CC=gcc", "CFLAGS=-O0"],
                              env={"PATH": "/usr/bin:/bin"}, check=False, capture_output=True, text=True)
    assert "the headers of Linux 5.13" in make().stderr
    subprocess.run(["cp", "--archive", "--remove-destination", debian_system("this", "linux-libc-dev") / "usr/include",
                    system / "usr"], check=True)
    built = make()
    assert built.returncode == 0, "\n".join(re.findall(r".*(?:rror|undefined).*", built.stderr))

    app = lab.start_app(runtime, "Served", name="shop")
    with Receiver() as receiver:
        daemon = lab.start_daemon("--state-dir", "/state", "--push", receiver.url, "--overhead", "100%",
                                  targets=[app.pid], state_dir=system / "state",
                                  wrapper=[*inside, "sh", "-c",
                                           'shift && exec "$0" "$@"', "/source/build/dotprof"])
        daemon.wait_for_windows(app.pid)
        assert str(system) in next(line for line in Path(f"/proc/{daemon.pid}/maps").open() if "libsqlite3" in line)
        app.call("Throw", 7)
        daemon.wait_for_windows(app.pid, 2)
        old = [*inside, "env", "DOTPROF_STATE_DIR=/state", "/source/build/dotprof"]
        subprocess.run([*old, "set", "shop", "types=cpu,exceptions"], check=True)
        for command in ("status", "vitals", "diagnose"):
            subprocess.run([*old, command], check=True)
        subprocess.run([*old, "report", "shop", "-t", "exceptions", "-o", "/thrown.folded"], check=True)
        assert Folded.read(system / "thrown.folded").total_of(THROWN) == 7
        wait_until(lambda: receiver.total_of(THROWN) == 7, "the throws to arrive")
        daemon.stop()
