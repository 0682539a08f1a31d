"""tests/apps/programs/Deployed.cs, published by `dotnet publish` in each form that an application can have."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import Sequence

from .app import App
from .lab import Env, Lab
from .locking import locked
from .paths import CACHE, ROOT
from .runtimes import find_runtimes

SOURCE = ROOT / "tests/apps/programs/Deployed.cs"
SELF_CONTAINED = {"SelfContained": "true"}
SINGLE_FILE = {**SELF_CONTAINED, "PublishSingleFile": "true"}
TRIMMED = {**SELF_CONTAINED, "PublishTrimmed": "true"}
COMPOSITE = {"PublishReadyToRun": "true", "PublishReadyToRunComposite": "true"}
FORMS = {
    "self-contained": SELF_CONTAINED,
    "single-file": SINGLE_FILE,
    "compressed": {**SINGLE_FILE, "EnableCompressionInSingleFile": "true"},
    "trimmed": {**TRIMMED, "EventSourceSupport": "false"},
    "ready-to-run": {**SELF_CONTAINED, "PublishReadyToRun": "true"},
    # The framework is in the image too. Trimming makes that a matter of seconds.
    "composite": {**TRIMMED, **COMPOSITE, "EventSourceSupport": "true"},
    "single-file-composite": {**SINGLE_FILE, **TRIMMED, **COMPOSITE},
    "musl": {**SELF_CONTAINED, "RuntimeIdentifier": "linux-musl-x64"},
    "aot": {"PublishAot": "true"},
    "aot-nameless": {"PublishAot": "true", "StackTraceSupport": "false"},
    "aot-events": {"PublishAot": "true", "EventSourceSupport": "true"},
}


def publish(form: str, major: int = 10) -> Path:
    """The program. It is kept until its source or its project changes, so do not change its folder."""
    properties = {"OutputType": "Exe", "TargetFramework": f"net{major}.0", "RuntimeIdentifier": "linux-x64",
                  "InvariantGlobalization": "true", "NuGetAudit": "false", "EnableDefaultCompileItems": "false",
                  "EnableAotAnalyzer": "false", "EnableTrimAnalyzer": "false", "RunAnalyzers": "false", **FORMS[form]}
    project = "".join(['<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>',
                       *(f"<{name}>{value}</{name}>" for name, value in properties.items()),
                       f'</PropertyGroup><ItemGroup><Compile Include="{SOURCE.name}"/></ItemGroup></Project>'])
    folder = CACHE / "forms" / f"{form}-{major}"
    folder.mkdir(parents=True, exist_ok=True)
    key = hashlib.sha256(project.encode() + SOURCE.read_bytes()).hexdigest()
    stamp = folder / "published"
    with locked(folder.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_text() != key:
            _publish(project, folder)
            stamp.write_text(key)
    return folder / "out" / SOURCE.stem


def _publish(project: str, folder: Path) -> None:
    sdk = find_runtimes()[10]
    shutil.rmtree(folder)
    folder.mkdir()
    shutil.copy(SOURCE, folder)
    (folder / f"{SOURCE.stem}.csproj").write_text(project)
    result = subprocess.run([sdk.host, "publish", "-o", "out", f"-p:RestorePackagesPath={CACHE / 'nuget'}",
                             "--disable-build-servers"], cwd=folder, capture_output=True, text=True, check=False,
                            timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    for leftover in ("bin", "obj"):
        shutil.rmtree(folder / leftover)


def start(lab: Lab, command: Sequence[object], env: Env = None) -> App:
    """Returns once the program takes commands."""
    folder = lab.new_folder("a")
    app = lab.own(App(command, folder, lab.environment(folder, env)))
    app.call("Pid")
    return app


def musl_environment(lab: Lab) -> dict[str, str]:
    """Debian has musl, but no C++ runtime built for it. So its own is loaded, with what that needs of glibc."""
    folder = lab.new_folder("musl")
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        found = subprocess.run(["gcc", f"-print-file-name={name}"], capture_output=True, text=True, check=True)
        (folder / name).symlink_to(Path(found.stdout.strip()).resolve())
    subprocess.run(["musl-gcc", "-shared", "-fPIC", "-O1", "-D_GNU_SOURCE", "-o", folder / "ld-linux-x86-64.so.2",
                    Path(__file__).with_name("glibc_on_musl.c")], check=True)
    return {"LD_LIBRARY_PATH": str(folder)}
