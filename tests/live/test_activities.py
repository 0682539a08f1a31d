"""Samples of every type go under the request, or the user's own activity, that they ran under."""

import re
import subprocess
from typing import Callable

import pytest

from harness import App, Folded, wait_until

ORDERS, CART = "[GET /orders/{id}]", "[GET /users/{id}/cart]"

# A round works for some milliseconds and allocates 300 KB, so this gives over 500 samples of each type. That puts the
# tolerance of 10 points beyond four standard deviations.
ROUNDS = 400


def assert_three_to_one(profile: Folded, heavy: str, light: str, attributed: float = 0.95) -> None:
    def rooted_in(frame: str) -> Callable[[tuple[str, ...]], bool]:
        return lambda stack: stack[0] == frame

    work = profile.under("Routes.Work")
    of_heavy, of_light = work.where(rooted_in(heavy)).total, work.where(rooted_in(light)).total
    assert (of_heavy + of_light) / work.total > attributed
    assert of_heavy / (of_heavy + of_light) == pytest.approx(0.75, abs=0.10)


def run_rounds(app: App, rounds: int = ROUNDS) -> None:
    goal = app.call("Rounds") + rounds
    wait_until(lambda: app.call("Rounds") >= goal, f"{rounds} rounds")


def test_two_asynchronous_routes_read_three_to_one(lab, runtime):
    app = lab.start_app(runtime, "Routes", web=True)
    app.call("Serve", 3)
    recording = lab.record(app.pid, "-t", "cpu,alloc", "--activities", "--cpu-frequency", 499, "-o", "p.pb.gz")
    assert "throughput" in recording.log(), "the cost is told first"
    run_rounds(app)
    recording.stop()
    for profile_type in ("cpu", "alloc"):
        assert_three_to_one(recording.profile(profile_type), ORDERS, CART)
        assert not [frame for frame in recording.profile(profile_type).frames() if re.search(r"secret|/\d", frame)]
    labels = subprocess.run(["go", "tool", "pprof", "-tags", recording.folder / "p.cpu.pb.gz"], capture_output=True,
                            text=True, check=True).stdout
    assert "activity:" in labels and ORDERS.strip("[]") in labels


def test_an_application_s_own_activities_with_the_runtime_s_sampler(lab, runtime):
    app = lab.start_app(runtime, "Routes", web=True)
    recording = lab.record(app.pid, "-t", "wall,alloc", "--activities", "--providers", "Test-Shop")
    app.call("Shop")
    run_rounds(app, ROUNDS // 2)
    assert_three_to_one(recording.stop().profile("alloc"), "[Checkout]", "[Pay]")
    assert {stack[0] for stack in recording.profile("wall").under("Routes.Work").stacks} == {"[Checkout]", "[Pay]"}


# Without its reports of each change, the task library does not show the fifth of the work that follows a ValueTask.
@pytest.mark.parametrize("task_keywords, samples_attributed", [("40080", 0.95), ("c3", 0.5)])
def test_a_trace_of_the_runtime_s_own_is_converted(lab, runtime, task_keywords, samples_attributed):
    trace = lab.folder / "routes.nettrace"
    providers = (f"System.Threading.Tasks.TplEventSource:{task_keywords}:4,Microsoft.AspNetCore.Hosting:ffff:4,"
                 "Microsoft-Windows-DotNETRuntime:1:5,Microsoft-DotNETCore-SampleProfiler:0:5")
    app = lab.start_app(runtime, "Routes", web=True, env={
        "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(trace), "DOTNET_EventPipeConfig": providers})
    app.call("Serve", 3)
    run_rounds(app, ROUNDS // 2)
    app.call("Stop")
    app.finish()
    lab.dotprof("convert", trace, "--activities", "-t", "wall,alloc", "-o", "p.folded")
    assert_three_to_one(Folded.read(lab.folder / "p.alloc.folded"), ORDERS, CART)
    sampled = Folded.read(lab.folder / "p.wall.folded").under("Routes.Work")
    assert sampled.total_share(ORDERS) + sampled.total_share(CART) > samples_attributed
