"""Reads traces with the newest TraceEvent, as an independent check."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Sequence

from .compiler import compile_csharp, write_runtime_config
from .lab import Lab
from .nuget import nuget_package
from .programs import PROGRAMS
from .runtimes import newest_runtime

VERSION = "4.0.0"


def compile_with_trace_event(program: Path, source: Path, more_packages: Sequence[tuple[str, str]] = ()) -> None:
    """For the newest runtime. The packages' libraries are copied beside the program."""
    packages = [("Microsoft.Diagnostics.Tracing.TraceEvent", VERSION), *more_packages]
    libraries = [Path(shutil.copy(path, program.parent))
                 for package in packages for path in nuget_package(*package).glob("lib/netstandard2.0/*.dll")]
    write_runtime_config(program, newest_runtime())
    compile_csharp(program, [source], newest_runtime(), libraries, executable=True)


class TraceEvent:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._program = lab.new_folder("b") / "TraceEventDump.dll"
        compile_with_trace_event(self._program, PROGRAMS / "TraceEventDump.cs")

    def read(self, trace: Path, part: str) -> tuple[list[dict], int]:
        """`part` is "events", for their fields, or "stacks". Gives the events, and how many were lost."""
        done = subprocess.run([newest_runtime().host, self._program, part, trace], capture_output=True, text=True,
                              env=self._lab.environment(self._program.parent, {}), check=False, timeout=600)
        assert done.returncode == 0, done.stderr
        *events, lost = map(json.loads, done.stdout.splitlines())
        return events, lost
