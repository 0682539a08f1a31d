"""The .NET runtimes on this machine."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path

from .paths import CACHE

CURRENT = (8, 9, 10)


@dataclass(frozen=True)
class Runtime:
    major: int
    version: str
    root: Path

    @property
    def host(self) -> Path:
        return self.root / "dotnet"


@functools.cache
def find_runtimes() -> dict[int, Runtime]:
    """By major version (3 is 3.1): those that `make test` installed, and those of the `dotnet` on PATH."""
    roots = sorted(CACHE.glob("dotnet-[0-9]*/lib/dotnet"))
    if on_path := shutil.which("dotnet"):
        roots.append(Path(on_path).resolve().parent)
    found: dict[int, Runtime] = {}
    for root in roots:
        for folder in sorted(root.glob("shared/Microsoft.NETCore.App/[0-9]*")):
            major = int(folder.name.split(".")[0])
            found.setdefault(major, Runtime(major, folder.name, root))
    return found


def newest_runtime() -> Runtime:
    runtimes = find_runtimes()
    if not runtimes:
        raise RuntimeError("no .NET runtime found: `make test` installs them")
    return runtimes[max(runtimes)]
