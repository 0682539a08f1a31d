"""Builds the two programs, and reads the true causes from their source."""

import functools
import hashlib
import re
import shutil
from pathlib import Path

from harness import BUILD, CURRENT, Runtime, find_runtimes
from harness.compiler import compile_csharp, write_runtime_config

HERE = Path(__file__).resolve().parent
WEB, WORKER = "Storefront", "Fulfilment"


def sources(program: str) -> list[Path]:
    return sorted([*HERE.glob("common/*.cs"), *HERE.glob(f"{program.lower()}/*.cs")])


def marked_causes(program: str, case: str) -> list[dict]:
    """The lines that end in `// CASE: Class.Method`, each with the `calls` that are marked as `, calling` it."""
    marker = re.compile(rf"// {re.escape(case)}: ([\w.]+)(?:, calling (\S+))?$")
    marked = [(found[2], {"method": found[1], "file": path.name, "line": number})
              for path in sources(program) for number, line in enumerate(path.read_text().split("\n"), 1)
              if (found := marker.search(line))]
    return [{**cause, "calls": [call for callee, call in marked if callee == cause["method"]]}
            for callee, cause in marked if not callee]


@functools.cache
def build(program: str, runtime: Runtime) -> Path:
    """Returns the assembly: optimized, with a portable PDB beside it, and set to run on `runtime`."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources(program))).hexdigest()
    compiled = BUILD / "apps" / f"{program}-{digest[:12]}" / f"{program}.dll"
    if not compiled.exists():
        oldest = find_runtimes()[min(set(CURRENT) & set(find_runtimes()))]
        compile_csharp(compiled, sources(program), oldest, executable=True)
    installed = compiled.parent / str(runtime.major) / compiled.name
    if not installed.exists():
        installed.parent.mkdir(exist_ok=True)
        write_runtime_config(installed, runtime, web=program == WEB)
        for path in (compiled.with_suffix(".pdb"), compiled):
            shutil.copy(path, installed.parent)
    return installed
