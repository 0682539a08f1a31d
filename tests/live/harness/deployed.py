"""What is true of the profiles of tests/apps/programs/Deployed.cs, in whichever form it is published."""

import json
import math
import re
from typing import Any

from . import App, Daemon, Folded, Lab
from .cpu_recording import KERNEL
from .marked_lines import marked_line

NAMESPACE = "Corner.Shop_Floor."
MAIN = (f"{NAMESPACE}Deployed.Main", f"{NAMESPACE}Deployed.Execute")
SHAPES = {f"{NAMESPACE}Till.{name}" for name in
          ("Drawer<T>..ctor", "Drawer<T>.get_Total", "Drawer<T>.Count", "Pick", "Shapes.lambda#0")}
SAMPLING = (*KERNEL, "--overhead", "100%")
LINES = re.compile(r" \(\S+:(\d+)(?:-(\d+))?\)$")


def on_line(profile: Folded, method: str, comment: str) -> Folded:
    """The stacks in which the method is on the marked line, or on a range of two that holds it."""
    marked = marked_line("programs/Deployed.cs", comment).pattern
    number = int(re.findall(r"\d+", marked)[-1])
    ranges = f"{number}|{number - 1}-{number}|{number}-{number + 1}"
    return profile.under(re.compile(rf"^{re.escape(NAMESPACE + method)} \(Deployed\.cs:({ranges})\)$"))


def without_lines(profile: Folded) -> Folded:
    plain = Folded()
    for stack, value in profile.stacks.items():
        plain.stacks[tuple(LINES.sub("", frame) for frame in stack)] += value
    return plain


def compute(app: App) -> None:
    app.call("Compute", 800)
    app.call("Shapes", 300)
    app.call("Clear", 200)


def assert_true_cpu(samples: Folded) -> None:
    """`samples` are counts, of a recording of compute()."""
    profile = without_lines(samples)
    taxes, rounds = (profile.under("Till.Compute").total_of(name) for name in ("Till.Add_Tax", "Till.Round"))
    assert taxes + rounds > 400, profile
    assert abs(taxes / (taxes + rounds) - 0.75) < 4 * math.sqrt(0.75 * 0.25 / (taxes + rounds)), profile
    chain = (*MAIN, f"{NAMESPACE}Till.Compute", f"{NAMESPACE}Till.Add_Tax")
    assert profile.where(lambda stack: stack[:4] == chain).total == taxes, profile.under("Till.Add_Tax")

    rounding = profile.under("Till.Shapes").under("Till.Round")
    callers = {stack[stack.index(f"{NAMESPACE}Till.Round") - 1] for stack in rounding.stacks}
    assert callers == SHAPES, rounding

    in_libc = profile.under("Store.Clear").where(lambda stack: not stack[-1].startswith(NAMESPACE))
    assert in_libc.total > 100, profile
    assert in_libc.total_of("Deployed.OnSmallThread.lambda#0") == in_libc.total, in_libc
    for mark in ("[truncated]", "[missing callers]", "[unknown]"):
        assert in_libc.total_of(mark) <= 0.01 * in_libc.total, in_libc


def assert_true_lines(samples: Folded) -> None:
    taxing = samples.under(re.compile(r"Till\.Add_Tax"))
    assert on_line(taxing, "Till.Compute", "calls Add_Tax").total == taxing.total > 0, taxing
    assert on_line(taxing, "Till.Add_Tax", "taxes").total > 0.95 * taxing.total, taxing


def listed(lab: Lab, app: App) -> dict[str, Any]:
    (row,) = json.loads(lab.dotprof("ps", "--json", "--include", f"pid:{app.pid}").stdout)["processes"]
    return row


def stored_series(daemon: Daemon) -> dict[str, Any]:
    """Empty until the history has a window."""
    result = daemon.run("vitals", "Deployed", "--json", check=False)
    processes = json.loads(result.stdout)["processes"] if result.returncode == 0 else []
    return processes[0]["series"] if processes else {}
