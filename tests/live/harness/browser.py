"""Runs the steps of tests/browser in headless Chromium, and makes pages whose profile is known."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, Mapping

from . import BUILD, ROOT, Lab, Runtime

Profile = dict[str, Any]
TYPE_TITLES = {"cpu": "CPU", "alloc": "Allocations", "exceptions": "Exceptions"}


def browse(module: str, steps: str, url: str, **given: object) -> str:
    """Returns what the steps print. A picture of how they left the page goes to build/screenshots."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH; `make test` installs it"
    given.update(url=url, chromium=chromium, screenshot=str(BUILD / "screenshots" / f"{steps}.png"))
    result = subprocess.run(["node", ROOT / "tests/browser/run.js", module, steps, json.dumps(given)], check=False,
                            capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def record_page(lab: Lab, runtime: Runtime) -> Path:
    """Any HTML output of dotprof."""
    path = lab.folder / "recorded.html"
    lab.dotprof("record", lab.start_app(runtime).pid, "-d", "100ms", "-o", path)
    return path


def page_with(recorded: Path, name: str, *profiles: Profile) -> str:
    """The URL of a copy of `recorded` that holds other profiles."""
    contents = json.dumps({"title": name, "by_count": False, "profiles": profiles})
    text, replaced = re.subn(r'(?<=id="profiles">)[^<]*', lambda _: contents, recorded.read_text(encoding="utf-8"))
    assert replaced == 1
    path = recorded.with_name(f"{name}.html")
    path.write_text(text, encoding="utf-8")
    return path.as_uri()


def profile_of(millions: Mapping[str, int], **facts: object) -> Profile:
    """From stacks such as "Root.Method;Leaf.Method", each one sample, with their ms or MB. Shop is the application."""
    frames: dict[str, int] = {}
    nodes: list[int] = []
    for stack, amount in millions.items():
        for depth, name in enumerate(stack.split(";")):
            nodes += [depth, frames.setdefault(name, len(frames)), 0, 0]
        nodes[-2:] = [1, amount * 10**6]
    return {"type": "cpu", "unit": "nanoseconds", "count_unit": "samples", "start_ms": 0, "end_ms": 0, "source": "",
            "frames": [[name, name.split(".")[0], name.startswith("Shop.")] for name in frames],
            "nodes": nodes, "warnings": [], "remarks": [], "unattributed_bytes": 0, "sources": [], "unowned": [],
            "type_titles": TYPE_TITLES, **facts}


def large_profile(size: int) -> Profile:
    """`size` methods in a bushy tree up to 100 deep, each with 1 ms of its own."""
    chance = random.Random(1)
    nodes: list[int] = []
    depth = -1
    for frame in range(size):
        depth = min(depth + 1, 99) if chance.random() < 0.8 else int((depth + 1) * chance.random() ** 0.1)
        nodes += [depth, frame, 1, 10**6]
    frames = [[f"Big.Type{frame % 1000}.Method{frame}", "Big", frame % 3 != 0] for frame in range(size)]
    return {**profile_of({}), "frames": frames, "nodes": nodes}
