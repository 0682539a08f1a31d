"""What `dotprof snapshot` does to a process and to the daemon beside it, as the application itself counts it."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import DOTPROF, Folded, wait_until
from harness.containers import Image, needs_root
from harness.limits import Cgroup
from harness.marked_lines import marked_line
from harness.other_tool import Session
from harness.snapshots import estimate_in

MIB = 1 << 20
LINK = re.compile(r"\bLink$")
NOBODY, GROUP = 65534, 65533
STORM = ("-t", "exceptions", "--overhead", "1%", "--burst-interval", "50ms")


def collections_of(runtime):
    """Before .NET 10, the runtime forces one more when the session stops."""
    return 1 if runtime.major >= 10 else 2


def start(lab, runtime, links=0, **options):
    app = lab.start_app(runtime, "Dumped", **options)
    app.call("Chain", links)
    app.call("Collect")  # Waits for any background collection.
    app.call("Collect")  # Moves the links to generation 2, which would otherwise bring on a full collection later.
    return app


def links_in(lab, *arguments, **options):
    lab.dotprof("snapshot", *arguments, "--count", "-o", "links.folded", **options)
    return Folded.read(lab.folder / "links.folded").self_of(LINK)


def stand_still(daemon, pid, key, seconds):
    answer = subprocess.run(["curl", "-s", "-X", "POST", "--unix-socket", daemon.state_dir / "control.sock",
                             f"http://localhost/api/standstill?pid={pid}&key={key}&seconds={seconds}"],
                            check=True, capture_output=True, text=True).stdout
    return json.loads(answer)["at_rest"]


def wait_for_bursts(daemon, pid):
    goal = daemon.wait_for(pid, lambda row: 0 < row["observed"]["exceptions"] < 1)["sessions_started"] + 4
    daemon.wait_for(pid, lambda row: row["sessions_started"] >= goal, "bursts")


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
def test_it_says_its_cost_collects_no_more_than_it_must_and_leaves_nothing(lab, runtime):
    app = start(lab, runtime, 500_000)
    before = app.call("FullCollections")
    result = lab.dotprof("snapshot", app.pid)
    assert 500_000 <= estimate_in(result.stderr).objects < 1_000_000
    assert ("two collections" in result.stderr) == (collections_of(runtime) == 2)
    assert "static Apps.Dumped.lastLink" in result.stdout
    wait_until(lambda: app.session_threads() == 0, "the sessions' threads to end")
    Session(app.socket(), 0x1, 4).stop()
    assert app.call("FullCollections") - before == collections_of(runtime)
    assert app.finish() == 0


def test_a_daemon_opens_no_burst_meanwhile_and_goes_on_afterwards(lab, runtime):
    app = start(lab, runtime, 1_000_000)
    daemon = lab.start_daemon(*STORM, targets=[app.pid])
    app.call("Storm")

    def collections_during(run):
        wait_for_bursts(daemon, app.pid)
        before = app.call("FullCollections")
        run("snapshot", app.pid, "--force", check=False)
        return app.call("FullCollections") - before
    assert [collections_during(daemon.run) for _ in range(3)] == [collections_of(runtime)] * 3
    assert daemon.row(app.pid)["state"] == "profiling"
    # The control: this one looks for its daemon in another folder.
    wait_until(lambda: collections_during(lab.dotprof) > collections_of(runtime), "a burst to force a collection")


def test_a_standstill_has_one_holder_and_ends_by_itself(lab, runtime):
    app = start(lab, runtime)
    daemon = lab.start_daemon(*STORM, targets=[app.pid], window="200ms")
    app.call("Storm")
    wait_for_bursts(daemon, app.pid)
    wait_until(lambda: stand_still(daemon, app.pid, "first", 600), "the sessions to come to rest")
    sessions = daemon.row(app.pid)["sessions_started"]
    refused = daemon.run("snapshot", app.pid, check=False)
    assert refused.returncode == 1 and "another snapshot" in refused.stderr
    assert daemon.wait_for_windows(app.pid, 3)["sessions_started"] == sessions
    stand_still(daemon, app.pid, "first", 0.2)
    wait_for_bursts(daemon, app.pid)


def test_a_long_pause_is_refused_unless_forced(lab, runtime):
    app = start(lab, runtime, 1_000_000)
    before = app.call("FullCollections")
    refused = lab.dotprof("snapshot", app.pid, "--max-pause", "100ms", "-o", "x.dotheap", check=False)
    assert refused.returncode == 1 and "--max-pause allows 100 ms" in refused.stderr and "--force" in refused.stderr
    assert app.call("FullCollections") == before and not (lab.folder / "x.dotheap").exists()
    assert links_in(lab, app.pid, "--max-pause", "100ms", "--force") == 1_000_000


def test_the_default_limit_goes_by_objects_and_not_by_bytes(lab, runtime):
    app = start(lab, runtime)
    app.call("Buffers", 300)
    assert estimate_in(lab.dotprof("snapshot", app.pid).stderr).objects < 100_000
    app.call("Chain", 12_000_000)
    refused = lab.dotprof("snapshot", app.pid, check=False)
    assert refused.returncode == 1 and "--max-pause allows 2" in refused.stderr


def test_what_is_wrong_with_the_command_is_found_before_the_pause(lab, runtime):
    app = start(lab, runtime)
    before = app.call("FullCollections")
    for flags, status, cause in ((("-o", "x.heap"), 2, ".dotheap"), (("-o", "no/x.dotheap"), 1, "does not exist"),
                                 (("--base", "gone.dotheap"), 1, "gone.dotheap")):
        result = lab.dotprof("snapshot", app.pid, *flags, check=False)
        assert result.returncode == status and cause in result.stderr
    assert app.call("FullCollections") == before


@needs_root
def test_a_process_short_of_memory_is_refused_and_survives_force(lab, runtime):
    with Cgroup("memory") as group:
        app = start(lab, runtime, 3_000_000, wrapper=group.wrapper)
        group.limit_memory(group.memory() + 50 * MIB)
        before = app.call("FullCollections")
        refused = lab.dotprof("snapshot", app.pid, check=False)
        assert refused.returncode == 1 and "its cgroup's memory limit" in refused.stderr
        assert app.call("FullCollections") == before
        forced = lab.dotprof("snapshot", app.pid, "--force", "-o", "x.dotheap", "-o", "-", check=False)
        if runtime.major >= 11 and forced.returncode == 0:  # It sends while it lists, so a small buffer may do.
            assert links_in(lab, "x.dotheap") == 3_000_000
        else:
            assert (forced.returncode, forced.stdout) == (1, "") and "events and is not analysed" in forced.stderr
            assert not (lab.folder / "x.dotheap").exists()
        assert app.finish() == 0


@needs_root
def test_in_the_daemons_cgroup_it_fails_rather_than_have_anything_killed(lab, runtime):
    app = start(lab, runtime, 3_000_000)
    with Cgroup("memory") as group:
        daemon = lab.start_daemon(targets=[app.pid], wrapper=group.wrapper, state_dir=lab.folder / "state")
        daemon.wait_until_attached(app.pid)
        lab.dotprof("snapshot", app.pid, "--force", "-o", "x.dotheap")
        group.limit_memory(group.memory() + 40 * MIB)
        refused = lab.dotprof("snapshot", app.pid, wrapper=group.wrapper, check=False)
        assert refused.returncode == 1 and "dotprof itself would need" in refused.stderr
        for source in ((app.pid, "--force"), ("x.dotheap",)):
            failed = lab.dotprof("snapshot", *source, wrapper=group.wrapper, check=False)
            assert failed.returncode == 1 and "needs more memory than dotprof can take" in failed.stderr
        daemon.wait_for_windows(app.pid)
        daemon.stop()
    assert app.finish() == 0


@needs_root
def test_it_needs_the_right_to_set(lab, runtime):
    image, tmp = Image(lab, runtime), lab.new_folder()
    as_nobody = {"user": NOBODY, "group": NOBODY, "cwd": "/", "env": lab.environment(tmp)}
    app = subprocess.Popen([image.folder / "dotnet", image.folder / "app/app.dll", "Dumped"], stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE, **as_nobody)
    with app:
        state_dir = lab.folder / "shared"
        state_dir.mkdir()
        os.chown(state_dir, 0, GROUP)
        state_dir.chmod(0o2755)
        daemon = lab.start_daemon(targets=[app.pid], state_dir=state_dir)
        daemon.wait_until_attached(app.pid)

        def snapshot(groups):
            return subprocess.run([shutil.copy(DOTPROF, lab.folder), "snapshot", str(app.pid), "--force", "--state-dir",
                                   state_dir], extra_groups=groups, capture_output=True, text=True, timeout=60,
                                  check=False, **as_nobody)
        for groups in ([GROUP], []):
            refused = snapshot(groups)
            assert (refused.returncode, refused.stdout) == (1, "") and "the right to `set`" in refused.stderr
        daemon.stop()
        assert snapshot([]).returncode == 0
        assert app.communicate(b"FullCollections\n")[0] == b"ok %d\n" % collections_of(runtime)


@needs_root
def test_out_of_sight_of_the_process_the_estimate_comes_from_its_counters(lab, runtime):
    app = start(lab, runtime, 1_000_000)
    blind = {"wrapper": ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"],
             "env": {"TMPDIR": str(app.folder)}}
    result = lab.dotprof("snapshot", "--count", "-o", "links.folded", **blind)
    assert 1_000_000 <= estimate_in(result.stderr).objects < 1_500_000 and "cannot be seen from here" in result.stderr
    assert Folded.read(lab.folder / "links.folded").self_of(LINK) == 1_000_000


def test_types_are_named_after_another_tools_dump(lab, runtime):
    app = start(lab, runtime, 1000)
    Session(app.socket(), 0x1980001, 5).stop()
    assert [links_in(lab, app.pid) for _ in range(2)] == [1000, 1000]


@pytest.mark.parametrize("event", ["interrupt", "suspend", "kill"])
def test_a_dump_that_is_disturbed_leaves_the_process_free(lab, runtime, event):
    app = start(lab, runtime, 3_000_000)
    resident = app.proc_status("RssAnon")
    snapshot = lab.spawn([DOTPROF, "snapshot", app.pid, "--force", "-o", "x.dotheap"])
    wait_until(lambda: snapshot.assert_running() or app.proc_status("RssAnon") > resident + 20 * MIB, "the dump",
               interval=0.001)
    app.signal(signal.SIGSTOP)
    if event == "kill":
        app.kill()
    else:
        snapshot.signal(signal.SIGINT if event == "interrupt" else signal.SIGTSTP)
        app.signal(signal.SIGCONT)
    assert snapshot.wait() == (0 if event == "suspend" else 1)
    assert {"interrupt": "interrupted", "suspend": "Ctrl-Z is ignored", "kill": "ended"}[event] in snapshot.log()
    assert (snapshot.folder / "x.dotheap").exists() == (event == "suspend")
    if event != "kill":
        wait_until(lambda: app.session_threads() == 0, "the sessions' threads to end")
        assert app.finish() == 0


def test_with_heap_on_the_growth_has_its_allocating_line(lab, runtime):
    app = start(lab, runtime)
    daemon = lab.start_daemon("-t", "heap", "--overhead", "100%", targets=[app.pid])
    daemon.wait_until_attached(app.pid)
    daemon.run("snapshot", app.pid, "-o", "before.dotheap")
    app.call("Vouchers", 200_000)
    live = daemon.run("snapshot", app.pid, "--base", "before.dotheap", "-o", "after.dotheap").stdout
    assert "static Apps.Dumped.Wallet" in live
    assert any(map(marked_line("Dumped.cs", "voucher").search, re.findall(r"allocated by (\S+ \S+)", live))), live
    daemon.stop()
    assert daemon.run("snapshot", "after.dotheap", "--base", "before.dotheap").stdout == live


def test_an_idle_heap_profile_points_to_the_snapshot(lab, runtime):
    app = start(lab, runtime, 100_000)
    assert "`dotprof snapshot`" in lab.dotprof("record", app.pid, "-t", "heap", "-d", "100ms").stdout


@pytest.mark.runtimes(6)
def test_an_old_runtime_is_refused(lab, runtime):
    result = lab.dotprof("snapshot", lab.start_app(runtime).pid, check=False)
    assert result.returncode == 1 and "needs .NET 8 or later" in result.stderr
