"""Who holds memory and which calls are pending, in programs whose answers are known."""

import re
import subprocess
import types

import pytest

from harness import Folded, wait_until
from harness.app import App
from harness.compiler import SOURCES, compile_csharp, write_runtime_config
from harness.shop import Shop, visits

# On 64 bits, an object with one reference, and what an array takes besides its items.
SMALL, ARRAY = 24, 24
BUFFER = ARRAY + 100_000
LOAD = SMALL + BUFFER
SUBSCRIBERS, INVOCATION_LIST = 100, ARRAY + 128 * 8
EVENT = "static Apps.Holders.Prices.Changed"
LINKS = 200_000

CHAINS = {
    "CheckoutAsync;ChargeAsync;CallBankAsync": 500,
    "BatchAsync;ItemAsync": 3 * 20,
    "ReadAsync;LoadAsync": 7,
    "RaceAsync;CallBankAsync": 1,
    "TypedBatchAsync;ChargeAsync;CallBankAsync": 2,
    "RunAsync;CallBankAsync": 1,
    "ContinueAsync;CallBankAsync": 1,
    "LaterAsync": 1,
    "StartedEarlyAsync": 1,
    "PooledCallerAsync;PooledAsync;CallBankAsync": 1,
    "ConsumeAsync;ItemsAsync;CallBankAsync": 1,
    "WalkAsync;CallBankAsync": 1,
    "RecurseAsync;CallBankAsync": 1,
    "Stage<String>.PassAsync;CallBankAsync": 1,
    "Forget;CallBankAsync": 1,
    "InContextAsync;CallBankAsync": 1,
    "PingAsync;PongAsync": 1,
}


def hang(app):
    app.call("Hang", 500, 20)
    app.call("Finish", 30)
    app.call("HangInEveryWay", 7)


def folded(lab, *arguments):
    lab.dotprof("snapshot", *arguments, "-o", "shown.folded")
    return Folded.read(lab.folder / "shown.folded")


def pending_chains(lab, source):
    stacks = folded(lab, source, "--awaits").stacks
    chains = {";".join(stack).replace("Apps.Holders.", ""): count for stack, count in stacks.items()}
    # A circle has no outermost call.
    return {chain.replace("PongAsync;PingAsync", "PingAsync;PongAsync"): count for chain, count in chains.items()}


@pytest.fixture(scope="module", params=[False, True], ids=["workstation", "server"])
def held(request, module_lab, module_runtime):
    app = module_lab.start_app(module_runtime, "Holders", server_gc=request.param)
    app.call("HoldInEveryWay")
    app.call("JamFinalizers", 3)
    app.call("Chain", LINKS)
    tree_bytes = app.call("Tree", 8)
    hang(app)
    app.call("Subscribe", SUBSCRIBERS - 30)
    module_lab.dotprof("snapshot", app.pid, "--force", "-o", "before.dotheap")
    app.call("Subscribe", 30)
    holders = folded(module_lab, app.pid, "--force", "-o", "held.dotheap")
    app.kill()
    return types.SimpleNamespace(lab=module_lab, holders=holders, tree_bytes=tree_bytes)


def own(name):
    return f"Apps.Holders.{name}"


def buffer_holder(held, load):
    """The chain of holders of the one buffer that an object of this type has."""
    (chain,) = held.holders.under(own(load)).where(lambda stack: stack[-1] == "System.Byte[]").stacks
    assert held.holders.total_of(own(load)) == LOAD
    return tuple(frame.removeprefix(own("")) for frame in chain[:-1])


def event_bytes(runtime):
    delegate = 56 if runtime.major >= 11 else 64
    return delegate + INVOCATION_LIST + SUBSCRIBERS * (delegate + LOAD)


def test_a_static_event_holds_its_subscribers(held, module_runtime):
    assert held.holders.total_of(EVENT) == event_bytes(module_runtime)
    items = "System.Delegate.Wrapper[]" if module_runtime.major >= 11 else "System.Object[]"
    chain = (EVENT, "System.Action", items, "System.Action", own("Subscriber"), "System.Byte[]")
    assert held.holders.stacks[chain] == SUBSCRIBERS * BUFFER
    assert folded(held.lab, "held.dotheap", "--count").total_of(EVENT) == 2 + 3 * SUBSCRIBERS


def test_each_kind_of_root_is_named(held, module_runtime):
    assert buffer_holder(held, "OnStack") == ("[a thread's stack]", "OnStack")
    assert buffer_holder(held, "InHandle") == ("[a GC handle]", "InHandle")
    assert buffer_holder(held, "InProperty") == ("static Apps.Holders.Current", "InProperty")
    assert buffer_holder(held, "InStruct") == ("static Apps.Holders.pair", "Pair", "InStruct")
    per_thread = ("[a thread static]",) if module_runtime.major > 8 else ("[a GC handle]", "System.Object[]")
    assert buffer_holder(held, "PerThread") == (*per_thread, "PerThread")
    assert buffer_holder(held, "OfGeneric") == ("[a static field]", "OfGeneric")
    assert held.holders.stacks["[a pinned GC handle]", "System.Int16[]"] == BUFFER
    assert held.holders.under("[the finaliser queue]").total_of(own("Unfinalized")) == 3 * LOAD
    assert held.holders.total_of("[no root]") < BUFFER


