"""The sample shop and its load generator, for tests and benchmarks that want a real ASP.NET Core application."""

import hashlib
from pathlib import Path
from typing import Sequence

from . import BUILD, CURRENT, HARNESS, ROOT, Lab, Process, Runtime, find_runtimes, wait_until
from .compiler import compile_csharp, write_runtime_config
from .locking import locked


class Shop:
    """Routes: GET /search?q=, /products/{id} and /products/{id}/similar, and POST /orders. Its service is `shop`.

    Each GET of /products/{id}/chart leaks 16 KiB of the heap, and of /products/{id}/thumbnail 32 KiB outside it.
    """

    def __init__(self, lab: Lab, runtime: Runtime, env: dict[str, str] | None = None,
                 wrapper: Sequence[object] = ()) -> None:
        self._lab = lab
        self._command = [runtime.host, build_shop(runtime)]
        self.process = lab.spawn([*wrapper, *self._command, "--urls", "http://127.0.0.1:0"], env)
        self.pid = self.process.pid
        self.url = self.process.first_line()

    def start_load(self, shoppers: int = 4, pause_ms: int = 5, leak: bool = False) -> Process:
        """Returns once requests are being answered. The generator prints "N visits" every second."""
        load = self._lab.spawn([*self._command, "load", self.url, shoppers, pause_ms, *["leak"] * leak],
                               {"DOTNET_EnableDiagnostics": "0"})
        wait_until(lambda: load.assert_running() or visits(load), "the first visit")
        return load

    def start_rush(self, seconds: int) -> Process:
        """Starves the thread pool, and ends by itself."""
        return self._lab.spawn([*self._command, "rush", self.url, seconds], {"DOTNET_EnableDiagnostics": "0"})


def visits(load: Process) -> int:
    """How many visits, of four requests each, the generator has reported."""
    lines = load.output().split("\n")[:-1]
    return int(lines[-1].split()[0]) if lines else 0


def build_shop(runtime: Runtime) -> Path:
    """Returns shop.dll."""
    sources = sorted((ROOT / "samples" / "shop").glob("*.cs"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [*sources, HARNESS / "compiler.py"])).hexdigest()
    assembly = BUILD / "apps" / f"shop-{runtime.major}-{digest[:12]}" / "shop.dll"
    with locked(assembly.parent / "lock"):
        if not assembly.exists():
            write_runtime_config(assembly, runtime, web=True)
            oldest = find_runtimes()[min(set(CURRENT) & set(find_runtimes()))]
            compile_csharp(assembly, sources, oldest, executable=True)
    return assembly
