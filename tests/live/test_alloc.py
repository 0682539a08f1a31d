"""`alloc` and the collection statistics, against the runtime's own counters."""

import re

import pytest

from harness import Folded

MIB = 1 << 20
# 10,000 samples: four standard deviations are 4% of the total, and 2 points of a share of 75%.
MIX_MEGABYTES = 1000
COMMON = "new Apps.Common"
RARE = "new Apps.Rare"

either_gc = pytest.mark.parametrize("server_gc", [False, True], ids=["workstation", "server"])


def allocated_by(app, *command):
    before = app.call("AllocatedBytes")
    app.call(*command)
    return app.call("AllocatedBytes") - before


def source_of(recording):
    return re.search(r"Source: +(.*)", (recording.folder / "profile.txt").read_text())[1]


def assert_mix(profile, allocated):
    assert profile.total == pytest.approx(allocated, rel=0.05)
    assert profile.under("Allocations.Mix").under("MakeCommon").self_of(COMMON) / profile.total == pytest.approx(
        0.75, abs=0.05)
    assert profile.under("Allocations.Mix").under("MakeRare").self_of(RARE) / profile.total == pytest.approx(
        0.25, abs=0.05)


@either_gc
@pytest.mark.runtimes(8, 9, 10, 11, each=True)
def test_total_and_shares(lab, runtime, server_gc):
    app = lab.start_app(runtime, "Allocations", server_gc=server_gc)
    recording = lab.record(app.pid, "-t", "alloc", "-o", "profile.txt")
    allocated = allocated_by(app, "Mix", MIX_MEGABYTES)
    assert_mix(recording.stop().profile(), allocated)
    assert source_of(recording) == ("ticks" if runtime.major < 10 else "samples")


@pytest.mark.runtimes(10, 11)
def test_a_setting_chooses_ticks(lab, runtime):
    app = lab.start_app(runtime, "Allocations")
    recording = lab.record(app.pid, "-t", "alloc", "--alloc-source", "ticks", "-o", "profile.txt")
    allocated = allocated_by(app, "Mix", MIX_MEGABYTES)
    assert_mix(recording.stop().profile(), allocated)
    assert source_of(recording) == "ticks"


@pytest.mark.runtimes(8, 10, 11, each=True)
@pytest.mark.smoke
def test_arrays_and_strings_have_their_true_size(lab, runtime):
    app = lab.start_app(runtime, "Allocations")
    in_bytes, in_objects = lab.record(app.pid, "-t", "alloc"), lab.record(app.pid, "-t", "alloc", "--count")
    made = [("MakeArrays", "new System.Int32[]", 1_000_000, 244, 1000), ("MakeStrings", "new System.String", 50_000,
            9_989, 20_000), ("MakePinned", "new System.Int64[]", 2_000, 62_497, 500_000)]
    for method, _, count, length, _ in made:
        app.call(method, count, length)
    byte_profile, object_profile = in_bytes.stop().profile(), in_objects.stop().profile()
    for method, leaf, count, _, size in made:
        assert byte_profile.under(method).self_of(leaf) == pytest.approx(count * size, rel=0.05)
        assert object_profile.under(method).self_of(leaf) == pytest.approx(count, rel=0.05)


def test_convert_reads_a_trace_written_by_the_runtime(lab, runtime):
    trace = lab.folder / "app.nettrace"
    # Ticks, and from .NET 10 on samples too: the same bytes must not count twice.
    app = lab.start_app(runtime, "Allocations", env=lab.tracing_env(trace, keywords=0x80000000019))
    app.call("Mix", MIX_MEGABYTES)
    allocated = app.call("AllocatedBytes")
    app.finish()
    lab.dotprof("convert", trace, "-t", "alloc", "-o", "alloc.folded")
    assert_mix(Folded.read(lab.folder / "alloc.folded"), allocated)


