"""Reads traces with the newest TraceEvent, as an independent check."""

import json
import shutil
import subprocess
from pathlib import Path

from .compiler import compile_csharp, write_runtime_config
from .lab import Lab
from .nuget import nuget_package
from .programs import PROGRAMS
from .runtimes import newest_runtime


class TraceEvent:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._program = lab.new_folder("b") / "TraceEventDump.dll"
        package = nuget_package("Microsoft.Diagnostics.Tracing.TraceEvent", "4.0.0")
        libraries = [Path(shutil.copy(path, self._program.parent)) for path in package.glob("lib/netstandard2.0/*.dll")]
        write_runtime_config(self._program, newest_runtime())
        compile_csharp(self._program, [PROGRAMS / "TraceEventDump.cs"], newest_runtime(), libraries, executable=True)

    def read(self, trace: Path, part: str) -> tuple[list[dict], int]:
        """`part` is "events", for their fields, or "stacks". Gives the events, and how many were lost."""
        done = subprocess.run([newest_runtime().host, self._program, part, trace], capture_output=True, text=True,
                              env=self._lab.environment(self._program.parent, {}), check=False, timeout=600)
        assert done.returncode == 0, done.stderr
        *events, lost = map(json.loads, done.stdout.splitlines())
        return events, lost
