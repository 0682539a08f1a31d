"""Packages from conda-forge that a test installs by itself."""

import shutil
import subprocess
from pathlib import Path


def conda_create(prefix: Path, package: str, version: str) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), "micromamba")
    subprocess.run([conda, "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel",
                    "conda-forge", f"{package}={version}"], check=True, timeout=900)