@either_gc
def test_total_in_bursts(lab, runtime, server_gc):
    app = lab.start_app(runtime, "Allocations", server_gc=server_gc)
    daemon = lab.start_daemon("-t", "alloc", "--burst-interval", "500ms", "--overhead", "0.2%", targets=[app.pid])
    daemon.wait_until_attached(app.pid)
    app.call("Collect")
    before = app.call("AllocatedBytes")
    app.call("Storm")
    daemon.wait_for(app.pid, lambda row: row["observed"]["alloc"] < 1, "bursts")
    daemon.wait_for_windows(app.pid, 5)
    app.call("Stop")
    app.call("Collect")
    allocated = app.call("AllocatedBytes") - before
    daemon.stop()
    profile = daemon.report("-t", "alloc")
    assert profile.total == pytest.approx(allocated, rel=0.05)
    assert profile.total_of("Allocations.Mix") + profile.total_of("[not sampled]") > 0.95 * profile.total
    assert profile.self_of(COMMON) > profile.self_of(RARE) > 0
    assert "bursts" in daemon.run("report", "-t", "alloc").stdout


@either_gc
def test_collections_and_pauses_in_status(lab, runtime, server_gc):
    """With the sampler on, whose thousand suspensions a second are no collections."""
    def counters():
        at_least = [app.call("Collections", generation) for generation in range(3)]
        return [at_least[0] - at_least[1], at_least[1] - at_least[2], at_least[2], app.call("PauseNanoseconds")]

    app = lab.start_app(runtime, "Allocations", server_gc=server_gc, env={"DOTNET_gcConcurrent": "0"})
    app.call("Hold", 5_000_000)  # pauses must be long beside the time that it takes to write an event
    daemon = lab.start_daemon("-t", "wall", "--overhead", "100%", targets=[app.pid])
    daemon.wait_until_attached(app.pid)
    before = counters()
    app.call("Collect")
    allocated = allocated_by(app, "Mix", 300)
    for generation, times in enumerate([7, 5, 3]):
        app.call("CollectGeneration", generation, times)
    *collections, paused_ns = (now - then for now, then in zip(counters(), before))
    daemon.wait_for(app.pid, lambda row: sum(row["gc"]["collections"].values()) >= sum(collections), "the collections")
    gc = daemon.wait_for_windows(app.pid)["gc"]  # The last pause ends after its collection.
    assert gc["pauses"] >= sum(collections)
    assert [gc["collections"][f"gen{generation}"] for generation in range(3)] == collections
    assert gc["pauses"] < sum(collections) + 10  # server GC also pauses to change its number of heaps
    # The runtime's own figure leaves out the time that it takes to restart the threads.
    assert gc["longest_pause_seconds"] < gc["pause_seconds"] and gc["pause_seconds"] >= 0.95e-9 * paused_ns
    assert gc["allocated_bytes"] == pytest.approx(allocated, rel=0.02)


def record_every_allocation(lab, runtime, *commands, options=(), **arguments):
    return lab.dotprof("record", "--every-allocation", "-o", "all.folded", *options, "--",
                       *lab.app_command(runtime, "Allocations", *commands), **arguments)


@either_gc
def test_every_allocation_is_exact(lab, runtime, server_gc):
    env = {"DOTNET_gcServer": str(int(server_gc))}
    commands = [("MakeObjects", 12345), ("MakeArrays", 77, 1000), ("MakeArrays", 3, 100_000)]
    record_every_allocation(lab, runtime, *commands, options=["--count"], env=env)
    objects = Folded.read(lab.folder / "all.folded")
    assert objects.under("MakeObjects").self_of(COMMON) == 12345
    assert objects.under("MakeArrays").self_of("new System.Int32[]") == 80
    record_every_allocation(lab, runtime, *commands, env=env)
    in_bytes = Folded.read(lab.folder / "all.folded")
    assert in_bytes.under("MakeObjects").self_of(COMMON) == 12345 * 64
    assert in_bytes.under("MakeArrays").self_of("new System.Int32[]") == 77 * 4024 + 3 * 400_024
    assert not list(lab.folder.rglob("*.nettrace"))


def test_every_allocation_lets_child_processes_run(lab, runtime):
    assert "ok 7" in record_every_allocation(lab, runtime, input="RunChild\n").stdout


def test_every_allocation_fails_if_events_were_lost(lab, runtime):
    result = record_every_allocation(lab, runtime, ("MakeObjects", 100_000), check=False,
                                     options=["--every-allocation-buffer-size", "1MiB"])
    assert result.returncode == 1
    assert "lost" in result.stderr and "buffer" in result.stderr


def test_every_allocation_explains_why_a_running_process_will_not_do(lab, runtime):
    app = lab.start_app(runtime)
    result = lab.dotprof("record", "--every-allocation", app.pid, check=False)
    assert result.returncode == 2
    assert "start" in result.stderr and "-- COMMAND" in result.stderr
