"""Totals, rates and lanes are right over a range, or say that they are not. The applications count for themselves."""

import json
import re
import signal
import time

import pytest

from harness import wait_until
from harness.web import fetch_ok, listening_url

RATE = 6_000_000


def at(seconds):
    return f"@{seconds:.3f}"


def stored_until(daemon, moment):
    url = listening_url(daemon) + "/api/history/services"
    wait_until(lambda: any(each["last_ms"] >= moment * 1000 for each in json.loads(fetch_ok(url))["services"]),
               "the windows", interval=0.3)


def windows_between(daemon, since, until, length):
    """The text report of each whole window."""
    first = int(since // length + 1) * length
    return [daemon.run("report", "-t", "exceptions", "--since", at(start), "--until", at(start + length)).stdout
            for start in range(first, int(until // length * length), length)]


def throws_in(report):
    return int(re.search(r"Total: +([\d,]+) throws", report)[1].replace(",", ""))


def test_each_window_that_lost_events_says_so_and_no_other(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    daemon = lab.start_daemon("-t", "exceptions", "--overhead", "100%", "--buffer-size", "1MiB", "--listen",
                              "127.0.0.1:0", targets=[app.pid], window="2s")
    daemon.wait_for_windows(app.pid, 2)
    daemon.signal(signal.SIGSTOP)
    stopped = time.time()
    app.call("Spike", 20_000)
    app.call("Spikes", 100, 100)
    app.call("Sleep", 6000)
    daemon.signal(signal.SIGCONT)
    resumed = time.time()
    stored_until(daemon, resumed + 9)
    assert all("lost" in report for report in windows_between(daemon, stopped + 1, resumed, 2))
    later = windows_between(daemon, resumed + 2, resumed + 9, 2)
    assert later and not any("lost" in report for report in later)


def test_spikes_between_bursts_are_estimated_and_add_up(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    daemon = lab.start_daemon("-t", "exceptions", "--overhead", "0.5%", "--listen", "127.0.0.1:0", targets=[app.pid],
                              window="2s")
    daemon.wait_until_attached(app.pid)
    app.call("Spikes", 10_000, 1500)
    daemon.wait_for(app.pid, lambda row: row["observed"]["exceptions"] < 1, "bursts")
    app.call("Sleep", 12_000)
    app.call("Stop")
    stored_until(daemon, time.time() + 6)
    report = daemon.run("report", "-t", "exceptions").stdout
    assert "estimates" in report and "lower bounds" not in report
    assert throws_in(report) == pytest.approx(app.call("Throws"), rel=0.15)


def test_windows_shorter_than_the_burst_interval_add_up(lab, runtime):
    app = lab.start_app(runtime)
    app.call("Sleepers", 20)
    daemon = lab.start_daemon("-t", "wall", "--burst-interval", "2500ms", "--overhead", "5%", "--listen", "127.0.0.1:0",
                              targets=[app.pid], window="500ms")
    daemon.wait_for_windows(app.pid, 2)
    since = int(time.time()) + 1
    stored_until(daemon, since + 10)
    profile = daemon.report("-t", "wall", "--since", at(since), "--until", at(since + 10))
    assert profile.total_of("SleepForever") == pytest.approx(20 * 10e9, rel=0.1)


def test_a_service_of_processes_that_started_apart_has_true_figures(lab, runtime, full_size):
    length = 30 if full_size and runtime.major == 10 else 3
    name = lab.folder.name
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--min-process-age", "0s", targets=[name],
                              window=None if length == 30 else f"{length}s")
    apps = []
    for _ in range(2):
        apps.append(lab.start_app(runtime, "Corner", env={"DOTPROF_SERVICE": name, "DOTNET_GCgen0size": "100000"}))
        apps[-1].call("AllocateSteadily", RATE)
        daemon.wait_until_attached(apps[-1].pid)
        apps[-1].call("Sleep", 300 * length)
    first = (time.time() // length + 1) * length
    apps[0].call("Sleep", int((first + 0.05 * length - time.time()) * 1000))
    began = time.time()
    apps[0].call("Spike", 30)
    apps[1].call("Spike", 400)
    url = f"{listening_url(daemon)}/api/history/timeline?service={name}&points=40"

    def lanes_are_flat():
        lane = json.loads(fetch_ok(f"{url}&since={at(first)}&until={at(first + 4 * length)}"))["series"]
        points = [point for point in lane["allocated_bytes_per_second"] if point is not None]
        assert points == pytest.approx([2 * RATE] * len(points), rel=0.25)
        return len(points) == 40
    stored_until(daemon, first)
    wait_until(lanes_are_flat, "four windows", timeout=6 * length + 60)

    assert daemon.report("-t", "exceptions", "--since", at(began), "--until", at(began + 0.4 * length)).total == 430
    report = daemon.run("report", "-t", "alloc", "--base-since", at(first), "--since", at(first + 2.9 * length),
                        "--until", at(first + 3.9 * length)).stdout
    rates = [float(rate) for rate in re.findall(r"\(([\d.]+) MB/s\)", report)]
    assert rates == pytest.approx([2 * RATE / 1e6] * 2, rel=0.25 if length == 3 else 0.07), report


@pytest.mark.parametrize("how, told", [("DieOfAnException", "unhandled exception"), (None, "signal 9")])
def test_a_stream_that_breaks_off_says_how_the_process_ended(lab, runtime, how, told):
    app = lab.start_app(runtime, "Corner")
    recording = lab.record(app.pid, "-t", "exceptions", "-o", "-")
    if how:
        app.send(how)
    else:
        app.signal(signal.SIGKILL)
    assert "broke off" in recording.finish().output() and told in recording.output()


def test_an_orderly_exit_is_no_break(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    recording = lab.record(app.pid, "-t", "exceptions", "-o", "-")
    app.finish()
    assert "broke off" not in recording.finish().output()


@pytest.mark.parametrize("length", [127, 600])
def test_long_names_that_differ_late_are_two_services(lab, runtime, length):
    apps = [lab.start_app(runtime, "Corner", env={"DOTPROF_SERVICE": "s" * length + ending}) for ending in "ab"]
    daemon = lab.start_daemon("-t", "exceptions", targets=[app.pid for app in apps])
    names = [daemon.wait_until_attached(app.pid)["service"] for app in apps]
    apps[0].call("Spike", 3)
    apps[1].call("Spike", 4)
    daemon.stop()
    assert [daemon.report(name, "-t", "exceptions").total for name in names] == [3, 4]
