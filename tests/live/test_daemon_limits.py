"""The daemon keeps to its own limits, and recovers by itself. See docs/internals/safety.md."""

import contextlib
import os
import shutil
import signal
import socket
import sqlite3
import urllib.parse

import pytest

from harness import wait_until
from harness.containers import needs_root
from harness.limits import Cgroup, hung_file_system, small_disk
from harness.web import fetch, fetch_ok, listening_url

MIB = 1 << 20


def stores_more(daemon, count=3):
    goal = daemon.status()["history"]["windows_stored"] + count
    return wait_until(lambda: (history := daemon.status()["history"])["windows_stored"] >= goal and history,
                      "more stored windows", interval=0.2)


def start_filling(lab, app, folder):
    return lab.start_daemon("-t", "exceptions", "--overhead", "100%", targets=[app.pid], window="20ms",
                            state_dir=folder)


def fill(path):
    with contextlib.suppress(OSError), open(path, "ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


def pile_up_windows(daemon, app, work):
    """As a slow disk does."""
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "profiles.db", timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        goal = daemon.row(app.pid)["windows"] + 100
        wait_until(lambda: work() and daemon.row(app.pid)["windows"] >= goal, "windows to pile up")


@needs_root
def test_old_windows_make_room_on_a_full_disk(lab, runtime):
    app = lab.start_app(runtime, "Served")
    with small_disk(lab.new_folder(), "6m") as folder:
        daemon = start_filling(lab, app, folder)

        def rolls():
            app.call("Throw", 2000)
            return daemon.status()["history"]["notice"]
        assert "nearly full" in wait_until(rolls, "the disk to fill", timeout=300)
        for restart in (False, True):
            fill(folder / "another program's")
            if restart:
                daemon.stop()
                fill(folder / "another program's")
                daemon = start_filling(lab, app, folder)
            oldest = stores_more(daemon)["oldest_unix_seconds"]
            wait_until(lambda: rolls() and daemon.status()["history"]["oldest_unix_seconds"] > oldest + 1, "room")
            complaints = daemon.log().count("the disk is full")
            pile_up_windows(daemon, app, rolls)
            history = stores_more(daemon, 120)
            assert daemon.log().count("the disk is full") == complaints
            assert (history["problem"], history["windows_dropped"]) == (None, 0)
            assert history["bytes"] > 3 * MIB, "the history was given up"
        daemon.stop()
        assert daemon.report("-t", "exceptions", "--since", "5s").total > 0


@pytest.mark.parametrize("damage", ["emptied", "halved", "overwritten", "log deleted", "folder deleted"])
def test_damage_under_a_running_daemon_is_noticed_and_mended(lab, runtime, damage):
    app = lab.start_app(runtime, "Corner")
    daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid], window="300ms")
    stores_more(daemon)
    database = daemon.state_dir / "profiles.db"
    if damage == "folder deleted":
        daemon.signal(signal.SIGSTOP)
        shutil.rmtree(daemon.state_dir)
        daemon.signal(signal.SIGCONT)
        daemon.wait_until_ready()
    elif damage == "log deleted":
        database.with_name("profiles.db-wal").unlink()
    elif damage == "overwritten":
        daemon.stop()
        daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid], window="300ms", state_dir=daemon.state_dir)
        stores_more(daemon)
        with open(database, "r+b") as file:
            file.write(b"x" * database.stat().st_size)
    else:
        os.truncate(database, database.stat().st_size // 2 * (damage == "halved"))
    notice = stores_more(daemon)["notice"]
    assert bool(notice) == (damage != "log deleted")
    assert not notice or "Note: " in daemon.run("status").stdout
    app.call("Spike", 5)
    wait_until(lambda: daemon.report("-t", "exceptions").total == 5, "the throws", interval=0.3)


def test_a_deleted_diagnostic_port_comes_back(lab, runtime):
    port, name = lab.folder / "port", lab.folder.name
    daemon = lab.start_daemon("--diagnostic-port", port, "--no-scan-proc", targets=[name])
    port.unlink()
    app = lab.start_app(runtime, env={"DOTPROF_SERVICE": name, "DOTNET_DiagnosticPorts": str(port)})
    daemon.wait_until_attached(app.pid)


@needs_root
def test_stalled_downloads_stay_within_the_limit_of_the_cgroup(lab, runtime):
    app = lab.start_app(runtime, "Served")
    with Cgroup("memory") as group, contextlib.ExitStack() as clients:
        group.limit_memory(256 * MIB)
        daemon = lab.start_daemon("-t", "exceptions", "--overhead", "100%", "--listen", "127.0.0.1:0",
                                  targets=[app.pid], wrapper=group.wrapper)
        assert daemon.status()["memory_limit_bytes"] == 192 * MIB
        daemon.wait_until_attached(app.pid)
        app.call("Throw", 17_000)
        daemon.wait_for_windows(app.pid, 2)
        stores_more(daemon)
        url = f"{listening_url(daemon)}/api/history/profile?service=app&type=exceptions&format=folded"
        assert len(fetch_ok(url)) > 4 * MIB
        address = urllib.parse.urlsplit(url)
        stalled = [clients.enter_context(socket.socket()) for _ in range(100)]
        for client in stalled:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect((address.hostname, address.port))
            client.sendall(f"GET {address.path}?{address.query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert {client.recv(12) for client in stalled} <= {b"HTTP/1.1 200", b"HTTP/1.1 503"}
        wait_until(lambda: fetch(url)[0] == 200, "a client that reads to be served")
        assert daemon.proc_status("VmHWM") < 128 * MIB

        group.limit_memory(512 * MIB)
        wait_until(lambda: daemon.status()["memory_limit_bytes"] == 384 * MIB, "the new limit", interval=0.5)
        daemon.stop()


def test_targets_share_the_memory_limit(lab, runtime):
    apps = [lab.start_app(runtime, "Served") for _ in range(3)]
    daemon = lab.start_daemon("-t", "exceptions", "--overhead", "100%", "--memory-limit", "48MiB",
                              "--stack-table-size", "1GiB", targets=[app.pid for app in apps], window="1h")
    for app in apps:
        daemon.wait_until_attached(app.pid)
    for app in apps:
        app.call("Throw", 40_000)
    assert daemon.proc_status("RssAnon") < 48 * MIB
    daemon.stop()
    assert "[overflow]" in daemon.report("-t", "exceptions").frames()


@needs_root
def test_targets_on_a_hung_file_system_starve_neither_the_store_nor_discovery(lab, runtime):
    name = lab.folder.name
    apps = [lab.start_app(runtime, "Corner", wrapper=["unshare", "--mount"]) for _ in range(10)]
    with contextlib.ExitStack() as mounts:
        for number, app in enumerate(apps):
            if number % 2:
                app.call("AllocateSteadily", 200_000_000)
                wait_until(lambda: app.call("Rounds") > 10)
            mounts.enter_context(hung_file_system(app, runtime.root if number % 2 else app.folder))
        daemon = lab.start_daemon("-t", "cpu,exceptions", targets=[name, *(app.pid for app in apps)])
        for app in apps[1::2]:
            daemon.wait_for_windows(app.pid)
        assert "hangs" in daemon.wait_for(apps[0].pid, lambda row: row["reason"])["reason"]
        late = lab.start_app(runtime, "Corner", env={"DOTPROF_SERVICE": name})
        daemon.wait_until_attached(late.pid)
        late.call("Spike", 5)
        wait_until(lambda: "Corner.Throw" in daemon.run("report", name, "-t", "exceptions", check=False).stdout,
                   "the throws", interval=0.3)
        daemon.stop()


def test_many_idle_processes_all_get_their_windows_and_a_rare_event(lab, runtime):
    """So many that the idle ones are stepped less often."""
    apps = [lab.start_app(runtime, "Corner") for _ in range(18)]
    daemon = lab.start_daemon(targets=[app.pid for app in apps])
    for app in apps:
        daemon.wait_for_windows(app.pid, 2)
    apps[7].call("Spike", 5)
    goal = daemon.row(apps[7].pid)["windows"] + 3
    daemon.wait_for(apps[7].pid, lambda row: row["windows"] >= goal, "that window")
    daemon.stop()
    assert daemon.report("-t", "exceptions", "--where", f"pid={apps[7].pid}").total == 5
