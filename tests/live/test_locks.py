"""`locks`, on a program that times its own waits."""

import pytest

from harness import Folded

# Long, since the program's own timing includes the spinning before each wait, which a loaded machine stretches.
WAITS = 2
MILLISECONDS = 600


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
@pytest.mark.smoke
def test_record_gives_wait_time_and_count(lab, runtime):
    app = lab.start_app(runtime, "LockWaits")
    in_time, in_waits = lab.record(app.pid, "-t", "locks"), lab.record(app.pid, "-t", "locks", "--count")
    waited = app.call("ForMonitor", WAITS, MILLISECONDS)
    app.call("ForEvent", 1, 50)
    profile = in_time.stop().profile()
    assert profile.self_of("LockWaits.EnterMonitor") == pytest.approx(waited, rel=0.1)
    assert profile.total_of("LockWaits.AwaitEvent") == 0
    assert in_waits.stop().profile().self_of("LockWaits.EnterMonitor") == WAITS


@pytest.mark.runtimes(9, 10, 11)
def test_the_daemon_adds_wait_handles_and_counts_no_wait_twice(lab, runtime):
    app = lab.start_app(runtime, "LockWaits", server_gc=True)
    daemon = lab.start_daemon("-t", "locks", "--wait-handles", targets=[app.pid], window="100ms")
    daemon.wait_until_attached(app.pid)
    waited = {method: app.call(command, WAITS, MILLISECONDS)
              for command, method in [("ForMonitor", "EnterMonitor"), ("ForLock", "EnterLock"),
                                      ("ForEvent", "AwaitEvent")]}
    daemon.stop()
    profile = daemon.report("-t", "locks")
    for method, nanoseconds in waited.items():
        assert profile.total_of(f"LockWaits.{method}") == pytest.approx(nanoseconds, rel=0.1)


def test_convert_gives_wait_time(lab, runtime):
    trace = lab.folder / "app.nettrace"
    app = lab.start_app(runtime, "LockWaits", env=lab.tracing_env(trace, keywords=0x4000))
    waited = app.call("ForMonitor", WAITS, MILLISECONDS)
    app.finish()
    lab.dotprof("convert", trace, "-t", "locks", "-o", "locks.folded")
    assert Folded.read(lab.folder / "locks.folded").self_of("EnterMonitor") == pytest.approx(waited, rel=0.1)
