"""`dotprof top` in a real terminal (tmux), and into pipes."""

import fcntl
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from harness import DOTPROF, App, Lab, Runtime, wait_until

GUILTY_FIRST = r"METHOD\n.* Apps\.Spike\.Guilty\n"
STOPPED_AT_PROMPT = r"(?s)Stopped.*\nready\$\s*\Z"  # the shell repeats the command, which a long path wraps


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, lab: Lab) -> None:
        self._command = ["tmux", "-u", "-f", "/dev/null", "-S", str(lab.folder / "tmux")]
        self.folder = lab.folder
        self._env = lab.environment(lab.folder, {"LANG": "C.UTF-8", "HISTFILE": "/dev/null"})
        self.tmux("new-session", "-d", "-x", "110", "-y", "30", "-c", str(lab.folder),
                  "env", "PS1=ready$ ", "bash", "--norc")

    def tmux(self, *arguments: str) -> str:
        return subprocess.run([*self._command, *arguments], env=self._env, check=True, capture_output=True,
                              encoding="utf-8").stdout

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def expect(self, pattern: str) -> None:
        try:
            wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p")), repr(pattern), interval=0.1)
        except TimeoutError as error:
            raise TimeoutError(f"{error} on:\n{self.tmux('capture-pane', '-p')}") from None


@pytest.fixture
def terminal(lab: Lab) -> Iterator[Terminal]:
    opened = Terminal(lab)
    yield opened
    opened.tmux("kill-server")


@pytest.fixture
def app(lab: Lab, runtime: Runtime) -> App:
    started = lab.start_app(runtime, "Spike", name="shop")
    started.call("Steady")
    started.call("KeepBurning")
    return started


def test_keys_change_the_table(terminal: Terminal, app: App) -> None:
    terminal.press(f"{DOTPROF} top {app.pid}", "Enter")
    terminal.expect(GUILTY_FIRST)
    terminal.press("Enter")
    terminal.expect(r"CALLERS OF Apps\.Spike\.Guilty\n.* Apps\.Spike\.(Burn|KeepBurning)")
    terminal.press("Left", "s")
    terminal.expect(r"(?s)METHOD\n.*sort:total")
    terminal.press("s", "s", "3", "m")
    terminal.expect(r"(?s)shop \(pid \d+\)  alloc: .*\(my code only\)\n[^\n]*B/s  Apps\.Spike\.Innocent\n")
    terminal.tmux("resize-window", "-x", "60", "-y", "12")
    terminal.expect(r"\A(.*\n){11} t type")
    terminal.press("q")
    terminal.expect(r"ready\$")
    terminal.press("echo status $?", "Enter")
    terminal.expect(r"echo status \$\?\nstatus 0")


def test_ctrl_z_leaves_the_application_free_to_exit(terminal: Terminal, app: App) -> None:
    terminal.press(f"{DOTPROF} top {app.pid}", "Enter")
    for wake in ("fg", None):
        terminal.expect(r"(?s)Apps\.Spike\.Guilty.*q quit")
        terminal.press("C-z")
        terminal.expect(STOPPED_AT_PROMPT)
        if wake:
            terminal.press(wake, "Enter")
    assert app.finish() == 0
    terminal.press("kill -KILL %1", "Enter")


def test_a_stopped_terminal_leaves_the_application_free_to_exit(terminal: Terminal, app: App) -> None:
    terminal.press(f"sh -c 'echo $$ > top.pid; exec {DOTPROF} top {app.pid}'", "Enter")
    terminal.expect(GUILTY_FIRST)
    terminal.press("C-s")
    wait_until(lambda: is_writing_to_standard_output(int((terminal.folder / "top.pid").read_text())), "top to block")
    assert app.finish() == 0
    terminal.press("C-q")
    terminal.expect(r"ready\$\s*\Z")


def is_writing_to_standard_output(pid: int) -> bool:
    """Whether a thread waits in write(1, ...)."""
    call = {"x86_64": "1 0x1 ", "aarch64": "64 0x1 "}[os.uname().machine]
    return any(path.read_text().startswith(call) for path in Path(f"/proc/{pid}").glob("task/*/syscall"))


def test_a_blocked_output_leaves_the_application_free_to_exit(lab: Lab, app: App) -> None:
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    top = lab.spawn([DOTPROF, "top", app.pid], stdout=writer)
    os.close(writer)
    with open(reader, encoding="utf-8") as output:
        wait_until(lambda: is_writing_to_standard_output(top.pid), "top to block")
        assert app.finish() == 0
        assert re.search(GUILTY_FIRST, output.read())
    assert top.wait() == 0


def test_a_pipe_gets_plain_text_until_its_reader_leaves(lab: Lab, app: App) -> None:
    top = lab.spawn([DOTPROF, "top", app.pid, "--focus", "Guilty"], stdout=subprocess.PIPE, encoding="utf-8")
    for line in top.popen.stdout:
        assert "\x1b" not in line and "Innocent" not in line
        if re.fullmatch(r" *\d+\.\d% +[\d.]+ m?s/s +100\.0% +[\d.]+ m?s/s  Apps\.Spike\.Guilty\n", line):
            break
    else:
        pytest.fail(top.log())
    top.popen.stdout.close()
    assert top.wait() == 0


def test_a_daemons_session_is_shared(lab: Lab, terminal: Terminal, app: App) -> None:
    daemon = lab.start_daemon("-t", "cpu,exceptions", targets=[app.pid])
    daemon.wait_for_windows(app.pid)
    app.socket().unlink()  # so that top could not attach by itself
    terminal.press(f"{DOTPROF} top shop --state-dir {daemon.state_dir}", "Enter")
    terminal.expect(r"(?s)\(daemon\).*METHOD\n[^\n]* Apps\.Spike\.Guilty\n")
    terminal.press("C-z")
    terminal.expect(STOPPED_AT_PROMPT)
    terminal.press("fg", "Enter", "t")
    terminal.expect(r"\)  exceptions: ")
    terminal.press("C-c")
    terminal.expect(r"ready\$\s*\Z")
    assert re.search(GUILTY_FIRST, daemon.run("top", "-d", "2s").stdout)

    top = lab.spawn([DOTPROF, "top", "--state-dir", daemon.state_dir])
    wait_until(top.output, "a table")
    top.signal(signal.SIGTERM)
    assert top.wait() == 0