def test_weak_references_hold_nothing_and_a_weak_tables_key_holds_its_value(held):
    assert buffer_holder(held, "WeaklySeen") == ("static Apps.Holders.strong", "WeaklySeen")
    assert buffer_holder(held, "Attached") == ("static Apps.Holders.key", "Key", "Attached")
    assert held.holders.total_of(own("Orphan")) == 0


def test_a_shared_object_names_its_roots(held):
    assert buffer_holder(held, "Shared") == (
        "[shared by static Apps.Holders.left and static Apps.Holders.right]", "Shared")


def test_a_list_and_a_tree_fold(held):
    assert held.holders.under(own("Link")).stacks == {("static Apps.Holders.chain", own("Link")): LINKS * SMALL}
    tree = held.holders.under("static Apps.Holders.tree")
    assert tree.total == held.tree_bytes
    assert len(tree.stacks) <= 6


def test_pending_calls_are_counted_by_chain(held):
    assert pending_chains(held.lab, "held.dotheap") == CHAINS
    table = held.lab.dotprof("snapshot", "held.dotheap", "--awaits").stdout
    assert re.search(r"FIRST\n +500  Apps.Holders.CheckoutAsync\n +awaits Apps.Holders.ChargeAsync\n", table)


def test_the_table_leads_with_the_largest_holder_or_with_what_grew(held):
    def first_row(*flags):
        return re.search(r"KEEPS ALIVE\n(.*)", held.lab.dotprof("snapshot", "held.dotheap", *flags).stdout)[1]

    assert re.fullmatch(rf" +10.0 MB +\S+% +{EVENT}", first_row())
    assert re.fullmatch(r" +200,000 +\S+% +static Apps.Holders.chain", first_row("--count"))
    assert re.fullmatch(rf" +\+3.00 MB +7.01 MB +10.0 MB +{EVENT}", first_row("--base", "before.dotheap"))


@pytest.mark.parametrize("held", [False], ids=["workstation"], indirect=True)
def test_pprof_and_the_browser_show_the_holders(held, module_runtime, browser):
    held.lab.dotprof("snapshot", "held.dotheap", "-o", "held.pb.gz", "-o", "held.html")
    top = subprocess.run(["go", "tool", "pprof", "-top", "-cum", "-unit=B", held.lab.folder / "held.pb.gz"],
                         capture_output=True, encoding="utf-8", check=True).stdout
    assert f" of {held.holders.total}B total" in top
    assert re.search(rf" {event_bytes(module_runtime)}B +\S+%  {EVENT}\n", top)
    browser.run("holders", "holdersHaveTheirOwnWords", (held.lab.folder / "held.html").as_uri())


def test_pending_calls_of_unoptimised_code(lab, runtime):
    program = lab.new_folder() / "debug.dll"
    sources = [*(SOURCES / "host").glob("*.cs"), SOURCES / "Holders.cs"]
    compile_csharp(program, sources, runtime, executable=True, options=["-optimize-"])
    write_runtime_config(program, runtime)
    app = lab.own(App([runtime.host, program, "Holders"], program.parent, lab.environment(program.parent)))
    hang(app)
    assert pending_chains(lab, app.pid) == CHAINS


@pytest.mark.smoke
def test_pending_calls_while_awaits_are_recorded(lab, runtime):
    """With its events on, .NET has other boxes, and wraps each continuation."""
    app = lab.start_app(runtime, "Holders")
    recording = lab.record(app.pid, "-t", "await")
    hang(app)
    recording.stop()
    assert pending_chains(lab, app.pid) == CHAINS
    assert any(frame.endswith(".ContinuationWrapper") for frame in folded(lab, app.pid).frames())


def test_the_shops_leak_is_what_grew(lab, runtime):
    shop = Shop(lab, runtime)
    load = shop.start_load(leak=True)
    lab.dotprof("snapshot", shop.pid, "--force", "-o", "before.dotheap")
    goal = visits(load) + 300
    wait_until(lambda: visits(load) >= goal, "more visits")
    table = lab.dotprof("snapshot", shop.pid, "--force", "--base", "before.dotheap").stdout
    assert re.search(r"KEEPS ALIVE\n.* static Shop.Prices.Changed\n(.*\n){3}.* Shop.PriceChart\n", table), table
    assert re.search(r"GROWTH\n.* System.Byte\[\]  <- static Shop.Prices.Changed", table), table
