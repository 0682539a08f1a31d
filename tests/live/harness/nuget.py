"""Packages from NuGet that are used as files: compilers, runtime packs and tools."""

import subprocess
import tempfile
from pathlib import Path

from .locking import locked
from .paths import CACHE
from .runtimes import find_runtimes


def nuget_package(name: str, version: str) -> Path:
    """The folder of the unpacked package. The first use restores it."""
    packages = CACHE / "nuget"
    unpacked = packages / name.lower() / version
    with locked(packages / f"{name.lower()}.lock"):
        if not (unpacked / ".nupkg.metadata").exists():
            _restore(name, version, packages)
    return unpacked


def _restore(name: str, version: str, packages: Path) -> None:
    sdk = max((found for found in find_runtimes().values() if (found.root / "sdk").is_dir()), key=lambda r: r.major)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "download.csproj").write_text(
            f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net{sdk.major}.0</TargetFramework>'
            f'</PropertyGroup><ItemGroup><PackageDownload Include="{name}" Version="[{version}]"/></ItemGroup>'
            '</Project>')
        subprocess.run([sdk.host, "restore", folder, "--packages", packages, "--disable-build-servers"], check=True,
                       timeout=600)
