"""What a build shows of its interface and of a history, as plain data. tests/releases holds that of each release."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any, Iterator

from .daemon import Daemon
from .lab import Lab
from .paths import ROOT
from .runtimes import Runtime
from .web import fetch_ok, listening_url

RELEASES = ROOT / "tests" / "releases"
TYPES = ("cpu", "wall", "alloc", "heap", "exceptions", "locks")
UTC = {"TZ": "UTC"}

PPROF_ROUTES = ("profile", "wall", "exceptions", "heap", "allocs", "mutex")
ROUTES = [
    "GET /", "GET /assets/page.js", "GET /assets/page.css", "GET /healthz", "GET /metrics", "GET /api/status",
    "GET /api/process", "GET /api/process?target=SHOP.dll", "GET /api/process?service=none", "GET /api/targets",
    "GET /api/history/services", "GET /api/history/timeline?service=shop&since=1m&points=4",
    *(f"GET /api/history/profile?service=shop&type=alloc&count=true&format={name}"
      for name in ("pprof", "html", "speedscope", "folded", "text")),
    "GET /debug/pprof/", "GET /debug/pprof/allocs", "GET /debug/pprof/goroutine", "GET /debug/pprof/delta_heap",
    "GET /debug/pprof/delta_mutex", *(f"GET /debug/pprof/{name}?service=shop&seconds=0.1" for name in PPROF_ROUTES),
    "POST /api/set?target=shop", "POST /api/slice?types=cpu,alloc&seconds=0.1", "POST /api/slice/finish?key=none",
]


def fields(value: Any, path: str = "") -> Iterator[str]:
    """Each field of a JSON value with its kind, such as ".processes[].pid: number". A null fits any kind."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    yield path
    if value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def _flags(lab: Lab) -> Iterator[str]:
    overview = lab.dotprof("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\w+)  ", overview, re.M):
        text = lab.dotprof(command, "--help-all").stdout
        yield from (f"{command} {flag}" for flag in re.findall(r"^ {2,6}((?:-\w, )?--\S+(?: \S+)?)", text, re.M))


def _metrics(text: str) -> Iterator[str]:
    yield from re.findall(r"^# TYPE (.*)$", text, re.M)
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", text, re.M):
        yield f"{name} by {','.join(sorted(re.findall(r'([a-z_]+)=', labels)))}"


def _route(daemon: Daemon, route: str) -> Iterator[str]:
    method, path = route.split()
    body = daemon.folder / "answer"
    data = ["--data", '{"overhead": "100%"}'] if method == "POST" else []
    answer = subprocess.run(["curl", "--silent", "--unix-socket", daemon.state_dir / "control.sock", *data, "--output",
                             body, "--write-out", "%{http_code} %{content_type}", f"http://localhost{path}"],
                            capture_output=True, text=True, check=True).stdout
    yield f"{route} -> {answer}"
    if path == "/metrics":
        yield from (f"metric {line}" for line in _metrics(body.read_text()))
    elif "json" in answer or path.startswith("/api/slice?"):
        document = body.read_bytes() if "json" in answer else body.read_bytes().partition(b"\n")[0]
        yield from (f"{route} {field}" for field in fields(json.loads(document)))


def describe_interface(lab: Lab, runtime: Runtime) -> set[str]:
    """One line for each flag, setting, JSON field, metric and route."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        return _describe(lab, runtime, f"http://127.0.0.1:{deaf.getsockname()[1]}")


def _describe(lab: Lab, runtime: Runtime, push_url: str) -> set[str]:
    app = lab.start_app(runtime, "Harm", name="shop")
    app.call("Churn", 2, 1)
    daemon = lab.start_daemon("-t", ",".join(TYPES), "--overhead", "100%", "--push", push_url,
                              targets=[app.pid], window="300ms")
    daemon.wait_until_attached(app.pid)
    app.call("Collect")
    daemon.wait_for_windows(app.pid, 4)
    events = lab.dotprof("events", app.pid, "-d", "300ms", "--stacks", "--providers",
                         "Microsoft-Windows-DotNETRuntime:0x8000:2").stdout
    documents = {
        "settings": json.loads(lab.dotprof("daemon", "--check-config").stdout),
        "ps --json": json.loads(lab.dotprof("ps", "--json", "--include", f"pid:{app.pid}").stdout),
        "status --json": daemon.status(),
        "events": [event for event in map(json.loads, events.splitlines()) if event["id"] == 80],
    }
    return {*(f"flag {flag}" for flag in _flags(lab)),
            *(f"{name} {field}" for name, document in documents.items() for field in fields(document)),
            *(line for route in ROUTES for line in _route(daemon, route))}


def copy_history(lab: Lab, release: Path) -> Path:
    state_dir = lab.new_folder("history")
    shutil.copy(release / "profiles.db", state_dir)
    return state_dir


def report(lab: Lab, state_dir: Path, arguments: str) -> str:
    """`arguments` end in the ending of the file to write."""
    *words, ending = arguments.split()
    output = lab.new_folder() / f"report{ending}"
    lab.dotprof("report", "--state-dir", state_dir, *words, "-o", output, env=UTC)
    lines = output.read_text(encoding="utf-8").splitlines(keepends=True)
    return "".join(sorted(lines) if ending == ".folded" else lines)


def serve_history(lab: Lab, state_dir: Path) -> tuple[Daemon, str]:
    """A daemon that follows nothing and keeps all that the history holds, and its address."""
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--history-age", "3650d", state_dir=state_dir,
                              config={"include": [lab.folder.name]})
    return daemon, listening_url(daemon)


def fetch_json(url: str) -> Any:
    return json.loads(fetch_ok(url))
