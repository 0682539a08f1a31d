"""`dotprof events` on running processes, and on traces that the runtime wrote itself."""

import json
import re
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest

from harness import DOTPROF, Lab, Process, Runtime, wait_until

TASKS = "System.Threading.Tasks.TplEventSource"
RUNTIME = "Microsoft-Windows-DotNETRuntime"
Event = dict[str, Any]


def listen(lab: Lab, *arguments: object, **options: Any) -> Process:
    listener = lab.spawn([DOTPROF, "events", *arguments], **options)
    listener.wait_for_log("Listening")
    return listener


def parse(text: str) -> list[Event]:
    return [json.loads(line) for line in text.split("\n")[:-1]]


def named(events: list[Event], name: str) -> list[Event]:
    return [event for event in events if event["name"] == name]


def stop(listener: Process) -> list[Event]:
    listener.signal(signal.SIGINT)
    assert listener.wait() == 0, listener.log()
    return parse(listener.output())


def counts(listener: Process) -> dict[str, int]:
    found = re.findall(r"([\d,]+) (events|lost|dropped)\b", listener.log())
    return {what: int(number.replace(",", "")) for number, what in found}


@pytest.fixture(scope="module")
def events(module_lab: Lab, module_runtime: Runtime) -> list[Event]:
    app = module_lab.start_app(module_runtime, "Events")
    providers = f"Test-Shop:::EventCounterIntervalSec=1, Test-Free,Test-Lists,{TASKS}:80,{RUNTIME}:0x8001:Informational"
    listener = listen(module_lab, app.pid, "--stacks", "--providers", providers)
    for command in ("Fields", "Nested", "Throw", "Collect", "UnderFramework"):
        app.call(command)
    wait_until(lambda: "Events.UnderFramework" in listener.output() and "queue-depth" in listener.output())
    return stop(listener)


def test_fields_have_their_names_and_values(events):
    (event,) = named(events, "Everything")
    assert (event["provider"], event["id"]) == ("Test-Shop", 1)
    assert event["fields"] == {
        "flag": True, "u8": 200, "i8": -100, "i16": -30000, "u16": 60000, "i32": -2**31, "u32": 2**32 - 1,
        "i64": -2**63, "u64": 2**64 - 1, "f32": 0.1, "f64": 1e-300, "letter": "é",
        "text": "a\"\\\n\x1b[0m\x9b日本😀\ufffd", "guid": "00112233-4455-6677-8899-aabbccddeeff",
        "when": "2024-02-29T12:34:56.789000000Z", "day": 5}
    assert abs(datetime.fromisoformat(event["time"][:19] + "+00:00").timestamp() - time.time()) < 600


def test_self_describing_events_nest_objects_and_arrays(events):
    assert named(events, "Order")[0]["fields"] == {
        "Paid": True, "Customer": {"Name": "Ada", "Address": {"Zip": 12345, "Known": False}}, "Price": 19.99,
        "Ratio": "NaN"}
    assert named(events, "Lists")[0]["fields"] == {"sizes": [1, -2, 3], "none": [], "paid": True}


def test_an_event_that_the_runtime_does_not_describe_keeps_its_bytes(events):
    assert named(events, "Blob")[0]["payload"] == "030000000102ff"


def test_counters(events):
    counter = named(events, "EventCounters")[0]["fields"]["Payload"]
    assert (counter["Name"], counter["Mean"]) == ("queue-depth", 42.5)


def test_the_runtime_s_events_are_decoded(events):
    thrown = named(events, "ExceptionThrown")[0]["fields"]
    assert (thrown["ExceptionType"], thrown["ExceptionMessage"]) == ("System.InvalidOperationException", "out of tea")
    induced = [event["fields"] for event in named(events, "GCStart") if event["fields"]["Reason"] == 1]
    assert [fields["Depth"] for fields in induced] == [2]
    assert (induced[0]["ReasonName"], induced[0]["Type"], induced[0]["TypeName"]) == ("Induced", 0, "NonConcurrentGC")
    assert "SuspendForGC" in [event["fields"]["ReasonName"] for event in named(events, "GCSuspendEEBegin")]
    assert named(events, "GCGlobalHeapHistory")[0]["fields"]["PauseModeName"] == "Interactive"
    assert len(named(events, "GCPerHeapHistory")[0]["fields"]["Values"]) == 5


def test_activity_paths_follow_await(events):
    checkout, pay = named(events, "CheckoutStart")[0], named(events, "PayStart")[0]
    assert re.fullmatch(r"//1/\d+", checkout["activity"])
    assert (pay["activity"], pay["related_activity"]) == (checkout["activity"] + "/1", checkout["activity"])
    within = named(events, "Numbered")[0]
    assert within["activity"] == pay["activity"] and within["thread"] != pay["thread"]


