"""`dotprof record -- COMMAND` and the .NET processes that the command starts."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import Lab, Runtime, find_runtimes, wait_until
from harness.folded import Folded
from harness.paths import CACHE

PROCESS = re.compile(r"\[process (.+), pid (\d+)\]")


def member(runtime: Runtime, name: str, *commands: tuple) -> str:
    return shlex.join(Lab.app_command(runtime, "Family", *commands, name=name))


def by_process(profile: Folded) -> dict[tuple[str, int], Folded]:
    roots = {stack[0] for stack in profile.stacks}
    return {(PROCESS.fullmatch(root)[1], int(PROCESS.fullmatch(root)[2])): profile.under(root) for root in roots}


def by_name(profile: Folded) -> dict[str, Folded]:
    names = {name for name, _ in by_process(profile)}
    return {name: profile.under(re.compile(rf"^\[process {re.escape(name)},")) for name in names}


def script_of_three(runtime: Runtime) -> list[str]:
    """One that has ended before two of one name start together."""
    first = member(runtime, "app", ("Fail", 10), ("Exit", 0))
    later = [member(runtime, "shop", ("Fail", times), ("Exit", 0)) + ' & echo "started $!";' for times in (20, 40)]
    return ["sh", "-c", f"{first}; {' '.join(later)} wait; exit 6"]


def test_each_process_is_in_the_profile_under_its_label(lab, runtime):
    recording = lab.record("-t", "exceptions", "-o", "all.pb.gz", "--", *script_of_three(runtime))
    assert recording.wait() == 6, recording.log()
    second, third = map(int, re.findall(r"started (\d+)", recording.output()))
    throws = {key: part.total_of("Family.Fail") for key, part in by_process(recording.profile()).items()}
    assert throws.pop(("shop", second)) == 20 and throws.pop(("shop", third)) == 40
    assert [(name, count) for (name, _), count in throws.items()] == [("app", 10)]

    saved = recording.folder / "all.pb.gz"
    tags = subprocess.run(["go", "tool", "pprof", "-tags", saved], capture_output=True, text=True, check=True).stdout
    assert re.search(rf"process: Total 70\b.*\b40\S* \(57.14%\): shop, pid {third}\n", tags, re.S), tags
    table = lab.dotprof("convert", saved).stdout
    assert re.search(rf"PROCESS .*\n +40 +57.1%  shop, pid {third}  <- Apps.Family.Fail \(100%\)\n +20 ", table), table
    assert re.search(r"Total: +60 ", lab.dotprof("convert", saved, "--focus", "process shop").stdout)


def test_no_children_keeps_to_the_first(lab, runtime):
    recording = lab.record("-t", "exceptions", "--no-children", "--", *script_of_three(runtime))
    assert recording.wait() == 6, recording.log()
    assert recording.profile().total == 10
    assert not any(PROCESS.match(frame) for frame in recording.profile().frames())


def test_no_children_needs_a_command(lab):
    result = lab.dotprof("record", "--no-children", os.getpid(), check=False)
    assert result.returncode == 2 and "-- COMMAND" in result.stderr


def test_a_parent_and_its_child_each_have_their_own_cpu_time(lab, runtime):
    command = lab.app_command(runtime, "Family", ("RunChild", "BurnUpTo 1800"), ("BurnUpTo", 900), ("Exit", 0))
    recording = lab.record("--cpu-frequency", "999", "--", *command).finish()
    parent, child = sorted(by_process(recording.profile()).values(), key=lambda part: part.total)
    assert parent.total_of("Family.Burn") > 0 and child.total_of("Family.Burn") > 0
    assert child.total - parent.total == pytest.approx(900e6, rel=0.25), "each had the same start-up before we listened"
    assert child.total == pytest.approx(1800e6, rel=0.15)


def test_a_child_that_outlives_the_command_is_not_waited_for_and_runs_on(lab, runtime):
    server = member(runtime, "shop", ("Fail", 5), ("Say", "up"))
    script = (f'exec 3<&0; {member(runtime, "app", ("Fail", 1), ("Exit", 0))}; mkfifo started; '
              f'({server} <&3 >started; echo "server: $?") & exec 4<started; read -r _ <&4')
    recording = lab.record("-t", "exceptions", "--", "sh", "-c", script, stdin=subprocess.PIPE, bufsize=0).finish()
    assert by_name(recording.profile())["shop"].total_of("Family.Fail") == 5
    recording.popen.stdin.write(b"Exit 3\n")
    wait_until(lambda: "server: 3" in recording.output(), "the server to end")


def test_ctrl_z_stops_the_sessions_of_children_too(lab, runtime):
    script = (f'exec 3<&0; {member(runtime, "app", ("Exit", 0))}; '
              f'{member(runtime, "shop", ("Fail", 5), ("Say", "up"))} <&3 & echo "started $!"; wait')
    recording = lab.record("-t", "exceptions", "--", "sh", "-c", script, stdin=subprocess.PIPE, bufsize=0,
                           process_group=0)
    wait_until(lambda: "up\n" in recording.output() and "started" in recording.output(), "the child to run")
    child = int(re.search(r"started (\d+)", recording.output())[1])
    recording.signal(signal.SIGTSTP)
    wait_until(lambda: ") T " in Path(f"/proc/{recording.pid}/stat").read_text(), "record to be suspended")
    recording.popen.stdin.write(b"Exit 0\n")
    wait_until(lambda: not Path(f"/proc/{child}").exists(), "the child to end meanwhile")
    recording.signal(signal.SIGCONT)
    assert by_name(recording.finish().profile())["shop"].total_of("Family.Fail") == 5


WORK = """namespace Shop;
public static class Orders
{
    public static void Reject()
    {
        for (int i = 0; i < 25; i++)
            try { int.Parse("x"); } catch (System.FormatException) { }
    }
}
"""
TEST_PACKAGES = {"Microsoft.NET.Test.Sdk": "18.0.1", "xunit": "2.9.3", "xunit.runner.visualstudio": "3.1.5"}


def record_sdk(lab: Lab, entry: str, packages: dict[str, str], *arguments: str) -> tuple[dict[str, Folded], ...]:
    """The CPU time and the exceptions of an SDK command on a project `Shop`, by the names of the processes."""
    sdk = max((found for found in find_runtimes().values() if (found.root / "sdk").is_dir()), key=lambda r: r.major)
    project = lab.new_folder("Shop") / "Shop.csproj"
    references = "".join(f'<PackageReference Include="{name}" Version="{version}"/>'
                         for name, version in packages.items())
    project.write_text(f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net{sdk.major}.0'
                       '</TargetFramework><OutputType>Exe</OutputType><NuGetAudit>false</NuGetAudit></PropertyGroup>'
                       f'<ItemGroup>{references}</ItemGroup></Project>')
    project.with_name("Orders.cs").write_text(WORK)
    project.with_name("Entry.cs").write_text(entry)
    env = {"DOTNET_ROOT": str(sdk.root), "DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
           "NUGET_PACKAGES": str(CACHE / "nuget")}
    recording = lab.record("-t", "cpu,exceptions", "--", sdk.host, *arguments, project, "--disable-build-servers",
                           env=env)
    assert recording.wait(timeout=600) == 0, recording.log() + recording.output()
    return by_name(recording.profile("cpu")), by_name(recording.profile("exceptions"))


def test_dotnet_run_gives_the_build_the_compiler_and_the_application(lab):
    cpu, throws = record_sdk(lab, "Shop.Orders.Reject();", {}, "run", "--project")
    assert cpu["dotnet"].total_of(re.compile(r"^Microsoft\.Build\.")) > 0
    assert cpu["csc"].total_of(re.compile(r"^Microsoft\.CodeAnalysis\.")) > 0
    assert throws["Shop"].total_of("Shop.Orders.Reject") == 25


@pytest.mark.large
def test_dotnet_build_gives_the_compiler(lab):
    cpu, _ = record_sdk(lab, "Shop.Orders.Reject();", {}, "build")
    assert cpu["csc"].total_of(re.compile(r"^Microsoft\.CodeAnalysis\.")) > 0 and "Shop" not in cpu


@pytest.mark.large
def test_dotnet_test_gives_the_tests(lab):
    entry = "public class Tests { [Xunit.Fact] public void Rejects() => Shop.Orders.Reject(); }"
    _, throws = record_sdk(lab, entry, TEST_PACKAGES, "test")
    assert throws["testhost"].total_of("Shop.Orders.Reject") == 25
