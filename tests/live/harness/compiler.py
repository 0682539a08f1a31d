"""Compiles tests/apps by calling the C# compiler directly, which takes a fraction of MSBuild's time."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Sequence

from .locking import locked
from .nuget import nuget_package
from .paths import BUILD, ROOT
from .runtimes import CURRENT, Runtime, find_runtimes, newest_runtime

SOURCES = ROOT / "tests" / "apps"
ENTRY = SOURCES / "host" / "Entry.cs"
CORE = "Microsoft.NETCore.App"
WEB = "Microsoft.AspNetCore.App"
ASYNC_COMPILER = ("Microsoft.Net.Compilers.Toolset", "5.12.0")


def build_app(runtime: Runtime, name: str = "app", web: bool = False) -> Path:
    """Returns NAME.dll, which runs every scenario on `runtime`. Compiles only what is not there yet."""
    portable = runtime.major < min(CURRENT)
    target = runtime if portable or runtime.runtime_async else _sdk()
    sources = _scenario_sources(portable)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [*sources, ENTRY, Path(__file__)])).hexdigest()
    folder = BUILD / "apps" / f"{target.major}-{digest[:12]}"
    library, entry = folder / "Scenarios.dll", folder / f"{name}.dll"
    installed = folder / f"{name}-{runtime.major}{'-web' if web else ''}" / entry.name
    with locked(folder / "lock"):
        if not library.exists():
            compile_csharp(library, sources, target)
        if not entry.exists():
            compile_csharp(entry, [ENTRY], target, [library], executable=True)
        if not installed.exists():
            installed.parent.mkdir(exist_ok=True)
            write_runtime_config(installed, runtime, web)
            for path in (library, library.with_suffix(".pdb"), entry.with_suffix(".pdb")):
                shutil.copy(path, installed.parent)
            os.link(entry, installed)
    return installed


def build_versioned(folder: Path, runtime: Runtime, number: str, informal: str, web: bool = False) -> Path:
    """The scenarios, as the assembly `till` with versions of its own."""
    scenarios = build_app(runtime).with_name("Scenarios.dll")
    for path in (scenarios, scenarios.with_suffix(".pdb")):
        (folder / path.name).symlink_to(path)
    (folder / "Entry.cs").write_text(f"""
        [assembly: System.Reflection.AssemblyVersion("{number}")]
        [assembly: System.Reflection.AssemblyInformationalVersion("{informal}")]
        static class Entry {{ static int Main(string[] args) => Apps.Host.Run(args); }}""")
    compile_csharp(folder / "till.dll", [folder / "Entry.cs"], runtime, [scenarios], executable=True)
    write_runtime_config(folder / "till.dll", runtime, web)
    return folder / "till.dll"


def compile_csharp(output: Path, sources: Sequence[Path], target: Runtime, references: Sequence[Path] = (),
                   executable: bool = False, options: Sequence[str] = ("-debug:portable",),
                   framework_pattern: str = "*") -> None:
    """Compiles against the reference assemblies of `target`. `output` appears whole or not at all, after its PDB."""
    framework = [path for pack in (CORE, WEB) for path in _reference_assemblies(target, pack)
                 if path.match(framework_pattern)]
    unfinished = output.parent / "unfinished" / output.name
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    command = [*_compiler_for(target), "-nologo", "-noconfig", "-nostdlib", "-optimize", "-unsafe",
               "-deterministic", "-warnaserror", "-nowarn:1701,1702", f"-out:{unfinished}",
               "-target:exe" if executable else "-target:library", *options,
               *(["-define:NET8_0_OR_GREATER"] if target.major >= 8 else []),
               *(f"-reference:{path}" for path in [*framework, *references]), *sources]
    settings = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_EnableDiagnostics": "0", "DOTNET_gcServer": "0",
                "DOTNET_TieredPGO": "0"}
    result = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{output.name} does not compile:\n{result.stdout}{result.stderr}")
    with contextlib.suppress(FileNotFoundError):
        unfinished.with_suffix(".pdb").rename(output.with_suffix(".pdb"))
    unfinished.rename(output)


def write_runtime_config(assembly: Path, runtime: Runtime, web: bool = False) -> None:
    """Makes `dotnet ASSEMBLY` run on this major version."""
    options = {"framework": {"name": WEB if web else CORE, "version": f"{runtime.major}.0.0"},
               "rollForward": "LatestMinor", "configProperties": {"System.Globalization.Invariant": True}}
    assembly.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))


def _scenario_sources(portable: bool) -> list[Path]:
    patterns = ["host/*.cs", "portable/*.cs"] + ([] if portable else ["*.cs"])
    return [path for pattern in patterns for path in sorted(SOURCES.glob(pattern)) if path != ENTRY]


def _compiler_for(target: Runtime) -> list[object]:
    if not target.runtime_async:
        return [_sdk().host, _compilers(_sdk())[0]]
    compiler = nuget_package(*ASYNC_COMPILER) / "tasks/netcore/bincore/csc.dll"
    obsolete = "CS0618,SYSLIB0057,ASPDEPR004,ASPDEPR008"  # the sources are written for .NET 8
    return [newest_runtime().host, compiler, "-features:runtime-async=on", f"-nowarn:{obsolete}"]


def _compilers(runtime: Runtime) -> list[Path]:
    return sorted(runtime.root.glob(f"sdk/{runtime.major}.*/Roslyn/bincore/csc.dll"))


def _reference_assemblies(runtime: Runtime, pack: str) -> list[Path]:
    versions = sorted(runtime.root.glob(f"packs/{pack}.Ref/{runtime.major}.*"))
    if not versions and runtime.major >= min(CURRENT):
        versions = [nuget_package(f"{pack}.Ref", runtime.version)]
    return sorted(versions[-1].glob("ref/*/*.dll")) if versions else []


@functools.cache
def _sdk() -> Runtime:
    """The oldest current SDK, so that what it compiles runs on all the later ones."""
    for major, runtime in sorted(find_runtimes().items()):
        if major >= min(CURRENT) and _compilers(runtime):
            return runtime
    raise RuntimeError("the test applications need a .NET SDK, 8 or later: `make test` installs one")
