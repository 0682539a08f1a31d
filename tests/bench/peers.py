"""Microsoft's diagnostic tools, each following one process until it is told to stop."""

import contextlib
import signal
import threading
import urllib.request
from pathlib import Path
from typing import Iterator

from harness import Lab, Process, newest_runtime, wait_until
from harness.nuget import nuget_package
from harness.paths import CACHE
from harness.web import free_ports

TOOLS_VERSION = "10.0.750501"
MONITOR = CACHE / "dotnet-monitor"


def tool(name: str, *arguments: object) -> list[object]:
    program = next(nuget_package(name, TOOLS_VERSION).glob(f"tools/*/any/{name}.dll"))
    return [newest_runtime().host, program, *arguments]


def beside(process: Process) -> dict[str, str]:
    """The tools look for a process's socket in their own TMPDIR."""
    return {"TMPDIR": str(process.folder)}


@contextlib.contextmanager
def _collecting(lab: Lab, process: Process, name: str, output: Path) -> Iterator[Process]:
    collector = lab.spawn(tool(name, "collect", "-p", process.pid, "-o", output), beside(process))
    wait_until(lambda: collector.assert_running() or output.exists(), f"{name} to start")
    yield collector
    collector.assert_running()
    collector.signal(signal.SIGTERM)
    collector.wait()


def dotnet_trace(lab: Lab, process: Process) -> contextlib.AbstractContextManager[Process]:
    return _collecting(lab, process, "dotnet-trace", lab.new_folder() / "peer.nettrace")


def dotnet_counters(lab: Lab, process: Process) -> contextlib.AbstractContextManager[Process]:
    return _collecting(lab, process, "dotnet-counters", lab.new_folder() / "peer.csv")


def monitor_port(lab: Lab) -> dict[str, str]:
    """The environment of a process that `dotnet_monitor` is to follow."""
    return {"DOTNET_DiagnosticPorts": f"{lab.new_folder() / 'monitor.sock'},nosuspend"}


def _port_of(process: Process) -> Path:
    settings = Path(f"/proc/{process.pid}/environ").read_text()
    return Path(settings.partition("DOTNET_DiagnosticPorts=")[2].partition(",")[0])


def _discard(reply) -> None:
    with contextlib.suppress(Exception):  # it breaks off when the monitor is ended
        while reply.read(1 << 20):
            pass


@contextlib.contextmanager
def dotnet_monitor(lab: Lab, process: Process) -> Iterator[Process]:
    """It passes a trace of the CPU on."""
    url = f"http://127.0.0.1:{free_ports(1)[0]}"
    monitor = lab.spawn([MONITOR / "lib/dotnet/dotnet", MONITOR / "libexec/dotnet-monitor/dotnet-monitor.dll",
                         "collect", "--no-auth", "--urls", url, "--metrics", "false", "--diagnostic-port",
                         _port_of(process)], {"HOME": str(lab.folder)})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def start_trace():
        monitor.assert_running()
        with contextlib.suppress(OSError):
            return direct.open(f"{url}/trace?pid={process.pid}&profile=Cpu&durationSeconds=-1")
    reader = threading.Thread(target=_discard, args=[wait_until(start_trace, "dotnet-monitor", interval=0.5)])
    reader.start()
    try:
        yield monitor
    finally:
        monitor.kill()
        reader.join()
        _port_of(process).unlink(missing_ok=True)
