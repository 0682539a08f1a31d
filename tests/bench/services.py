"""Three real services, each saturating one core, with its load on another."""

import os
import shutil
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from harness import App, Lab, Process, newest_runtime
from harness.compiler import compile_csharp, write_runtime_config
from harness.garnet import Garnet
from harness.nuget import nuget_package
from harness.shop import Shop

SERVICE_CORE, OTHER_CORE = sorted(os.sched_getaffinity(0))[:2]
QUICK_TIERS = {"DOTNET_TC_DelaySingleProcMultiplier": "1"}  # on one core the runtime would warm up ten times as slowly
WARM_UP_SECONDS = 20
CONNECTIONS = 16
SHOP_PATHS = ("/products/7", "/products/7", "/products/7/similar", "/search?q=blue")


@dataclass
class Service:
    name: str
    process: Process
    load: App


def pinned(core: int) -> list[object]:
    return ["taskset", "--cpu-list", core]


def start_load(lab: Lab, wrapper: Sequence[object] = ()) -> App:
    return lab.start_app(newest_runtime(), "Load", env={"DOTNET_EnableDiagnostics": "0"}, wrapper=wrapper)


def request_from_shop(load: App, shop: Shop, connections: int) -> None:
    for i in range(connections):
        load.call("Request", urllib.parse.urlsplit(shop.url).port, SHOP_PATHS[i % len(SHOP_PATHS)])


def saturate(lab: Lab, server: Shop) -> App:
    """On whichever cores it has. Returns once it is warm."""
    load = start_load(lab)
    request_from_shop(load, server, len(SHOP_PATHS))
    load.call("Sleep", 15000)
    return load


def shop(lab: Lab, wrapper: Sequence[object], env: Mapping[str, str]) -> Service:
    server, load = Shop(lab, newest_runtime(), dict(env), wrapper), start_load(lab, pinned(OTHER_CORE))
    request_from_shop(load, server, CONNECTIONS)
    return Service("the sample shop", server.process, load)


def garnet(lab: Lab, wrapper: Sequence[object], env: Mapping[str, str]) -> Service:
    server, load = Garnet(lab, env=dict(env), wrapper=wrapper), start_load(lab, pinned(OTHER_CORE))
    load.call("Commands", server.port, CONNECTIONS)
    return Service("Garnet", server.process, load)


def build_proxy(lab: Lab) -> Path:
    proxy = lab.new_folder("b") / "proxy.dll"
    libraries = [Path(shutil.copy(nuget_package(name, version) / f"lib/net8.0/{name}.dll", proxy.parent))
                 for name, version in (("Yarp.ReverseProxy", "2.3.0"), ("System.IO.Hashing", "8.0.0"))]
    write_runtime_config(proxy, newest_runtime(), web=True)
    compile_csharp(proxy, [Path(__file__).with_name("Proxy.cs")], newest_runtime(), libraries, executable=True)
    return proxy


def yarp(lab: Lab, wrapper: Sequence[object], env: Mapping[str, str]) -> Service:
    load = start_load(lab, pinned(OTHER_CORE))
    behind = f"http://127.0.0.1:{load.call('Serve')}"
    server = lab.spawn([*wrapper, newest_runtime().host, build_proxy(lab), behind], env)
    port = urllib.parse.urlsplit(server.first_line()).port
    for i in range(CONNECTIONS):
        load.call("Request", port, f"/items/{i}")
    return Service("YARP", server, load)


SERVICES = (shop, garnet, yarp)
