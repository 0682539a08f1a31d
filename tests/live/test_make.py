"""The targets that a new user starts with."""

import os
import pty
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from harness import DOTPROF, ROOT, wait_until


def make(*arguments):
    subprocess.run(["make", "--silent", *arguments], cwd=ROOT, check=True)


def run_sample(lab, **options):
    make("sample")
    out = lab.new_folder("run")
    env = {"RUN_SECONDS": "2", "RUN_DIR": str(out), "DOTPROF": str(DOTPROF)}
    return out, lab.spawn(["scripts/run-sample.sh"], env, cwd=ROOT, **options)


def test_the_sample_prints_a_report_and_a_diagnosis_writes_a_flame_graph_and_ends(lab):
    out, script = run_sample(lab)
    assert script.wait(timeout=200) == 0, script.log()
    assert "Shop.Catalog." in script.output()
    assert re.search(r"thread-pool starvation.\n.* Shop.Shipping.Quote \(Shipping.cs:11\)", script.output())
    assert "Shop.Catalog." in (out / "shop.html").read_text()


def test_on_a_terminal_the_sample_serves_until_interrupted(lab):
    controller, terminal = pty.openpty()
    with open(controller, "rb"), open(terminal, "wb"):
        _, script = run_sample(lab, stdin=terminal, stdout=terminal, start_new_session=True)
        os.set_blocking(controller, False)

        def address():
            script.assert_running()
            try:
                os.read(controller, 1 << 16)
            except BlockingIOError:
                pass
            return re.search(r"Still running: open (\S+),", script.log())
        url = wait_until(address, "the report", timeout=200)[1]
        with urllib.request.urlopen(f"{url}/api/history/services") as reply:
            assert b'"shop"' in reply.read()
        children = Path(f"/proc/{script.pid}/task/{script.pid}/children").read_text().split()
        os.killpg(script.pid, signal.SIGINT)
        assert script.wait() == 0
    assert len(children) >= 3 and not any(Path("/proc", pid).exists() for pid in children)


def test_install_honours_destdir_and_uninstall_keeps_the_configuration(lab):
    stage = lab.new_folder("with space")
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/p")
    assert subprocess.check_output([stage / "opt/p/bin/dotprof", "--version"]).startswith(b"dotprof ")
    unit = (stage / "opt/p/lib/systemd/system/dotprof.service").read_text()
    assert "ExecStart=/opt/p/bin/dotprof daemon --config /opt/p/etc/dotprof/config.json" in unit
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/p")
    assert [path for path in stage.rglob("*") if path.is_file()] == [stage / "opt/p/etc/dotprof/config.json"]


def test_a_library_that_is_too_old_is_named_with_the_version_needed(lab):
    (lab.folder / "sqlite3.pc").write_text("Name: SQLite\nDescription: old\nVersion: 3.31.1\n")
    result = subprocess.run(["make", "--silent", "--always-make", "build/gen/libraries.ok"], cwd=ROOT, check=False,
                            env={**os.environ, "PKG_CONFIG_PATH": str(lab.folder)}, capture_output=True, text=True)
    assert result.returncode != 0
    assert "dotprof needs sqlite3 >= 3.34, but this machine has 3.31.1." in result.stderr


def test_warnings_are_errors_in_the_tests_but_not_in_a_plain_build():
    def compiling(*goal):
        env = {name: value for name, value in os.environ.items() if name not in ("WERROR", "MAKEFLAGS")}
        plan = subprocess.check_output(["make", "--dry-run", "--what-if=base/text.c", *goal], cwd=ROOT, env=env,
                                       text=True)
        (command,) = re.findall(r".* -c base/text\.c -o build/obj/.*", plan)
        return command.split()
    assert "-Werror" not in compiling()
    assert "-Werror" in compiling("unit", "T=base")
