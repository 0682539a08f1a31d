"""Programs as users run them: PowerShell, and a scenario under another user."""

import subprocess

import pytest

from . import App, Lab, Process, Runtime, wait_until
from .containers import Image, as_user
from .paths import CACHE

POWERSHELL = CACHE / "powershell" / "bin" / "pwsh"
SCRIPT = """'ready'; $null = [Console]::ReadLine()
while ($true) { 1..200 | ForEach-Object { [pscustomobject]@{ Id = $_; Text = "item $_" -replace 'e', 'E' } } |
                Where-Object Id -gt 50 | Sort-Object Text | ConvertTo-Json | Out-Null }"""

needs_powershell = pytest.mark.skipif(not POWERSHELL.exists(), reason="PowerShell is not installed")


def start_powershell(lab: Lab) -> Process:
    """It starts to work when it is sent a line."""
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "HOME": str(lab.new_folder()),
             "DOTNET_ROOT": str(POWERSHELL.parents[1] / "lib" / "dotnet")}
    shell = lab.spawn([POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", SCRIPT], quiet, stdin=subprocess.PIPE,
                      bufsize=0)
    wait_until(lambda: shell.assert_running() or "ready" in shell.output(), "PowerShell to start")
    return shell


def start_as(lab: Lab, runtime: Runtime, scenario: str, uid: int) -> tuple[App, list[object]]:
    """The application, and a wrapper that runs dotprof as the same user."""
    if uid == 0:
        return lab.start_app(runtime, scenario), []
    image = Image(lab, runtime).folder
    user = [*as_user(uid), "sh", "-c"]
    app = lab.start_app(runtime, scenario, wrapper=[*user, 'shift 2 && exec "$0/dotnet" "$0/app/app.dll" "$@"', image])
    return app, [*user, 'shift && exec "$0/dotprof" "$@"', image]
