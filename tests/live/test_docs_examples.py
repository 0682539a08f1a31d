"""Runs the commands of the README and the users' pages on the sample shop. `-s` shows what each one printed."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import newest_runtime
from harness.containers import needs_root
from harness.manual import Example, dotprof_arguments, examples
from harness.playground import Playground

pytestmark = [pytest.mark.large, needs_root]

# These build, install, or need a cluster or a whole machine. test_make, test_dist, test_tool, test_image,
# test_deployment, test_kubernetes and test_collect_linux hold what can be tried of them.
NOT_RUN = re.compile(r"(sudo )?(make|tar|apt|install|scripts/\S+|dotnet tool|docker|kubectl|sysctl|usermod|sudoedit"
                     r"|systemctl|systemd-sysusers|journalctl|dotnet-trace collect-linux)( |$)")
NEEDS_PACKAGES = re.compile(r"dotnet test|testhost")  # test_record_children runs these

# A snapshot refuses another, `set` changes what others see, and a second process makes a target ambiguous.
RUNS_ALONE = re.compile(r"snapshot|dotprof set|api/set|dotnet shop.dll|record -d")
MAY_PRINT_NOTHING = re.compile(r" -o | > |dotprof daemon|^mkdir|^sqlite3")


def runnable(line: str) -> str | None:
    """Of a command for kubectl, this is the part that runs in the pod."""
    if NEEDS_PACKAGES.search(line):
        return None
    if line.startswith("kubectl") and (arguments := dotprof_arguments(line)):
        return " ".join(["dotprof", *("4242" if word == "1" else word for word in arguments)])
    return None if NOT_RUN.match(line) else line


def shortened(line: str) -> str:
    """What would run until Ctrl-C gets an end too."""
    line = re.sub(r" -d \w+", " -d 7s" if "diagnose" in line else " -d 1s", line).replace("seconds=10", "seconds=1")
    if "--supervise" in line:  # which takes no -d
        return f"timeout --preserve-status 3 {line}"
    if " -d " not in line and not re.search(r"nettrace|--check-config| -- dotnet", line):
        line = re.sub(r"dotprof (record|top|events|daemon)\b", r"\g<0> -d 3s", line)
    return line.replace("dotnet-trace collect ", "dotnet-trace collect --duration 00:00:01 ")


def placed(line: str, playground: Playground) -> str:
    """Fits the pid, the paths and the times to a history that is only seconds long."""
    line = line.replace("4242", str(playground.pid)).replace("/etc/dotprof/", "").removesuffix(" &")
    if "--base-since" in line:
        line = re.sub(r"(--since|--base-until) \w+", rf"\1 @{playground.middle:.0f}", line)
    if since := re.search(r"--since (\d\d):(\d\d)", line):  # a time zone in which the history begins just then
        behind = (int(playground.began) - int(since[1]) * 3600 - int(since[2]) * 60) % 86400
        line = f"TZ=ZZZ{time.strftime('%H:%M:%S', time.gmtime(behind))} {line}"
    if "dotprof daemon" in line and "--check-config" not in line:  # beside the one that runs
        line = f"DOTPROF_STATE_DIR=$(mktemp -d) {line.replace(':6060', ':0')}"
    return line


def failures_of(example: Example, playground: Playground) -> list[str]:
    folder = playground.new_folder()
    failures = []
    for line in example.lines:
        outputs = [name.replace(".", "*.", 1) for name in re.findall(r" -o (\w\S*)", line)]  # * for NAME.TYPE.EXT
        for path in [path for pattern in outputs for path in folder.glob(pattern)]:
            path.unlink()
        result = playground.run(placed(shortened(line), playground), folder)
        report = f"{example.page}: {line}\nended with {result.returncode}:\n{result.stderr}{result.stdout[:3000]}"
        print(f"\n$$ {report}")
        is_verdict = "--fail-above" in line and result.returncode == 1 and "Regressed:" in result.stdout
        has_result = (all(any(folder.glob(pattern)) for pattern in outputs)
                      and (result.stdout or MAY_PRINT_NOTHING.search(line)))
        if (result.returncode != 0 and not is_verdict) or not has_result or "may lack these events" in report:
            failures.append(report)
        if re.search(r"dotprof set|api/set", line):
            playground.check("dotprof set shop types=all overhead=100% vitals=true requests=true captures=true")
    return failures


def distinct_examples() -> list[Example]:
    """Leaves out an example whose every line a longer one has."""
    seen, chosen = set(), []
    for example in sorted(examples(), key=lambda example: -len(example.lines)):
        lines = tuple(filter(None, map(runnable, example.lines)))
        if not seen.issuperset(map(shortened, lines)):
            chosen.append(Example(example.page, lines))
        seen.update(map(shortened, lines))
    return chosen


def part_of(example: Example, runs_alone: bool) -> Example:
    return Example(example.page, tuple(line for line in example.lines if bool(RUNS_ALONE.search(line)) == runs_alone))


def test_every_example_works(lab):
    playground = Playground(lab, newest_runtime())
    chosen = distinct_examples()
    assert sum(len(example.lines) for example in chosen) > 100
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda example: failures_of(part_of(example, False), playground), chosen))
    results += [failures_of(part_of(example, True), playground) for example in chosen]
    failures = [failure for result in results for failure in result]
    assert not failures, "\n\n".join(failures)
