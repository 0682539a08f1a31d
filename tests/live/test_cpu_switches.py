"""A process whose threads switch all the time is spared the kernel events that cost it at each switch."""

import contextlib
import os
import re
import sys

import pytest

from harness import wait_until
from harness.containers import needs_root
from harness.cpu_recording import wait_for_cpu
from harness.limits import alone_in_cgroup
from harness.paths import HARNESS
from harness.process import descriptors

pytestmark = needs_root
WITHOUT_PERF_EVENTS = [sys.executable, HARNESS / "refuse_perf_events.py"]
WITHOUT_BPF = ["setpriv", "--bounding-set", "-bpf,-sys_admin"]


def assert_true_profile(app, daemon, used_before):
    app.call("Stop")
    daemon.wait_for_windows(app.pid, 2)
    assert_total_and_share(app, daemon, used_before)


def assert_total_and_share(app, daemon, used_before):
    profile = daemon.report("-t", "cpu")
    assert profile.total == pytest.approx((app.cpu_seconds() - used_before) * 1e9, rel=0.1)
    assert profile.total_share("Relay.Work") > 0.5


def test_when_asked_it_shares_the_events_of_the_machine_until_it_calms_down(lab, runtime):
    app = lab.start_app(runtime, "Relay")
    daemon = lab.start_daemon("-t", "cpu", "--cpu-machine-timer", "--cpu-frequency", 1000, targets=[app.pid],
                              window="500ms")
    daemon.wait_until_attached(app.pid)
    before = app.cpu_seconds()
    app.call("Run")
    per_cpu = 2 * os.cpu_count()  # a ring and an event
    wait_until(lambda: descriptors(daemon, "bpf-prog") == 1 and descriptors(daemon, "perf_event") == per_cpu)
    wait_for_cpu(app, 1.5)
    assert daemon.row(app.pid)["observed"]["cpu"] == 1
    assert_true_profile(app, daemon, before)
    wait_until(lambda: descriptors(daemon, "bpf-prog") == 0 and descriptors(daemon, "perf_event") > per_cpu)


def test_where_others_would_pay_for_that_it_is_sampled_in_bursts(lab, runtime):
    app = lab.start_app(runtime, "Relay")
    daemon = lab.start_daemon("-t", "cpu,wall", "--overhead", "1%", "--cpu-machine-timer", targets=[app.pid],
                              window="500ms", wrapper=WITHOUT_BPF)
    daemon.wait_until_attached(app.pid)
    before = app.cpu_seconds()
    app.call("Run")
    row = daemon.wait_for(app.pid, lambda row: row["observed"]["cpu"] < 1, "bursts")
    assert row["cpu_source"] == "kernel" and row["overhead_percent"] <= 1
    for is_open in (False, True):
        wait_until(lambda: (descriptors(daemon, "perf_event") > os.cpu_count()) == is_open, "the next turn")
    assert_true_profile(app, daemon, before)
    assert "bursts" in daemon.run("report", "-t", "cpu").stdout
    daemon.wait_for(app.pid, lambda row: row["observed"]["cpu"] == 1, "the end of bursts")


@pytest.mark.parametrize("wrapper, flags", [([], []), (WITHOUT_BPF, ["--cpu-machine-timer"])], ids=["off", "no-bpf"])
def test_want_of_descriptors_never_makes_other_processes_pay(lab, runtime, wrapper, flags):
    app = lab.start_app(runtime, "Basic")
    refused = lab.dotprof("record", app.pid, "-d", "200ms", "--cpu-source", "kernel", "--max-perf-descriptors", 1,
                          *flags, wrapper=wrapper, check=False)
    assert refused.returncode == 1 and "max_perf_descriptors" in refused.stderr


@pytest.mark.parametrize("is_alone", [False, True], ids=["threads", "cgroup"])
def test_by_default_it_is_sampled_in_bursts_and_no_other_process_is_interrupted(lab, runtime, is_alone):
    app = lab.start_app(runtime, "Relay")
    with alone_in_cgroup(app) if is_alone else contextlib.nullcontext():
        daemon = lab.start_daemon("-t", "cpu", "--overhead", "0.5%", targets=[app.pid], window="1h",
                                  wrapper=["strace", "-f", "--seccomp-bpf", "-D", "-e", "trace=perf_event_open", "-o",
                                           lab.folder / "calls"])
        daemon.wait_until_attached(app.pid)
        before = app.cpu_seconds()
        app.call("Run")
        assert daemon.wait_for(app.pid, lambda row: row["observed"]["cpu"] < 1, "bursts")["cpu_source"] == "kernel"
        wait_for_cpu(app, 2)
        daemon.run("set", app.pid, "overhead=100%")
        wait_for_cpu(app, 1)
        app.call("Stop")
        daemon.stop()  # Its one window has had both ways of sampling.
        assert_total_and_share(app, daemon, before)
    subjects = re.findall(r"CPU_CLOCK.*}, (-?\d+), \d+, -1", (lab.folder / "calls").read_text())
    assert subjects and "-1" not in subjects


def test_a_paranoid_kernel_is_explained_with_the_remedy_that_works(lab, runtime):
    """The setting is covered in a mount namespace of dotprof's own, and a filter gives that kernel's answer."""
    app = lab.start_app(runtime, "Basic")
    (lab.folder / "level").write_text("4\n")
    cover = 'mount --bind "$0" /proc/sys/kernel/perf_event_paranoid && exec "$@"'
    refused = lab.dotprof("record", app.pid, "-d", "200ms", "--cpu-source", "kernel", check=False,
                          env={"REFUSE_WITH": "EACCES"},
                          wrapper=["unshare", "--mount", "sh", "-c", cover, lab.folder / "level", *WITHOUT_PERF_EVENTS])
    assert refused.returncode == 1 and "as root" not in refused.stderr
    assert all(text in refused.stderr for text in ("paranoid is 4", "CAP_SYS_ADMIN", "perf-paranoid.conf", "container"))
