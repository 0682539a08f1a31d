"""`heap`, on a program in which one method keeps 200 MB while another drops twenty times as much."""

import signal

import pytest

from harness import Folded, wait_until

# 2,000 samples: four standard deviations are 9%.
KEPT = 200_000_000


def assert_kept(profile, kept=KEPT):
    assert profile.under("LiveHeap.Keep").self_of("new System.Byte[]") == pytest.approx(kept, rel=0.1)
    assert profile.total_of("LiveHeap.Drop") < 0.02 * kept


def start_following(lab, runtime, buffer_size="128MiB", **app_options):
    app = lab.start_app(runtime, "LiveHeap", heap_limit_mb=2048, **app_options)
    daemon = lab.start_daemon("-t", "heap", "--overhead", "100%", "--buffer-size", buffer_size, targets=[app.pid],
                              window="200ms")
    daemon.wait_until_attached(app.pid)
    return app, daemon


def next_level(app, daemon, windows=1):
    daemon.wait_for_windows(app.pid, windows)
    return daemon.report("-t", "heap")


def level_from_now(app, daemon):
    """Of a window that ends after the call. The timeline runs behind, so wait until it has seen every collection."""
    collections = app.call("Collections")
    daemon.wait_for(app.pid, lambda row: sum(row["gc"]["collections"].values()) >= collections, "the collections")
    return next_level(app, daemon, windows=3)


@pytest.mark.parametrize("heap, server_gc", [("small", False), ("small", True), ("large", True), ("pinned", False)])
def test_live_bytes_in_every_window(lab, runtime, heap, server_gc):
    app, daemon = start_following(lab, runtime, server_gc=server_gc)
    app.call("Use", heap)
    app.call("Fill", KEPT)
    app.call("Compact")
    app.call("Churn")
    assert_kept(level_from_now(app, daemon))
    app.call("Compact")
    for _ in range(3):
        assert_kept(next_level(app, daemon))
    app.call("Release")
    app.call("Collect")
    assert level_from_now(app, daemon).total < 0.02 * KEPT


@pytest.mark.parametrize("heap, server_gc", [("small", False), ("small", True), ("large", False), ("pinned", True)])
def test_with_background_collections(lab, runtime, heap, server_gc):
    app, daemon = start_following(lab, runtime, server_gc=server_gc)
    app.call("Use", heap)
    app.call("KeepCollectingInBackground")
    app.call("Fill", KEPT)
    app.call("CollectYoung")
    app.call("CollectInBackground")
    assert app.call("LastBackgroundCollection") > 0
    app.call("Churn")
    assert_kept(level_from_now(app, daemon))
    for _ in range(3):
        assert_kept(next_level(app, daemon))
    app.call("Release")
    app.call("CollectInBackground")
    assert level_from_now(app, daemon).total < 0.02 * KEPT


def test_record_gives_older_objects_as_the_rest_of_the_heap(lab, runtime):
    app = lab.start_app(runtime, "LiveHeap")
    app.call("Use", "large")
    app.call("Fill", KEPT // 2)
    recording = lab.record(app.pid, "-t", "heap", "-o", "profile.txt")
    app.call("Fill", KEPT)
    app.call("Collect")
    assert_kept(recording.stop().profile())
    assert "before profiling began" in (recording.folder / "profile.txt").read_text()


def test_convert_follows_objects_and_thins_them(lab, runtime):
    trace = lab.folder / "app.nettrace"
    app = lab.start_app(runtime, "LiveHeap", env=lab.tracing_env(trace, keywords=0x400019))
    app.call("Fill", KEPT)
    app.call("Compact")
    app.finish()
    for limit in (65536, 1500):
        lab.dotprof("convert", trace, "-t", "heap", "--max-tracked-objects", limit, "-o", "heap.folded")
        assert_kept(Folded.read(lab.folder / "heap.folded"))


def test_stacks_of_dead_objects_make_room(lab, runtime):
    """Garbage under 10,000 different stacks would fill the table twice over."""
    app = lab.start_app(runtime, "LiveHeap")
    recording = lab.record(app.pid, "-t", "heap", "--stack-table-size", "1MiB", "--buffer-size", "128MiB")
    app.call("Use", "large")
    app.call("DropUnderNewStacks", 10_000)
    app.call("Fill", KEPT // 4)
    app.call("Collect")
    assert_kept(recording.stop().profile(), KEPT // 4)


def test_starts_afresh_after_lost_events(lab, runtime):
    app, daemon = start_following(lab, runtime, buffer_size="1MiB")
    app.call("Use", "large")
    app.call("Fill", KEPT // 20)
    app.call("Collect")
    wait_until(lambda: next_level(app, daemon).total_of("LiveHeap.Keep") > 0, "the kept arrays")
    daemon.signal(signal.SIGSTOP)
    app.call("CollectYoung", 2000)
    daemon.signal(signal.SIGCONT)
    wait_until(lambda: app.call("Collect") or daemon.row(app.pid)["events_lost"] > 0, "the loss to show")
    wait_until(lambda: next_level(app, daemon).total_of("LiveHeap.Keep") == 0, "the kept arrays to be given up")
    assert "afresh" in daemon.run("report", "-t", "heap").stdout
