"""The forms in which an application can be deployed, made without MSBuild's start-up time."""

import functools
import shutil
from pathlib import Path

from . import ROOT, Lab, Runtime, find_runtimes
from .compiler import compile_csharp, write_runtime_config
from .nuget import nuget_package

CROSSGEN = "Microsoft.NETCore.App.Crossgen2.linux-x64"
HOST = "Microsoft.NETCore.App.Host.linux-x64"
CROSSGEN_VERSIONS = {8: "8.0.30", 9: "9.0.19", 10: "10.0.12", 11: "11.0.0"}


def crossgen(lab: Lab, runtime: Runtime, assembly: Path, image: Path, *options: str) -> None:
    tools = nuget_package(CROSSGEN, CROSSGEN_VERSIONS[runtime.major]) / "tools"
    native = tools / "crossgen2"
    command = [native] if native.exists() else [runtime.host, tools / "crossgen2.dll"]
    references = [f"-r:{folder}/*.dll" for folder in sorted(runtime.root.glob(f"shared/*/{runtime.major}.*"))]
    run = lab.spawn([*command, assembly, "-O", "-o", image, *options, *references],
                    {"DOTNET_ROOT": str(runtime.root), "DOTNET_ROLL_FORWARD": "Major"})
    assert run.wait() == 0, run.log()


def precompile(lab: Lab, runtime: Runtime, assembly: Path) -> None:
    """Replaces the assembly by its ReadyToRun image."""
    image = lab.new_folder("image") / assembly.name
    crossgen(lab, runtime, assembly, image)
    assembly.unlink()
    shutil.move(image, assembly)


@functools.cache
def _publisher(lab: Lab) -> list[Path]:
    sdk, tool = find_runtimes()[8], lab.new_folder("tool") / "Publish.dll"
    library = shutil.copy(next(sdk.root.glob("sdk/*/Microsoft.NET.HostModel.dll")), tool.parent)
    compile_csharp(tool, [ROOT / "tests/apps/tools/Publish.cs"], sdk, [library], executable=True)
    write_runtime_config(tool, sdk)
    return [sdk.host, tool]


def add_host(lab: Lab, runtime: Runtime, entry: Path, *bundling: object, host: str = "apphost") -> Path:
    """Puts a program that runs `entry` beside it."""
    packs = list(runtime.root.glob("packs/Microsoft.NETCore.App.Host.*/*")) or [nuget_package(HOST, runtime.version)]
    template = next(packs[0].glob(f"runtimes/*/native/{host}"))
    run = lab.spawn([*_publisher(lab), template, entry.parent, entry.stem, *bundling])
    assert run.wait() == 0, run.log()
    return entry.with_suffix("")


def bundle(lab: Lab, runtime: Runtime, entry: Path, options: str = "None", host: str = "apphost") -> Path:
    """Packs the folder of `entry` into one program, in a folder of its own. `options` are the SDK's BundleOptions."""
    folder = lab.new_folder("bundled")
    add_host(lab, runtime, entry, folder, options, host=host)
    return folder / entry.stem
