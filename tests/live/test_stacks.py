"""`dotprof stacks`, and `locks` over waits that never end, on a program that knows who blocks whom."""

import functools
import json
import re
import time
import types

import pytest

from harness import Folded
from harness.marked_lines import marked_line

QUEUED = 8

line = functools.partial(marked_line, "Stuck.cs")


def at(document, marked):
    return [thread for thread in document["threads"] if any(marked.search(frame) for frame in thread["frames"])]


def ids_of(answer):
    return [int(word) for word in answer.split(",")]


@pytest.fixture(scope="module")
def stuck(module_lab, module_runtime):
    app = module_lab.start_app(module_runtime, "Stuck")
    daemon = module_lab.start_daemon(targets=[app.pid], window="300ms")
    daemon.wait_until_attached(app.pid)
    before = time.monotonic()
    cycles = [ids_of(app.call("Deadlock"))]
    after = time.monotonic()
    if module_runtime.major >= 9:
        cycles.append(ids_of(app.call("DeadlockOnLocks")))
    owner = app.call("Queue", QUEUED)
    assert app.call("TryAndGiveUp") is False
    app.call("Interrupt")
    return types.SimpleNamespace(app=app, daemon=daemon, cycles=cycles, owner=owner, began=(before, after))


@pytest.mark.smoke
def test_the_daemon_names_deadlocks_owners_and_times(stuck):
    least = time.monotonic() - stuck.began[1]
    document = json.loads(stuck.daemon.run("stacks", stuck.app.pid, "--json").stdout)
    most = time.monotonic() - stuck.began[0]
    assert sorted(map(sorted, document["deadlocks"])) == sorted(map(sorted, stuck.cycles))
    (left,), (right,) = at(document, line("transfer waits")), at(document, line("refund waits"))
    assert [left["id"], right["id"]] == [right["waits_for_thread"], left["waits_for_thread"]] == stuck.cycles[0]
    assert (left["name"], right["name"]) == ("left", "right")
    assert least <= left["blocked_ms"] / 1000 <= most
    (owner,) = at(document, line("owner sleeps"))
    assert (owner["id"], owner["waits_for_thread"], owner["blocked_ms"]) == (stuck.owner, None, None)
    assert [thread["waits_for_thread"] for thread in at(document, line("queue waits"))] == [stuck.owner] * (QUEUED - 1)
    (interrupted,) = [thread for thread in document["threads"] if thread["name"] == "interrupted"]
    assert (interrupted["waits_for_thread"], interrupted["blocked_ms"]) == (None, None)


def test_the_text_begins_with_the_deadlock_and_groups_equal_stacks(stuck):
    text = stuck.daemon.run("stacks", "app").stdout
    left, right = stuck.cycles[0]
    first = text.split("\n\n")[1]
    assert first.startswith("Deadlock:") and "Apps.Stuck.Transfer (Stuck.cs:" in first
    assert re.search(rf'thread {left} "left", blocked for [\d.]+ m?s on a lock held by thread {right} "right"', first)
    (queue,) = [part for part in text.split("\n\n") if any(map(line("queue waits").search, part.split("\n")))]
    assert queue.startswith(f"{QUEUED - 1} threads:")
    assert f'thread {stuck.owner} "queued", keeps {QUEUED - 1} threads waiting' in text


def test_without_a_daemon_there_are_stacks_and_no_guesses(lab, stuck):
    document = json.loads(lab.dotprof("stacks", stuck.app.pid, "--json").stdout)
    assert [(thread["id"], thread["name"]) for thread in at(document, line("transfer waits"))] == [
        (stuck.cycles[0][0], "left")]
    assert len(at(document, line("queue waits"))) == QUEUED - 1
    assert document["deadlocks"] == [] and "No daemon" in document["notes"][0]
    assert all(thread["waits_for_thread"] is None for thread in document["threads"])


def test_a_deadlock_counts_in_every_window(stuck):
    stuck.daemon.run("record", stuck.app.pid, "--daemon", "-t", "locks", "-d", "500ms", "-o", "later.folded")
    later = Folded.read(stuck.daemon.folder / "later.folded")
    assert later.total_of("Stuck.Transfer") == later.total_of("Stuck.Refund") == pytest.approx(0.5e9, rel=0.01)
    assert later.total_of(re.compile("Interrupt")) == 0
    stuck.daemon.wait_for_windows(stuck.app.pid, 3)
    assert stuck.daemon.report("-t", "locks", "--count").total_of("Stuck.Transfer") >= 2


@pytest.mark.parametrize("flags", [("-t", "wall", "--overhead", "0.01%"), ("-t", "none")], ids=["limited", "off"])
def test_every_thread_is_seen_whatever_the_daemon_listens_to(lab, runtime, flags):
    app = lab.start_app(runtime, "Basic")
    app.call("Sleepers", 300)
    daemon = lab.start_daemon(*flags, targets=[app.pid])
    daemon.wait_for(app.pid, lambda row: row["state"] == "idle" or 0 < row["observed"].get("wall", 0) < 1)
    document = json.loads(daemon.run("stacks", app.pid, "--json").stdout)
    assert [thread["name"] for thread in at(document, re.compile("SleepForever"))] == ["sleeper"] * 300
    assert not any("No daemon" in note for note in document["notes"]), document["notes"]


def test_a_missing_process_is_named(lab):
    ended = lab.spawn(["true"])
    ended.wait()
    result = lab.dotprof("stacks", ended.pid, check=False)
    assert result.returncode == 1 and str(ended.pid) in result.stderr and result.stdout == ""
