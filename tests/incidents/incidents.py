"""Plays incidents under the daemon's defaults, and checks what `dotprof diagnose` says of them afterwards."""

import argparse
import asyncio
import datetime
import fnmatch
import json
import resource
import signal
import subprocess
import sys
import traceback
from typing import Optional, Sequence

from harness import BUILD, CURRENT, DOTPROF, Runtime, find_runtimes
from harness.runtimes import MATRIX

from cases import CASES, INCIDENTS, Case
from programs import build
from schedule import length, start_times
from stage import HISTORY, TRUTH, play
from verdict import describe, fault, unmentioned, with_inlining

KEPT = BUILD / "incidents"
RIGHT_AT_LEAST = 22
AT_THE_CALL = "at the call"


def choose(patterns: Sequence[str]) -> list[Case]:
    for pattern in patterns:
        if not fnmatch.filter((case.name for case in CASES), pattern):
            sys.exit(f"no case fits '{pattern}'. There are: {' '.join(case.name for case in CASES)}")
    return [case for case in CASES if any(fnmatch.fnmatch(case.name, pattern) for pattern in patterns or ["*"])]


def runtime_of(case: Case, major: Optional[int]) -> Runtime:
    """By default the cases take turns, so the two of a kind run on different ones."""
    major = major or CURRENT[CASES.index(case) % len(CURRENT)]
    return find_runtimes().get(major) or sys.exit(f".NET {major} is missing: `make test-setup` installs it")


async def play_at(start: float, case: Case, runtime: Runtime) -> None:
    await asyncio.sleep(start)
    print(f"{start:4.0f} s  {case.name} on .NET {runtime.major}", flush=True)
    try:
        await play(case, runtime, KEPT / case.name)
    except Exception:
        print(f"{case.name} could not be played:\n{traceback.format_exc()}", file=sys.stderr)


async def play_all(cases: Sequence[Case], major: Optional[int], scale: float) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    plan = [(case.scaled(scale), runtime_of(case, major)) for case in cases]
    for case, runtime in plan:
        build(case.program, runtime)
    starts = start_times([case for case, _ in plan])
    print(f"This takes {max(starts[case.name] + length(case) for case, _ in plan) / 60:.1f} minutes.", flush=True)
    await asyncio.gather(*(play_at(starts[case.name], case, runtime) for case, runtime in plan))


def read_truth(case: Case) -> Optional[dict]:
    path = KEPT / case.name / TRUTH
    return json.loads(path.read_text()) if path.exists() else None


def clock(ms: int) -> str:
    return datetime.datetime.fromtimestamp(ms // 1000, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def diagnose(truth: dict, *options: str) -> subprocess.CompletedProcess:
    """With `--since`, because a kept history may be older than the default range."""
    command = [DOTPROF, "diagnose", truth["service"], "--since", clock(truth["since_ms"]), *options]
    return subprocess.run(command, env={"DOTPROF_STATE_DIR": str(KEPT / truth["service"] / HISTORY), "TZ": "UTC"},
                          capture_output=True, encoding="utf-8", check=False)


def judge(case: Case) -> tuple[bool, list[str]]:
    """Whether it is right, and its row."""
    if not (truth := read_truth(case)):
        return False, [case.name, "", "NOT PLAYED", "", "", ""]
    expected = describe(truth["kind"], next(iter(truth["causes"]), {}))
    answer = diagnose(truth, "--json")
    if answer.returncode != 0:
        return False, [case.name, str(truth["runtime"]), "FAILED", "", expected, answer.stderr.partition("\n")[0]]
    findings = json.loads(answer.stdout)["findings"]
    first = findings[0] if findings else {}
    found = describe(first.get("kind"), first)
    if findings and (lacking := unmentioned(truth, first)):
        found += f", without {' or '.join(lacking)}"
    wrong = fault(truth, findings)
    verdict = "right" if not wrong else wrong.upper() if fault(with_inlining(truth), findings) else AT_THE_CALL
    return verdict.islower(), [case.name, str(truth["runtime"]), verdict, str(len(findings)), expected, found]


def ask(cases: Sequence[Case]) -> bool:
    """Prints the table. Some of the incidents must do as well as all of them, in proportion."""
    judged = [(case, *judge(case)) for case in cases]
    rows = [["CASE", ".NET", "VERDICT", "FINDINGS", "EXPECTED", "FIRST FINDING"], *(row for _, _, row in judged)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
    incidents = [right for case, right, _ in judged if case.kind]
    healthy = [right for case, right, _ in judged if not case.kind]
    print(f"\n{sum(incidents)} of {len(incidents)} incidents are right, "
          f"{sum(AT_THE_CALL in row for row in rows)} of them at the call of an inlined method. "
          f"{sum(healthy)} of {len(healthy)} healthy cases have no finding.")
    return sum(incidents) * len(INCIDENTS) >= RIGHT_AT_LEAST * len(incidents) and all(healthy)


def show(case: Case) -> None:
    """Prints what happened, as the load and /proc saw it, and the whole diagnosis."""
    if not (truth := read_truth(case)):
        print(f"== {case.name} has not been played\n")
        return
    expected = " and ".join(describe(truth["kind"], cause) for cause in truth["causes"] or [{}])
    print(f"== {case.name} on .NET {truth['runtime']}: {expected}")
    for phase in truth["phases"]:
        figures = " ".join(f"{name}={value}" for name, value in phase.items()
                           if name not in ("name", "since_ms", "until_ms"))
        print(f"   {clock(phase['since_ms'])[11:-1]}-{clock(phase['until_ms'])[11:-1]} {phase['name']:9} {figures}")
    answer = diagnose(truth)
    print(f"\n{answer.stdout}{answer.stderr}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["play", "ask", "show"], help="play also asks; the others use what is kept")
    parser.add_argument("cases", nargs="*", help="names or globs; all by default")
    parser.add_argument("--runtime", type=int, choices=MATRIX, help="by default the cases take turns on 8, 9 and 10")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every phase's length, for a short trial")
    options = parser.parse_intermixed_args()
    cases = choose(options.cases)
    if options.action == "show":
        for case in cases:
            show(case)
        return 0
    if options.action == "play":
        asyncio.run(play_all(cases, options.runtime, options.scale))
    return 0 if ask(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
