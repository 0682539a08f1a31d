"""`dotprof diff` and `convert` on files that a build would have saved."""

import gzip
import re
from pathlib import Path

import pytest

from harness import Folded, Lab, Runtime, wait_until

ROUNDS = 1500
BUILDS = {"good": (ROUNDS, 1, 0), "again": (ROUNDS, 1, 0), "slow": (ROUNDS, 8, 0), "audited": (ROUNDS, 1, 20)}
EXCEPTION_KEYWORD = 0x8000


@pytest.fixture(scope="module")
def runs(module_lab: Lab, module_runtime: Runtime) -> Path:
    """A folder with BUILD.TYPE.pb.gz and BUILD.TYPE.folded."""
    for name, work in BUILDS.items():
        module_lab.dotprof("record", "-t", "cpu,alloc,exceptions", "--cpu-frequency", 999, "-o", f"{name}.pb.gz", "-o",
                           f"{name}.folded", "--", *module_lab.app_command(module_runtime, "Batch", ("Run", *work)))
    return module_lab.folder


def diff(lab, *arguments, status=0, **options):
    result = lab.dotprof("diff", *arguments, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def regressed(result):
    return re.findall(r"^Regressed: (\S+),", result.stdout, re.M)


@pytest.mark.parametrize("kind, share", [("cpu", "40%"), ("alloc", "20%"), ("exceptions", "0%")])
def test_two_runs_of_one_program_pass(lab, runs, kind, share):
    result = diff(lab, runs / f"good.{kind}.pb.gz", runs / f"again.{kind}.pb.gz", "--fail-above", share)
    assert f"== {kind}: passed" in result.stdout


@pytest.mark.parametrize("kind", ["cpu", "alloc"])
@pytest.mark.parametrize("build, method", [("slow", "Apps.Batch.Render"), ("audited", "Apps.Batch.Audit")])
def test_a_method_that_grew_or_is_new_fails_the_build(lab, runs, kind, build, method):
    files = runs / f"good.{kind}.pb.gz", runs / f"{build}.{kind}.pb.gz"
    assert regressed(diff(lab, *files, "--fail-above", "30%", status=1))[0] == method
    assert regressed(diff(lab, *files, "--fail-above", "30%", "--lines", "-o", "d.html", status=1))[0] == method
    assert method in (lab.folder / "d.html").read_text()
    assert re.search(rf"GREW.*\n.*{method}\n", diff(lab, *files).stdout)
    diff(lab, *files, "--fail-above", "5000%")
    assert method not in regressed(lab.dotprof("diff", *files, "--fail-above", "30%", "--ignore", method, check=False))
    assert method not in regressed(lab.dotprof("diff", *reversed(files), "--fail-above", "30%", check=False))


def test_whole_runs_go_by_their_totals(lab, runs):
    files = runs / "good.alloc.pb.gz", runs / "slow.alloc.pb.gz"
    ratio = re.search(r" \+(\d+)% +[\d.]+ .B +[\d.]+ .B  Apps.Batch.Render", diff(lab, *files).stdout)
    assert int(ratio[1]) == pytest.approx(700, abs=150)
    assert re.search(r"B/s  Apps.Batch.Render", diff(lab, *files, "--per", "second").stdout)


def test_recordings_of_different_lengths_go_by_their_rates(lab, runtime, runs):
    app = lab.start_app(runtime, "Changes")
    app.call("Leak", 0, 500_000)
    for name, rounds in [("short", 15), ("long", 60)]:
        recording = lab.record(app.pid, "-t", "alloc", "-o", lab.folder / f"{name}.pb.gz")
        goal = app.call("Rounds") + rounds
        wait_until(lambda: app.call("Rounds") >= goal)
        recording.stop()
    by_rate = diff(lab, "short.pb.gz", "long.pb.gz").stdout
    assert re.search(r"B/s  \w|Nothing changed", by_rate)
    assert not re.search(r"(\+\d{3}%|\dx).*Apps.Changes.Churn", by_rate), "it has no row if its rate is the same"
    assert regressed(diff(lab, "short.pb.gz", "long.pb.gz", "--fail-above", "20%", "--per", "run", status=1))
    mixed = "short.pb.gz", runs / "good.alloc.pb.gz"
    assert "compared per second" in diff(lab, *mixed).stderr
    assert "--per run" in diff(lab, *mixed, "--fail-above", "10%", status=2).stderr


def test_traces_compare_with_each_other_and_with_saved_profiles(lab, runtime):
    for name, throws in [("few", 100), ("many", 300)]:
        command = lab.app_command(runtime, "Served", ("Throw", throws), ("Sleep", 300), ("Exit", 0))
        assert lab.spawn(command, lab.tracing_env(lab.folder / f"{name}.nettrace", EXCEPTION_KEYWORD)).wait() == 0
    gate = "--fail-above", "10%"
    result = diff(lab, "few.nettrace", "many.nettrace", "-t", "all", *gate, status=1)
    assert re.search(r"Regressed: Apps.Served.\w+, from 100 to 300 \(\+200.0% of the total\)", result.stdout)
    lab.dotprof("convert", "many.nettrace", "-t", "exceptions", "-o", "many.pb.gz")
    assert regressed(diff(lab, "few.nettrace", "many.pb.gz", *gate, status=1)) == regressed(result)
    diff(lab, "many.pb.gz", "many.nettrace", *gate)
    assert "no cpu events" in diff(lab, "few.nettrace", "many.nettrace", *gate, status=2).stderr

    whole = (lab.folder / "many.nettrace").read_bytes()
    (lab.folder / "cut.nettrace").write_bytes(whole[:len(whole) // 2])
    diff(lab, "few.nettrace", "cut.nettrace", "-t", "exceptions", *gate, status=2)

    for kind in ("cpu", "exceptions"):  # The range is the trace's, whatever events it has.
        length = re.search(r"Time: .*, ([\d.]+) (m?s)\n", lab.dotprof("convert", "few.nettrace", "-t", kind).stdout)
        assert float(length[1]) >= {"ms": 300, "s": 0.3}[length[2]]


@pytest.mark.parametrize("arguments, cause", [
    ("good.cpu.pb.gz", "needs two files"), ("good.cpu.pb.gz none.pb.gz", "No such file"),
    ("good.cpu.pb.gz good.alloc.pb.gz", "of one type"), ("good.cpu.pb.gz slow.cpu.pb.gz -t alloc", "only cpu"),
    ("good.cpu.pb.gz good.cpu.folded", "nor a pprof"), ("- -", "only one"), ("good.cpu.pb.gz /dev/null", "empty"),
    ("good.cpu.pb.gz slow.cpu.pb.gz --fail-above 10", "with its sign"),
    ("good.cpu.pb.gz slow.cpu.pb.gz --fail-above 10% --count", "--count"),
    ("good.cpu.pb.gz slow.cpu.pb.gz --fail-above 10% --focus Misspelt", "no stack"),
    ("good.cpu.pb.gz slow.cpu.pb.gz --fail-above 10% -o none/d.html", "none/d.html"),
    ("good.cpu.pb.gz slow.cpu.pb.gz --config none.json", "none.json"),
    ("good.cpu.pb.gz slow.cpu.pb.gz --per request", "per run or per second")])
def test_no_failure_looks_like_a_regression(lab, runs, arguments, cause):
    assert cause in diff(lab, *arguments.split(), status=2, cwd=runs).stderr


def test_nor_does_a_full_disk(lab, runs):
    with open("/dev/full", "w", encoding="utf-8") as full:
        result = lab.dotprof("diff", "good.cpu.pb.gz", "good.cpu.pb.gz", cwd=runs, stdout=full, check=False)
    assert result.returncode == 2


def test_convert_gives_from_a_saved_profile_what_record_gave(lab, runs):
    for kind in ("cpu", "alloc"):
        with open(runs / f"slow.{kind}.pb.gz", "rb") as saved:
            lab.dotprof("convert", "-", "-o", "x.folded", "-o", "x.html", "-o", "x.speedscope.json", "-o", "x.pprof",
                        stdin=saved)
        recorded = Folded.read(runs / f"slow.{kind}.folded")
        assert recorded.total > 0 and Folded.read(lab.folder / "x.folded").stacks == recorded.stacks
    table = lab.dotprof("convert", "x.pprof", "-t", "alloc", "--lines", "--focus", "Render").stdout
    assert "== alloc: Allocated memory in app" in table
    assert "Apps.Batch.Render (Batch.cs:" in table and "Batch.Index" not in table


def test_convert_reads_a_snapshot_s_profile(lab, runtime):
    app = lab.start_app(runtime, "Served")
    app.call("Keep", 5_000_000)
    lab.dotprof("snapshot", app.pid, "-o", "s.pb.gz", "-o", "s.folded")
    assert "== holders" in lab.dotprof("convert", "s.pb.gz", "-o", "-", "-o", "x.folded").stdout
    assert Folded.read(lab.folder / "x.folded").stacks == Folded.read(lab.folder / "s.folded").stacks
    assert "no methods" in diff(lab, "s.pb.gz", "s.pb.gz", "--fail-above", "1%", status=2).stderr


def test_convert_refuses_a_foreign_or_damaged_pprof(lab, runs):
    packed = (runs / "good.cpu.pb.gz").read_bytes()
    plain = gzip.decompress(packed)
    for content, cause in [(plain.replace(b"#dotprof", b"#another"), "dotprof did not write"),
                           (plain.replace(b"\3cpu", b"\3gpu"), "dotprof did not write"),
                           (plain[:len(plain) // 2], "damaged"), (packed[:-20], "cut short")]:
        (lab.folder / "other.pb.gz").write_bytes(content)
        result = lab.dotprof("convert", "other.pb.gz", check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "other.pb.gz" in result.stderr and cause in result.stderr
