"""A PostgreSQL server of the test's own, which listens only on a socket in its folder."""

import contextlib
import os
import signal
import subprocess
from typing import Iterator

import pytest

from .lab import Lab
from .paths import CACHE
from .waiting import wait_until

PROGRAMS = CACHE / "postgresql" / "bin"
NPGSQL = CACHE / "nuget" / "npgsql" / "8.0.9" / "lib" / "net8.0" / "Npgsql.dll"


@contextlib.contextmanager
def postgres(lab: Lab) -> Iterator[str]:
    """Gives Npgsql's connection string."""
    if not (PROGRAMS / "postgres").exists() or not NPGSQL.exists():
        pytest.skip("PostgreSQL or Npgsql is not installed: `make test` installs them")
    folder = lab.new_folder("pg")
    as_user = ["unshare", "--map-user=1000"] if os.geteuid() == 0 else []  # it refuses to run as root
    subprocess.run([*as_user, PROGRAMS / "initdb", "--no-sync", "--no-locale", "--auth=trust", "--username=test",
                    folder / "data"], check=True, stdout=subprocess.DEVNULL)
    server = lab.spawn([*as_user, PROGRAMS / "postgres", "-D", folder / "data", "-k", folder, "-h", "", "-F"])

    def is_ready() -> bool:
        server.assert_running()
        probe = [PROGRAMS / "pg_isready", "-q", "-h", folder, "-U", "test", "-d", "postgres"]
        return subprocess.run(probe, check=False).returncode == 0
    try:
        wait_until(is_ready, "PostgreSQL to start")
        yield f"Host={folder};Username=test;Database=postgres"
    finally:
        server.signal(signal.SIGINT)  # so that it ends its own children
        server.wait()
