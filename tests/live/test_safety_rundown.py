"""A runtime can crash if it lists its compiled methods while it unloads some. `make soak-unload` is the long form."""

import pytest

from harness import wait_until

REASON = "collectible assemblies"


def record(lab, app, *options):
    return lab.dotprof("record", app.pid, "-t", "cpu", "-d", "500ms", *options).stdout


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
@pytest.mark.parametrize("rest_ms", [0, 600], ids=["constantly", "in-bursts"])
def test_an_application_that_unloads_plugins_survives(lab, runtime, rest_ms, full_size):
    app = lab.start_app(runtime, "Corner")
    app.call("Unload", rest_ms)
    commands = [("record", "-t", "cpu,alloc"), ("events", "--stacks"), ("daemon", "--min-process-age", "0s")]
    for number in range(60 if full_size else 6):
        lab.dotprof(*commands[number % 3], app.pid, "-d", "200ms")
        app.assert_running()
    app.call("Stop")
    assert app.finish() == 0


@pytest.mark.parametrize("keep", ["KeepPlugin", "KeepEmittedAssembly"])
def test_old_methods_go_unnamed_beside_collectible_code_unless_the_risk_is_accepted(lab, runtime, keep):
    app = lab.start_app(runtime, "Corner")
    app.call("Compute")
    wait_until(lambda: app.call("Rounds") > 0, "the method to be compiled")
    ordinary = record(lab, app)
    assert "Corner.Checksum" in ordinary and REASON not in ordinary
    app.call(keep)
    careful = record(lab, app)
    assert "Corner.Checksum" not in careful and REASON in careful and "[unknown]" in careful
    risky = record(lab, app, "--unsafe-rundown")
    assert "Corner.Checksum" in risky and REASON not in risky


def test_what_is_safe_to_name_is_named_and_the_rest_follows_the_last_plugin(lab, runtime):
    app = lab.start_app(runtime, "Corner")
    app.call("KeepPlugin")
    app.call("Compute")
    wait_until(lambda: app.call("Rounds") > 0, "the method to be compiled")
    daemon = lab.start_daemon("-t", "cpu,exceptions", targets=[app.pid])
    daemon.wait_for(app.pid, lambda row: any(REASON in note for note in row["notes"]))
    app.call("Spike", 5)
    daemon.wait_for_windows(app.pid, 3)
    thrown = daemon.report("-t", "exceptions")
    assert thrown.total_of("Corner.Throw") == 5, "compiled after attaching"
    assert any(frame.startswith("System.Reflection.") for frame in thrown.frames()), "precompiled"

    app.call("DropPlugins")
    wait_until(lambda: "Corner.Checksum" in daemon.run("report", "--since", "3s").stdout, "the names", interval=0.5)
    assert not any(REASON in note for note in daemon.row(app.pid)["notes"])


def test_the_end_of_a_command_that_unloads_is_safe_and_named(lab, runtime):
    command = lab.app_command(runtime, "Corner", ("Unload", 0), ("Spike", 9), ("Sleep", 200), ("Exit", 0))
    for _ in range(3):
        assert "Corner.Throw" in lab.dotprof("record", "-t", "exceptions", "--", *command).stdout
