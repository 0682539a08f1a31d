"""The runtime's own time has names, from its code or from a symbol server."""

import functools
import http.server
import os
import platform
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.cpu_recording import KERNEL, record_work, wait_for_cpu

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the runtime's code is recognised on x86-64 only")
HELPERS = {"[allocation]", "[spinning]", "[profile counters]"}
FIRST_TIER = {"DOTNET_TC_CallCounting": "0", "DOTNET_TC_OnStackReplacement_InitialCounter": "7fffffff"}
SOURCE = """volatile long sink;
__attribute__((noinline)) static void hidden_work(void) { for (int i = 0; i < 1000000; i++) sink += i; }
void enter(void) { hidden_work(); sink++; }"""


@on_x86
@pytest.mark.runtimes(8, 9, 10, 11, each=True)
def test_helpers_are_told_apart_without_symbols(lab, runtime):
    app = lab.start_app(runtime, "RuntimeWork", env=FIRST_TIER)
    for work, helper in (("Allocate", "[allocation]"), ("Spin", "[spinning]"), ("Branch", "[profile counters]")):
        profile, _ = record_work(lab, app, [work], *KERNEL, seconds=0.4)
        assert profile.total_of(helper) > 2 * profile.self_of("[libcoreclr.so]"), profile
        assert profile.total_share(helper) > 0.3, profile
        assert sum(profile.total_share(other) for other in HELPERS - {helper}) < 0.05, profile


def test_the_share_of_code_that_is_not_optimised_is_told(lab, runtime):
    app = lab.start_app(runtime, "RuntimeWork", env={**FIRST_TIER, "DOTNET_TieredPGO": "0"})
    shares = []
    for work in ("Branch", "Compute"):
        app.call(work)
        result = lab.dotprof("record", app.pid, "-d", "1s", *KERNEL)
        shares.append(re.search(r"([\d.]+)% ran in code that the JIT has not optimised", result.stdout + result.stderr))
        app.call("Stop")
    assert float(shares[0][1]) > 80 and shares[1] is None


class Library:
    """A stripped library, whose debug file alone names hidden_work."""

    def __init__(self, folder: Path, build_id: str) -> None:
        self.build_id, self.path, self.debug = build_id, folder / f"lib{build_id}.so", folder / f"{build_id}.debug"
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", f"-Wl,--build-id=0x{build_id}", "-o", self.path, "-xc", "-"],
                       input=SOURCE, text=True, check=True)
        subprocess.run(["objcopy", "--only-keep-debug", self.path, self.debug], check=True)
        subprocess.run(["strip", self.path], check=True)

    def microsoft_key(self) -> str:
        return f"_.debug/elf-buildid-sym-{self.build_id:0<40}/_.debug"

    def debuginfod_key(self) -> str:
        return f"buildid/{self.build_id}/debuginfo"


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, root: Path) -> None:
        self.root, self.asked = root, []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                self.server.asked.append(self.path)
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=root))
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def offer(self, key: str, file: Path) -> None:
        (self.root / key).parent.mkdir(parents=True)
        shutil.copy(file, self.root / key)


@pytest.fixture
def server(lab):
    with Server(lab.new_folder()) as running:
        threading.Thread(target=running.serve_forever, args=[0.05], daemon=True).start()
        yield running
        running.shutdown()


def named_share(lab, app, library, *flags):
    profile, _ = record_work(lab, app, ["Library", library.path], *KERNEL, *flags, seconds=0.2)
    return profile.under("enter").total_share("hidden_work")


def test_symbols_come_by_either_key_and_the_cache_keeps_the_newest_that_fit(lab, runtime, server):
    first, second = Library(lab.folder, "12" * 16), Library(lab.folder, "34" * 20)
    server.offer(first.microsoft_key(), first.debug)
    server.offer(second.debuginfod_key(), second.debug)
    for key in (first.microsoft_key(), second.debuginfod_key()):
        os.truncate(server.root / key, 600_000)
    app = lab.start_app(runtime, "Callers")
    assert named_share(lab, app, first) == 0 and server.asked == []

    flags = ("--symbol-server", server.url, "--symbol-cache-size", "1MiB")
    assert named_share(lab, app, first, *flags) > 0.9
    assert named_share(lab, app, second, *flags) > 0.9
    assert [file.name for file in (lab.folder / "state" / "symbols").iterdir()] == [second.build_id]

    server.asked.clear()
    assert named_share(lab, app, second, *flags) > 0.9
    assert not any(second.build_id in path for path in server.asked)


def test_symbols_of_another_build_are_not_used(lab, runtime, server):
    library, other = Library(lab.folder, "12" * 20), Library(lab.folder, "34" * 20)
    server.offer(library.microsoft_key(), other.debug)
    app = lab.start_app(runtime, "Callers")
    recording = lab.record(app.pid, *KERNEL, "--symbol-server", server.url)
    app.call("Library", library.path)
    wait_for_cpu(app, 0.2)
    assert recording.stop().profile().under("enter").total_share("hidden_work") == 0
    assert "another build" in recording.log() and not any((lab.folder / "state" / "symbols").iterdir())


def test_the_daemon_collects_while_the_server_is_silent_and_then_uses_its_answer(lab, runtime):
    library = Library(lab.folder, "12" * 20)
    app = lab.start_app(runtime, "Callers")
    app.call("Library", library.path)
    with Server(lab.new_folder()) as silent:
        silent.offer(library.debuginfod_key(), library.debug)
        daemon = lab.start_daemon("-t", "cpu", "--symbol-server", silent.url, targets=[app.pid], window="300ms")
        daemon.wait_for_windows(app.pid, 2)
        assert daemon.report("-t", "cpu").under("enter").total_share("hidden_work") == 0
        threading.Thread(target=silent.serve_forever, args=[0.05], daemon=True).start()
        wait_until(lambda: daemon.report("-t", "cpu").total_of("hidden_work") > 0, "the name", interval=0.3)
        silent.shutdown()
