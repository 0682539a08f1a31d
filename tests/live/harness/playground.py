"""A machine as the manual imagines it: a busy shop, a daemon with some history, and the files that examples name.

It has its own PID and network namespaces, /tmp, /run and /var/lib, so an example can reach nothing else.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path

from . import DOTPROF, ROOT, Lab, Process, Runtime, wait_until
from .compiler import compile_csharp, write_runtime_config
from .containers import child_of
from .paths import DOTNET_TOOLS
from .waiting import TIMEOUT

DOTNET_TRACE = DOTNET_TOOLS / "dotnet-trace.dll"
VERSIONS = ("1.4.0", "2.1.0")

# Inside, the lab's folder is /mnt. The first process reaps the others.
_BOOT = """set -e
mount --bind "$0" /mnt
for folder in /tmp /run /var/lib; do mount -t tmpfs none $folder; done
mount --bind /mnt/hosts /etc/hosts
ip link set lo up
echo ready >&2
while :; do sleep 1000 & wait; done"""

_ORDER_EVENTS = """
[System.Diagnostics.Tracing.EventSource(Name = "Shop.Orders")]
sealed class OrderEvents : System.Diagnostics.Tracing.EventSource
{
    static readonly OrderEvents Log = new();
    static System.Threading.Timer timer;
    public void PayStart(int order) => WriteEvent(1, order);
    public void PayStop(int order) => WriteEvent(2, order);
    [System.Runtime.CompilerServices.ModuleInitializer]
    internal static void Start() { Pay(null); timer = new(Pay, null, 100, 100); }
    static void Pay(object state) { Log.PayStart(17); Log.PayStop(17); }
}"""

# Stands for every program that an example starts, since it ends by itself.
_BENCH = """
long sum = 0;
for (int i = 0; i < 50_000_000; i++)
    sum += i % 1000 == 0 ? i.ToString().Length : sum % 7;
System.Console.WriteLine(sum);"""

_INPUTS = """set -e
dotprof record shop -d 2s -o shop.pb.gz
for name in old new main branch tests; do cp shop.pb.gz $name.pb.gz; done
dotnet-trace collect -p $pid --duration 00:00:02 -o shop.nettrace \
    --providers Microsoft-DotNETCore-SampleProfiler,Microsoft-Windows-DotNETRuntime:0x8000000C019:5
for name in old new; do cp shop.nettrace $name.nettrace; done
gzip -k shop.nettrace
dotprof snapshot shop --force -o before.dotheap"""


class Playground:
    """Version 1.4.0 of the shop has run beside 2.1.0, and has ended. `middle` splits the history of 2.1.0 in two."""

    def __init__(self, lab: Lab, runtime: Runtime) -> None:
        self._lab = lab
        self._inputs = lab.new_folder("inputs")
        self._install(runtime)
        boot = lab.spawn(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "bash", "-c", _BOOT,
                          lab.folder])
        boot.wait_for_log("ready")
        self._first_pid = child_of(boot)
        self._env = {"PATH": f"/mnt/bin:{runtime.root}:{os.environ['PATH']}", "HOME": "/mnt/home", "LANG": "C.UTF-8",
                     "DOTPROF_CPU_FREQUENCY": "999",  # so that a second of samples has the methods that examples name
                     "DOTNET_GCHeapHardLimit": "20000000", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
                     "GOCACHE": subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()}
        self.began = time.time()
        daemon = self._start("dotprof daemon -t all --window 1s --min-process-age 0s --overhead 100% --listen 6060")
        old = self._start_shop("1.4.0", "http://127.0.0.1:5081")
        self.pid = self._start_shop("2.1.0", "http://127.0.0.1:5080")
        for version in VERSIONS:
            self._wait_for_success(f"dotprof report shop --where version={version} --by pid --per request")
        self.check(f"kill {old}")
        wait_until(lambda: f"left shop (pid {old})" in daemon.log(), "1.4.0 to end")
        self.middle = time.time()
        self.check(f"pid={self.pid}; {_INPUTS}", self._inputs)
        self._wait_for_success(f"dotprof report shop --since @{self.middle + 2:.0f}")

    def new_folder(self) -> Path:
        """One with the files that examples read."""
        return shutil.copytree(self._inputs, self._lab.new_folder("example"), dirs_exist_ok=True)

    def run(self, script: str, folder: Path | None = None) -> subprocess.CompletedProcess:
        return subprocess.run(self._command(script, folder), stdin=subprocess.DEVNULL, capture_output=True,
                              encoding="utf-8", timeout=TIMEOUT, check=False)

    def check(self, script: str, folder: Path | None = None) -> str:
        result = self.run(script, folder)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout

    def _command(self, script: str, folder: Path | None = None) -> list[str]:
        inside = "/mnt" / (folder or self._lab.folder).relative_to(self._lab.folder)
        return ["nsenter", "--target", str(self._first_pid), "--pid", "--mount", "--net", "env", "-i",
                f"--chdir={inside}", *(f"{name}={value}" for name, value in self._env.items()),
                "bash", "-o", "pipefail", "-c", script]

    def _start(self, command: str) -> Process:
        return self._lab.spawn(self._command(f"echo $$; exec {command}"))

    def _start_shop(self, version: str, url: str) -> int:
        shop = self._start(f"dotnet {version}/shop.dll --urls {url}")
        wait_until(lambda: shop.assert_running() or url in shop.output(), "the shop to listen")
        self._start(f"env DOTNET_EnableDiagnostics=0 DOTPROF_SERVICE=load dotnet {version}/shop.dll load {url} 2 40")
        return int(shop.output().split()[0])

    def _wait_for_success(self, command: str) -> None:
        wait_until(lambda: self.run(command).returncode == 0, command, interval=0.5)

    def _install(self, runtime: Runtime) -> None:
        folder = self._lab.folder
        (folder / "hosts").write_text("127.0.0.1 localhost pyroscope\n")
        shutil.copytree(ROOT / "samples/shop", folder / "home/src/shop")
        (folder / "home/.curlrc").write_text("--fail-with-body\n--silent\n")
        shutil.copy(ROOT / "systemd/config.json", self._inputs)
        (folder / "bin").mkdir()
        shutil.copy(DOTPROF, folder / "bin/dotprof")
        trace = f"env DOTNET_EnableDiagnostics=0 dotnet --roll-forward Major {DOTNET_TRACE}"
        for name, command in {"sudo": "", "dotnet-trace": trace}.items():
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / "bin" / name).chmod(0o755)

        shop = sorted((ROOT / "samples/shop").glob("*.cs"))
        for version in VERSIONS:
            _build(folder / version / "shop.dll", runtime,
                   f'[assembly: System.Reflection.AssemblyInformationalVersion("{version}")]{_ORDER_EVENTS}', shop)
        _build(self._inputs / "app.dll", runtime, _BENCH + _ORDER_EVENTS, [])
        for name in ("shop", "tool", "main/Bench", "branch/Bench"):
            (self._inputs / name).parent.mkdir(exist_ok=True)
            for ending in (".dll", ".runtimeconfig.json"):
                shutil.copy(self._inputs / f"app{ending}", self._inputs / f"{name}{ending}")


def _build(assembly: Path, runtime: Runtime, source: str, more_sources: list[Path]) -> None:
    assembly.parent.mkdir(exist_ok=True)
    assembly.with_suffix(".cs").write_text(source)
    compile_csharp(assembly, [assembly.with_suffix(".cs"), *more_sources], runtime, executable=True)
    write_runtime_config(assembly, runtime, web=bool(more_sources))
