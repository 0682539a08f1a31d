"""Samples of every type go under the request, or the user's own activity, that they ran under."""

import json
import re

import pytest

from harness import Folded, wait_until

ORDERS, CART = "[GET /orders/{id}]", "[GET /users/{id}/cart]"

# A round works for some milliseconds and allocates 300 KB, so this gives over 500 samples of each type. That puts the
# tolerance of 10 points beyond four standard deviations.
ROUNDS = 600


def root_shares(profile: Folded) -> dict[str, float]:
    work = profile.under("Routes.Work")
    return {root: work.where(lambda stack: stack[0] == root).total / work.total for root, *_ in work.stacks}


def assert_three_to_one(profile: Folded, heavy: str, light: str, attributed: float = 0.95) -> None:
    shares = root_shares(profile)
    assert shares[heavy] + shares[light] > attributed, shares
    assert shares[heavy] / (shares[heavy] + shares[light]) == pytest.approx(0.75, abs=0.10), shares


def run_rounds(app, rounds: int = ROUNDS) -> None:
    goal = app.call("Rounds") + rounds
    wait_until(lambda: app.call("Rounds") >= goal, f"{rounds} rounds")


def test_two_asynchronous_routes_read_three_to_one(lab, runtime):
    app = lab.start_app(runtime, "Routes", web=True)
    app.call("Serve", 3)
    recording = lab.record(app.pid, "-t", "cpu,alloc", "--activities", "--cpu-frequency", 499, "-o", "routes.pb.gz")
    assert "throughput" in recording.log(), "the cost is told first"
    run_rounds(app)
    recording.stop()
    for profile_type in ("cpu", "alloc"):
        assert_three_to_one(recording.profile(profile_type), ORDERS, CART)
        assert not [frame for frame in recording.profile(profile_type).frames() if re.search(r"secret|/\d", frame)]


def test_an_application_s_own_activities_with_the_runtime_s_sampler(lab, runtime):
    app = lab.start_app(runtime, "Routes", web=True)
    app.call("Shop")
    recording = lab.record(app.pid, "-t", "wall", "--activities", "--providers", "Test-Shop")
    run_rounds(app, ROUNDS // 2)
    handled = recording.stop().profile().under("Routes.Handle")
    assert handled.total_share("[Checkout]") + handled.total_share("[Pay]") > 0.9
    assert handled.total_of("[Checkout]") > handled.total_of("[Pay]")


@pytest.mark.parametrize("task_keywords", ["40080", "c3"])
def test_a_trace_of_the_runtime_s_own_is_converted(lab, runtime, task_keywords):
    trace = lab.folder / "routes.nettrace"
    providers = (f"System.Threading.Tasks.TplEventSource:{task_keywords}:4,Microsoft.AspNetCore.Hosting:ffff:4,"
                 "Microsoft-Windows-DotNETRuntime:1:5,Microsoft-DotNETCore-SampleProfiler:0:5")
    app = lab.start_app(runtime, "Routes", web=True, env={
        "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(trace), "DOTNET_EventPipeConfig": providers})
    app.call("Serve", 3)
    run_rounds(app, ROUNDS // 2)
    app.call("Stop")
    app.finish()
    lab.dotprof("convert", trace, "--activities", "-t", "wall,alloc", "--count", "-o", "p.folded")
    for profile_type in ("wall", "alloc"):
        print(profile_type, json.dumps(root_shares(Folded.read(lab.folder / f"p.{profile_type}.folded"))))
        assert_three_to_one(Folded.read(lab.folder / f"p.{profile_type}.folded"), ORDERS, CART, attributed=0.7)
