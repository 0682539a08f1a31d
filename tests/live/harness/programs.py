"""Compiles the stand-alone programs of tests/apps/programs, for tests that choose the language or the PDB's content."""

import subprocess
from pathlib import Path
from typing import Mapping, Optional

from .compiler import CORE, SOURCES, _compilers, _reference_assemblies, _sdk, write_runtime_config
from .lab import Lab
from .runtimes import Runtime

PROGRAMS = SOURCES / "programs"


def build_program(lab: Lab, runtime: Runtime, name: str, *options: str,
                  env: Optional[Mapping[str, str]] = None) -> Path:
    """`name` is a .cs or .vb file. `env` is the compiler's."""
    source = PROGRAMS / name
    output = lab.new_folder("b") / source.with_suffix(".dll").name
    is_basic = source.suffix == ".vb"
    compiler = _compilers(_sdk())[0].with_name("vbc.dll" if is_basic else "csc.dll")
    command = [_sdk().host, compiler, "-nologo", "-noconfig", "-nostdlib", "-optimize", f"-out:{output}", *options,
               *(["-vbruntime*"] if is_basic else []),
               *(f"-reference:{path}" for path in _reference_assemblies(_sdk(), CORE)), source]
    result = subprocess.run(command, env=lab.environment(output.parent, {"DOTNET_gcServer": "0", **(env or {})}),
                            capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    write_runtime_config(output, runtime)
    return output
