"""Garnet, Microsoft's cache server, as it comes from NuGet."""

from typing import Sequence

from . import Lab, newest_runtime, wait_until
from .nuget import nuget_package
from .web import free_ports

VERSION = "2.2.13"


class Garnet:
    """It listens on loopback, and keeps 256 MiB of data at most. Its service is `GarnetServer`."""

    def __init__(self, lab: Lab, *options: object, env: dict[str, str] | None = None,
                 wrapper: Sequence[object] = ()) -> None:
        server = nuget_package("garnet-server", VERSION) / "tools/net10.0/any/GarnetServer.dll"
        (self.port,) = free_ports(1)
        self.process = lab.spawn([*wrapper, newest_runtime().host, server, "--bind", "127.0.0.1", "--port", self.port,
                                  "--memory", "256m", "--index", "16m", *options], env)
        self.pid = self.process.pid
        wait_until(lambda: self.process.assert_running() or "Ready to accept" in self.process.output(), "Garnet")
