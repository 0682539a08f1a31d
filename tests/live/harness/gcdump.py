"""Objects and bytes by type, from dotnet-gcdump and from a .dotheap file."""

import array
import collections
import functools
import re
import shutil
import struct
from pathlib import Path

from . import ROOT, App, Lab, newest_runtime
from .compiler import compile_csharp, write_runtime_config
from .paths import DOTNET_TOOLS

Totals = dict[str, tuple[int, int]]


def _add(totals: Totals, name: str, objects: int, size: int) -> None:
    """The two spell type arguments differently."""
    name = re.sub(r"`\d+", "", name).replace("<", "[").replace(">", "]")
    known = totals.get(name, (0, 0))
    totals[name] = (known[0] + objects, known[1] + size)


def gcdump_command(app: App, path: Path, patience_seconds: int, tools: Path = DOTNET_TOOLS) -> list[object]:
    """In a silent process, that tool can miss the dump's end. It then waits that long, and still gets all of it."""
    return ["env", f"TMPDIR={app.socket().parent}", "DOTNET_EnableDiagnostics=0", newest_runtime().host,
            tools / "dotnet-gcdump.dll", "collect", "-p", app.pid, "--timeout", patience_seconds, "-v", "-o", path]


@functools.cache
def _reader(lab: Lab) -> Path:
    tool = lab.new_folder("tool") / "GcDumpTypes.dll"
    libraries = [Path(shutil.copy(DOTNET_TOOLS / name, tool.parent))
                 for name in ("dotnet-gcdump.dll", "Microsoft.Diagnostics.FastSerialization.dll")]
    compile_csharp(tool, [ROOT / "tests/apps/tools/GcDumpTypes.cs"], newest_runtime(), libraries, executable=True,
                   framework_pattern="System.*")
    write_runtime_config(tool, newest_runtime())
    return tool


def gcdump_totals(lab: Lab, path: Path) -> Totals:
    """That tool splits a type by its objects' sizes, and has objects of no size for the roots."""
    reading = lab.spawn([newest_runtime().host, _reader(lab), path])
    assert reading.wait() == 0, reading.log()
    totals: Totals = {}
    for count, size, name in (line.split("\t") for line in reading.output().splitlines()):
        if int(size) > 0:
            _add(totals, re.sub(r" \(Bytes > \w+\)$", "", name), int(count), int(size))
    return totals


def dotheap_totals(path: Path) -> Totals:
    """By the description in daemon/heap/file.h. A nested type loses its classes, which the other tool does not know."""
    with open(path, "rb") as file:
        name_bytes, count, huge_count = struct.unpack_from("<3Q", file.read(272), 208)
        names = ["", *file.read(name_bytes).decode().split("\0")]
        types, sizes = array.array("I", file.read(4 * count)), array.array("I", file.read(4 * count))
        huge = dict(struct.iter_unpack("<2Q", file.read(16 * huge_count)))
    total: collections.Counter[int] = collections.Counter()
    for number, (name, size) in enumerate(zip(types, sizes)):
        total[name] += huge.get(number, size)
    totals: Totals = {}
    for name, objects in collections.Counter(types).items():
        _add(totals, re.sub(r"^[^[]*\+", "", names[name]), objects, total[name])
    return totals
