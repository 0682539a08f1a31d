"""`dotnet tool install` of the package from `make tool`, with the SDKs themselves."""

import os
import signal
from pathlib import Path

import pytest

from harness import DOTPROF, Folded, Lab, Recording, Runtime, recording
from harness.containers import APP_USER, Image, as_user, needs_root
from harness.distributions import made
from harness.process import descriptors

pytestmark = [pytest.mark.large, pytest.mark.runtimes(8, 9, 10, each=True)]


def install(lab: Lab, sdk: Runtime, where: str) -> Path:
    home = lab.new_folder("home")
    (home / "nuget.config").write_text("<configuration><packageSources><clear/></packageSources></configuration>")
    folder = home / ("my tools" if where == "--tool-path" else ".dotnet/tools")
    env = {"HOME": str(home), "DOTNET_CLI_HOME": str(home), "NUGET_PACKAGES": str(home / "packages"),
           "DOTNET_ROOT": str(sdk.root), "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1",
           "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false", "DOTNET_ADD_GLOBAL_TOOLS_TO_PATH": "false",
           "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true"}
    installer = lab.spawn([sdk.host, "tool", "install", "dotprof", "--add-source", made("tool").parent,
                           "--configfile", home / "nuget.config", where, *[folder] * (where == "--tool-path")], env)
    assert installer.wait(300) == 0, installer.output() + installer.log()
    return folder / "dotprof"


@pytest.fixture(scope="module")
def tool(module_lab: Lab, module_runtime: Runtime) -> Path:
    return install(module_lab, module_runtime, "--tool-path")


def through(tool: Path, sdk: Runtime) -> dict:
    """Options that run the tool in place of the dotprof that was built."""
    return {"wrapper": ["sh", "-c", 'shift && exec "$0" "$@"', tool], "env": {"DOTNET_ROOT": str(sdk.root)}}


def left_by_a_runtime(folder: Path) -> list[Path]:
    return [*folder.glob("dotnet-diagnostic-*"), *folder.glob("clr-debug-pipe-*")]


def test_the_command_is_dotprof_itself_and_records(lab, module_runtime, tool):
    app = lab.start_app(module_runtime, "Served")
    running: Recording = lab.record(app.pid, "-t", "exceptions", **through(tool, module_runtime))
    process = Path(f"/proc/{running.pid}")
    assert ".so" not in (process / "maps").read_text() and (process / "comm").read_text() == "dotprof\n"
    assert not "".join(path.read_text() for path in process.glob("task/*/children"))
    assert not left_by_a_runtime(running.folder)
    assert "it is not a .NET process" in lab.dotprof("record", running.pid, check=False).stderr
    app.call("Throw", 7)
    running.stop()
    assert Folded.read(running.folder / recording.OUTPUT).total_of("throw System.InvalidOperationException") == 7


def test_exit_statuses_signals_and_arguments_are_dotprofs_own(lab, module_runtime, tool):
    options = through(tool, module_runtime)
    for arguments in (["--version"], ["no such \"caf\u00e9\"", ""], ["convert", "/no/file"]):
        built = lab.dotprof(*arguments, check=False)
        installed = lab.dotprof(*arguments, check=False, **options)
        assert (installed.returncode, installed.stdout, installed.stderr) == (built.returncode, built.stdout,
                                                                              built.stderr)
    assert not left_by_a_runtime(lab.folder)

    def inherited(**options: object) -> list[object]:
        os.mkfifo(trace := lab.new_folder() / "trace")
        command = [*options.get("wrapper", ()), DOTPROF, "convert", trace]
        waiting = lab.spawn(command, options.get("env"))
        with open(trace, "wb"):
            status = Path(f"/proc/{waiting.pid}/status").read_text().splitlines()
            files = [descriptors(waiting, kind) for kind in ("pipe:", "socket:", "memfd:", ".dll", "clr-debug")]
            waiting.signal(signal.SIGHUP)
            assert waiting.wait() == -signal.SIGHUP
        return [line for line in status if line.startswith(("SigBlk", "SigIgn"))] + files
    assert inherited(**options) == inherited()


@needs_root
def test_another_user_than_the_one_who_installed_it_can_run_it(lab, module_runtime, tool):
    readable_runtime = Image(lab, module_runtime).folder
    options = {"wrapper": [*as_user(APP_USER), *through(tool, module_runtime)["wrapper"]],
               "env": {"DOTNET_ROOT": str(readable_runtime), "TMPDIR": str(tmp := lab.new_folder())}}
    assert lab.dotprof("--version", **options).stdout == lab.dotprof("--version").stdout
    assert not list(tmp.iterdir())


def test_a_global_install_works(lab, module_runtime):
    tool = install(lab, module_runtime, "--global")
    app = lab.start_app(module_runtime, name="shop")
    assert "Apps.Host.Run" in lab.dotprof("stacks", app.pid, **through(tool, module_runtime)).stdout
