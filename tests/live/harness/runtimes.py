"""The .NET runtimes on this machine."""

import functools
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .locking import locked
from .paths import CACHE, ROOT

CURRENT = (8, 9, 10)  # `make test` spreads the tests over these
MATRIX = (*CURRENT, 11)  # `make test-all` runs each test on all of these
# At light load, the idle pool's spinning would be most of a service's CPU time.
NO_SPINNING = {"DOTNET_ThreadPool_UnfairSemaphoreSpinLimit": "0"}


@dataclass(frozen=True)
class Runtime:
    major: int
    version: str
    root: Path
    runtime_async: bool = False  # whether the scenarios are compiled with it

    @property
    def host(self) -> Path:
        return self.root / "dotnet"


@functools.cache
def find_runtimes() -> dict[int, Runtime]:
    """By major version (3 is 3.1): those that `make test` installed, and those of the `dotnet` on PATH."""
    roots = sorted(CACHE.glob("dotnet-[0-9]*/lib/dotnet"))
    if on_path := shutil.which("dotnet"):
        roots.append(Path(on_path).resolve().parent)
    found = {major: runtime for major, runtime in _assembled_runtimes().items() if major > max(CURRENT)}
    for root in roots:
        for runtime in _runtimes_in(root):
            found.setdefault(runtime.major, runtime)
    return dict(sorted(found.items()))


def latest_patch(major: int) -> Runtime:
    """The first use installs them."""
    with locked(CACHE / "patches.lock"):
        subprocess.run(["scripts/install-dotnet.sh", "patches"], cwd=ROOT, check=True, timeout=600)
    return _assembled_runtimes()[major]


def _assembled_runtimes() -> dict[int, Runtime]:
    """The latest patch of each version that install-dotnet.sh has put together from NuGet's packs. None has an SDK."""
    roots = sorted(CACHE.glob("runtimes/[0-9]*"), key=lambda root: [int(part) for part in root.name.split(".")])
    return {runtime.major: runtime for root in roots for runtime in _runtimes_in(root)}


def _runtimes_in(root: Path) -> list[Runtime]:
    folders = sorted(root.glob("shared/Microsoft.NETCore.App/[0-9]*"))
    return [Runtime(int(folder.name.split(".")[0]), folder.name, root) for folder in folders]


def newest_runtime() -> Runtime:
    """The newest that has an SDK, for tools and benchmarks."""
    runtimes = {major: found for major, found in find_runtimes().items() if (found.root / "sdk").is_dir()}
    if not runtimes:
        raise RuntimeError("no .NET runtime found: `make test` installs them")
    return runtimes[max(runtimes)]
