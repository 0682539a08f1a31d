"""Other programs read our files and report our totals; any name stays text; -o is forgiving and safe."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness import HARNESS, Folded, Lab, Recording

TYPES = ["cpu", "wall", "alloc", "heap", "exceptions", "locks"]
ALL_TYPES = [*TYPES, "await", "native"]  # the program that is recorded awaits nothing
ENDINGS = [".pb.gz", ".speedscope.json", ".txt", ".html"]
THROWS = 321


def outputs(name: str) -> list[str]:
    return [word for ending in ENDINGS for word in ("-o", name + ending)]


def pprof(*arguments: object) -> str:
    done = subprocess.run(["go", "tool", "pprof", *map(str, arguments)], capture_output=True, encoding="utf-8",
                          check=True)
    assert done.stderr == ""
    return done.stdout


def pprof_self(path: Path, *arguments: str) -> dict[str, int]:
    """What `pprof -top` gives each function as its own, in nanoseconds, bytes or throws."""
    unit = "B" if re.search(r"\.(alloc|heap)\.", path.name) else "ns"
    top = pprof("-top", "-nodefraction=0", f"-unit={unit}", *arguments, path)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +\S+ +\S+% +(.*)$", top, re.MULTILINE)
    return {name: int(flat) for flat, name in rows if int(flat)}


def speedscope(path: Path) -> list[dict[str, Any]]:
    script = HARNESS / "speedscope_totals.js"
    return json.loads(subprocess.run(["node", script, path], stdout=subprocess.PIPE, check=True).stdout)


def self_values(profile: Folded) -> dict[str, int]:
    values: dict[str, int] = {}
    for stack, value in profile.stacks.items():
        values[stack[-1]] = values.get(stack[-1], 0) + value
    return values


def nonzero(weights: dict[str, int]) -> dict[str, int]:
    return {name: weight for name, weight in weights.items() if weight}


@pytest.fixture(scope="module")
def recorded(module_lab, module_runtime) -> Recording:
    app = module_lab.start_app(module_runtime, "Throws", name="shop")
    recording = module_lab.record(app.pid, "-t", "all", "--cpu-frequency", 999, *outputs("p"))
    app.call("Invalid", THROWS)
    app.call("Sleepers", 500)
    app.call("NullReference", 3000)
    app.call("KeepAndContend")
    app.call("Collect")
    recording.stop()
    app.finish()
    return recording


@pytest.mark.parametrize("kind", TYPES)
def test_go_pprof_agrees_on_every_function(recorded, kind):
    expected = self_values(recorded.profile(kind))
    assert expected
    assert pprof_self(recorded.folder / f"p.{kind}.pb.gz") == expected


def test_go_pprof_counts_the_throws_and_merges_our_files(recorded):
    path = recorded.folder / "p.exceptions.pb.gz"
    assert pprof_self(path)["throw System.InvalidOperationException"] == THROWS
    assert pprof_self(path, str(path))["throw System.InvalidOperationException"] == 2 * THROWS
    assert pprof("-top", path).startswith("File: shop\n")
    assert "#dotprof" not in pprof("-top", path)


def test_speedscope_agrees_on_every_type_and_function(recorded):
    imported = {profile["name"]: profile for profile in speedscope(recorded.folder / "p.speedscope.json")}
    assert list(imported) == ALL_TYPES
    assert [profile["unit"] for profile in imported.values()] == [
        "nanoseconds", "nanoseconds", "bytes", "bytes", "none", "nanoseconds", "nanoseconds", "bytes"]
    assert imported["exceptions"]["self"]["throw System.InvalidOperationException"] == THROWS
    for kind in TYPES:
        assert imported[kind]["total"] == recorded.profile(kind).total
        assert nonzero(imported[kind]["self"]) == self_values(recorded.profile(kind))


@pytest.mark.parametrize("name", ["p.alloc.pb.gz", "profile.alloc.folded"])
def test_speedscope_reads_our_other_formats_too(recorded, name):
    (imported,) = speedscope(recorded.folder / name)
    assert imported["total"] == recorded.profile("alloc").total > 0


def test_the_table_names_the_type_and_the_method_that_throws(recorded):
    table = (recorded.folder / "p.txt").read_text()
    row = rf"^ +{THROWS} +\S+%  throw System.InvalidOperationException  <- Apps.Throws.ThrowInvalid \(100%\)$"
    assert re.search(row, table, re.MULTILINE)
    assert re.findall(r"^== (\w+):", table, re.MULTILINE) == ALL_TYPES


def assert_plain_text(data: bytes) -> str:
    text = data.decode("utf-8")
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    return text


def test_odd_names_stay_text_in_every_output(lab: Lab, runtime):
    env = {"LANG": "C", "LC_ALL": "C"}
    app = lab.start_app(runtime, "OddNames", env={"DOTPROF_SERVICE": "é計😀;\n\x1b[2J</script>\udcff"})
    app.call("Run")
    daemon = lab.start_daemon("-t", "all", "--overhead", "100%", targets=[app.pid], env=env)
    daemon.wait_for_windows(app.pid, 2)
    printed = [daemon.run("status").stdout, daemon.run("status", "--json").stdout]
    daemon.stop()

    report = ["report", "--state-dir", daemon.state_dir, "-t", "all"]
    done = lab.dotprof(*report, "-o", "-", "-o", "p.folded", *outputs("p"), env=env)
    printed += [done.stdout, done.stderr, lab.dotprof(*report, "none", check=False, env=env).stderr]
    assert "é計😀" in done.stdout.split("\n")[0]
    for data in [*(text.encode() for text in printed), (daemon.folder / "stderr").read_bytes(),
                 *(path.read_bytes() for path in lab.folder.glob("p.*") if path.suffix != ".gz")]:
        assert_plain_text(data)
    assert "<script>alert" not in (lab.folder / "p.html").read_text(encoding="utf-8")

    thrown = Folded.read(lab.folder / "p.exceptions.folded")
    ((*_, method, leaf), count) = thrown.stacks.most_common(1)[0]
    assert "Methodé計😀" in method and leaf.startswith("throw Typeé計😀") and leaf.endswith("</script>%s")
    (imported,) = [profile for profile in speedscope(lab.folder / "p.speedscope.json") if profile["unit"] == "none"]
    for values in (imported["self"], pprof_self(lab.folder / "p.exceptions.pb.gz")):
        assert values[leaf.replace(":", ";")] >= count
