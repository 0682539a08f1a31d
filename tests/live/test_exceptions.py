"""`exceptions`, on a program that throws known numbers of them."""

import gzip

import pytest

from harness import Folded


def throw_some(app):
    for command, times in [("Invalid", 1234), ("NullReference", 56), ("Rethrown", 78), ("Awaited", 9)]:
        app.call(command, times)


def assert_exact(profile):
    def thrown_by(method, exception):
        return profile.where(lambda stack: stack[-2:] == (f"Apps.Throws.{method}", f"throw System.{exception}")).total

    assert thrown_by("ThrowInvalid", "InvalidOperationException") == 1234
    assert thrown_by("ReadMissing", "NullReferenceException") == 56
    assert thrown_by("ThrowFormat", "FormatException") == 78
    assert thrown_by("Rethrow", "FormatException") == 0
    assert thrown_by("FailAsync", "TimeoutException") == 9
    assert thrown_by("AwaitFailureAsync", "TimeoutException") == 0
    assert profile.total == 1234 + 56 + 78 + 9


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
@pytest.mark.smoke
def test_record_counts_every_throw_and_keeps_no_message(lab, runtime):
    app = lab.start_app(runtime, "Throws")
    recording = lab.record(app.pid, "-t", "exceptions", "-o", "profile.pb.gz", "-o", "table.txt")
    throw_some(app)
    assert_exact(recording.stop().profile())
    rethrows = 9 + (78 if runtime.major < 9 else 0)  # later runtimes send no event for `throw;`
    assert f"{rethrows} rethrows are not in the total" in (recording.folder / "table.txt").read_text()
    assert b"hunter2" not in gzip.decompress((recording.folder / "profile.pb.gz").read_bytes())


def test_the_daemon_counts_every_throw_across_windows(lab, runtime):
    app = lab.start_app(runtime, "Throws", server_gc=True)
    daemon = lab.start_daemon("-t", "exceptions", "--overhead", "100%", targets=[app.pid], window="20ms")
    daemon.wait_until_attached(app.pid)
    throw_some(app)
    daemon.stop()
    assert_exact(daemon.report("-t", "exceptions"))


def test_convert_counts_every_throw(lab, runtime):
    trace = lab.folder / "app.nettrace"
    app = lab.start_app(runtime, "Throws", env=lab.tracing_env(trace, keywords=0x8000))
    throw_some(app)
    app.finish()
    lab.dotprof("convert", trace, "-t", "exceptions", "-o", "throws.folded")
    assert_exact(Folded.read(lab.folder / "throws.folded"))
