"""Runs the steps of tests/browser in a headless browser, and makes pages whose profile is known."""

import contextlib
import json
import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, Mapping

from . import BUILD, ROOT, Lab, Runtime

Profile = dict[str, Any]
TYPE_TITLES = {"cpu": "CPU", "alloc": "Allocations", "exceptions": "Exceptions", "heap": "Live heap"}
COMMANDS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
BROWSERS = list(COMMANDS)


class Browser(contextlib.AbstractContextManager):
    def __init__(self, name: str = "chromium") -> None:
        program = next(filter(None, map(shutil.which, COMMANDS[name])), None)
        assert program, f"{name} is not on PATH; `make test` installs it"
        self.name = name
        self._node = subprocess.Popen(["node", ROOT / "tests/browser/run.js", name, program], stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, encoding="utf-8")

    def run(self, module: str, steps: str, url: str, **given: object) -> Any:
        """Returns what the steps return. A picture of how they left the page goes to build/screenshots."""
        given.update(url=url, browser=self.name, screenshot=str(BUILD / "screenshots" / self.name / f"{steps}.png"))
        print(json.dumps([module, steps, given]), file=self._node.stdin, flush=True)
        answer = json.loads(self._node.stdout.readline() or '{"failure": "the browser has ended"}')
        if "failure" in answer:
            raise AssertionError(answer["failure"])
        return answer.get("result")

    def __exit__(self, *_: object) -> None:
        self._node.terminate()  # it closes the browser first
        self._node.communicate()


class BrowserPool(contextlib.ExitStack):
    """Starts each browser when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self._started: dict[str, Browser] = {}

    def get(self, name: str) -> Browser:
        if name not in self._started:
            self._started[name] = self.enter_context(Browser(name))
        return self._started[name]


def record_page(lab: Lab, runtime: Runtime) -> Path:
    """Any HTML output of dotprof."""
    path = lab.folder / "recorded.html"
    lab.dotprof("record", lab.start_app(runtime).pid, "-d", "100ms", "-o", path)
    return path


def page_with(recorded: Path, name: str, *profiles: Profile, by_count: bool = False) -> str:
    """The URL of a copy of `recorded` that holds other profiles."""
    contents = json.dumps({"title": name, "by_count": by_count, "profiles": profiles})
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
            "frames": [[name, name.rpartition(".")[0].split(".")[0], name.startswith("Shop.")] for name in frames],
            "nodes": nodes, "warnings": [], "remarks": [], "unattributed_bytes": 0, "sources": [], "unowned": [],
            "type_titles": TYPE_TITLES, "is_level": False, "noise": {"value": 0, "count": 0, "error": 0}, **facts}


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