def test_stacks_name_precompiled_code_that_first_ran_after_attaching(events):
    stack = named(events, "Numbered")[1]["stack"]
    own = stack[:stack.index("Apps.Events.UnderFramework")]
    assert "System.Text.RegularExpressions.Regex.Replace" in own and "[unknown]" not in own
    assert not named(events, "MethodLoadVerbose"), "the events that give the names were not asked for"


def test_a_command_s_events_come_in_time_order_and_its_status_is_passed_on(lab, runtime):
    command = lab.app_command(runtime, "Events", ("Relay", 3000), ("Exit", 7))
    result = lab.dotprof("events", "--providers", "Test-Shop", "--stacks", "--", *command, check=False)
    assert result.returncode == 7, result.stderr
    relayed = named([json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")], "Numbered")
    assert [event["fields"]["number"] for event in relayed] == list(range(3000))
    assert all("Apps.Events.Relay.Run" in event["stack"] for event in relayed)


def test_keywords_and_level_select_and_a_summary_counts(lab, runtime):
    app = lab.start_app(runtime, "Events")
    specs = {"Test-Shop": True, "Test-Shop:20:verbose": True, "Test-Shop:0x20:4": False, "Test-Shop:1:5": False}
    listeners = {spec: listen(lab, app.pid, "--summary", "--providers", spec) for spec in specs}
    app.call("Fields")
    app.call("Fields")
    app.finish()
    for spec, listener in listeners.items():
        assert listener.wait() == 0
        assert ("Test-Shop\t3\t2\n" in listener.output()) == specs[spec], spec


def test_a_slow_reader_costs_counted_events_and_never_stalls_the_application(lab, runtime):
    app = lab.start_app(runtime, "Events")
    patient, interrupted = (listen(lab, app.pid, "--providers", "Test-Shop", "--buffer-size", "256MB",
                                   stdout=subprocess.PIPE) for _ in range(2))
    app.call("Flood", 50_000)
    interrupted.signal(signal.SIGINT)
    assert interrupted.wait() == 0 and counts(interrupted)["dropped"] > 0
    assert app.finish() == 0

    printed = parse(patient.popen.stdout.read().decode())
    assert patient.wait() == 0
    seen = counts(patient)
    assert seen["dropped"] > 0 and len(printed) + seen["dropped"] == seen["events"]
    assert seen["events"] + seen["lost"] == 50_000


def test_a_reader_that_leaves_ends_it_quietly(lab, runtime):
    app = lab.start_app(runtime, "Events")
    listener = listen(lab, app.pid, "--providers", "Test-Shop:::EventCounterIntervalSec=0.1", stdout=subprocess.PIPE)
    listener.popen.stdout.close()
    assert listener.wait() == 0 and "cannot" not in listener.log()


def test_ctrl_z_stops_the_sessions_first(lab, runtime):
    def suspend() -> None:
        listener.signal(signal.SIGTSTP)
        wait_until(lambda: Path(f"/proc/{listener.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T")

    app = lab.start_app(runtime, "Events")
    listener = listen(lab, app.pid, "--providers", "Test-Shop", "--stacks")
    suspend()
    listener.signal(signal.SIGCONT)
    wait_until(lambda: app.call("Fields") or "Audited" in listener.output(), interval=0.3)
    suspend()
    app.call("Flood", 5000)
    assert app.finish() == 0


def test_a_trace_gives_named_stacks_also_through_a_pipe(lab, runtime):
    trace = lab.folder / "own.nettrace"
    app = lab.start_app(runtime, "Events", env={"DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(trace),
                                                "DOTNET_EventPipeConfig": "Test-Shop:ffffffffffffffff:5"})
    app.call("Fields")
    app.call("UnderFramework")
    app.finish()
    arguments = ("--stacks", "--providers", "test-shop:*:Informational")
    output = lab.dotprof("events", trace, *arguments).stdout
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", output)
    assert [event["name"] for event in parse(output)] == ["Everything", "Blob", "Numbered"]
    assert "System.Text.RegularExpressions.Regex.Replace" in parse(output)[2]["stack"]
    assert lab.dotprof("events", "-", *arguments, input=trace.read_bytes(), encoding=None).stdout.decode() == output


@pytest.mark.runtimes(3, 6, each=True)
def test_old_runtimes_give_the_default_events(lab, runtime):
    app = lab.start_app(runtime)
    listener = listen(lab, app.pid, "--stacks")
    app.call("Collect")
    assert "Apps.Scenario.Collect" in named(stop(listener), "GCTriggered")[0]["stack"]


def test_a_provider_that_writes_nothing_gets_a_hint(lab, runtime):
    result = lab.dotprof("events", lab.start_app(runtime).pid, "--providers", "No-Such-Source", "-d", "100ms")
    assert result.stdout == "" and "wrote nothing" in result.stderr


def test_a_bad_provider_is_wrong_usage(lab):
    result = lab.dotprof("events", "--providers", "Shop:0xZZ", "--", "true", check=False)
    assert result.returncode == 2 and "0xZZ" in result.stderr
