"""The object graph of a snapshot: its objects against dotnet-gcdump's, its static fields' names, and its file."""

import json
import shutil
import struct
import subprocess

import pytest

from harness import App, Folded
from harness.compiler import build_app, compile_csharp
from harness.containers import Image, child_of, link_or_copy, needs_root
from harness.gcdump import dotheap_totals, gcdump_command, gcdump_totals
from harness.other_tool import Session
from harness.paths import DOTNET_TOOLS
from harness.publishing import bundle

MB = 1_000_000
SECRET = "correct-horse-battery"
# By the megabytes that each holds.
STATICS = {
    1: "static Apps.Snapshots.Depot.Cellar.Deepest",
    2: "static Apps.Snapshots.Depot.Latest",
    3: "static Apps.Snapshots.Depot.Loaded",
    4: "[a static field]",  # The runtime does not list those of a generic class.
    5: "static Apps.Snapshots.West.Rows",
    6: "static Apps.Snapshots.West.Sample",
    7: "static Apps.Snapshots.Harbour.Middle",
    8: "static Undecided",
}


def totals_of(lab, app):
    lab.dotprof("snapshot", app.pid, "--force", "-o", "now.dotheap", "-o", "now.folded")
    return dotheap_totals(lab.folder / "now.dotheap")


def holders_of_crates(lab, *target):
    lab.dotprof("snapshot", *target, "--force", "-o", "crates.folded")
    crates = Folded.read(lab.folder / "crates.folded").where(lambda stack: stack[-1] == "System.Byte[]")
    return {size // MB: stack[0] for stack, size in crates.stacks.items() if size >= MB}


def assert_statics_are_named(lab, app, pid=None):
    app.call("FillStatics")
    holders = holders_of_crates(lab, pid or app.pid)
    assert {size: holders[size] for size in STATICS} == STATICS
    return holders


def start_command(lab, command, **env):
    folder = lab.new_folder("a")
    return lab.own(App([*command, "Snapshots"], folder, lab.environment(folder, env)))


@pytest.mark.skipif(not DOTNET_TOOLS.exists(), reason="dotnet-gcdump is not installed")
@pytest.mark.parametrize("server_gc", [False, True], ids=["workstation", "server"])
def test_every_types_objects_and_bytes_are_dotnet_gcdumps(module_lab, runtime, server_gc):
    lab, path = module_lab, module_lab.folder / "peer.gcdump"
    app = lab.start_app(runtime, "Snapshots", server_gc=server_gc)
    app.call("Shop", 100_000)
    app.call("FillStatics")
    # The first collections still drop the runtime's caches, and a first session of a kind adds strings.
    for _ in range(2):
        totals_of(lab, app)
    for _ in range(5):
        peer = lab.spawn(gcdump_command(app, path, patience_seconds=1))
        assert peer.wait() == 0, peer.output() + peer.log()
        ours, theirs = totals_of(lab, app), gcdump_totals(lab, path)
        if ours == theirs:
            break
    assert ours == theirs
    assert ours["Customer"] == ours["Purchase"] == (20_000, 20_000 * 32) and len(ours) > 100
    assert Folded.read(lab.folder / "now.folded").total == sum(size for _, size in ours.values())
    app.finish()


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
def test_a_static_field_has_its_own_class_or_none(lab, runtime):
    holders = assert_statics_are_named(lab, lab.start_app(runtime, "Snapshots"))
    assert holders[9] == ("[a thread static]" if runtime.major >= 9 else "[a GC handle]")


@pytest.mark.runtimes(8, 9, 10, 11, each=True)
def test_a_nested_type_has_its_classes(lab, runtime):
    app = lab.start_app(runtime, "Snapshots")
    app.call("Namesakes", 7, 11)
    lab.dotprof("snapshot", app.pid, "--force", "--count", "-o", "count.folded")
    vault = Folded.read(lab.folder / "count.folded").under("static Apps.Snapshots.Vault")
    counts = {"East.Tag": 7, "West.Tag": 11, "East.Tag[]": 1, "West.Tag[][]": 1, "Shelf<Int32>.Label": 1,
              "<closure>": 1}
    assert {name: vault.self_of(f"Apps.Snapshots.{name}") for name in counts} == counts


def test_a_field_of_an_assembly_without_a_file_does_not_get_a_namesakes_class(lab, runtime):
    source, plugin = lab.folder / "Plugin.cs", lab.folder / "Plugin.dll"
    source.write_text("public class Plugin { class Tag { } static byte[] AlsoInPlugin; static Tag tag; public static "
                      "void Fill() { AlsoInPlugin = new byte[10_000_000]; tag = new Tag(); } }")
    compile_csharp(plugin, [source], runtime, framework_pattern="System.Runtime.dll")
    app = lab.start_app(runtime, "Snapshots")
    app.call("LoadPlugin", plugin)
    assert assert_statics_are_named(lab, app)[10] == "static AlsoInPlugin"
    assert "Tag" in Folded.read(lab.folder / "crates.folded").frames()


@pytest.mark.runtimes(8)
@pytest.mark.parametrize("options", ["None", "EnableCompression"])
def test_a_single_file_application_has_its_statics_named(module_lab, runtime, options):
    folder = module_lab.new_folder("published")
    shutil.copytree(build_app(runtime).parent, folder, dirs_exist_ok=True)
    host = "apphost"
    if options == "EnableCompression":  # Only a self-contained program can be compressed.
        host = "singlefilehost"
        for path in (runtime.root / "shared/Microsoft.NETCore.App" / runtime.version).glob("*.dll"):
            link_or_copy(path, folder / path.name)
        included = [{"name": "Microsoft.NETCore.App", "version": runtime.version}]
        (folder / "app.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {"includedFrameworks": included}}))
    program = bundle(module_lab, runtime, folder / "app.dll", options, host=host)
    shutil.rmtree(folder)
    app = start_command(module_lab, [program], DOTNET_ROOT=str(runtime.root))
    assert_statics_are_named(module_lab, app)
    app.finish()


@needs_root
def test_statics_are_named_in_a_container(lab, runtime):
    image = Image(lab, runtime)
    folder = image.inside(image.folder)
    app = start_command(lab, [*image.container(), folder / "dotnet", folder / "app/app.dll"])
    assert_statics_are_named(lab, app, child_of(app))


def test_types_that_only_another_tool_was_told_of_keep_their_objects_and_holders(lab, runtime):
    """While a session has the Type keyword, the runtime names each type once."""
    app = lab.start_app(runtime, "Snapshots")
    app.call("Shop", 1000)
    app.call("FillStatics")
    other = Session(app.socket(), 0x1080001, 4)
    assert totals_of(lab, app)["Customer"][0] == 200
    assert totals_of(lab, app)["[unknown type]"][0] > 1000
    assert "Stop that tool" in lab.dotprof("snapshot", "now.dotheap").stdout
    assert Folded.read(lab.folder / "now.folded").total_of(STATICS[1]) == MB + 48
    other.stop()
    assert totals_of(lab, app)["Customer"][0] == 200


def test_an_object_may_pass_four_gibibytes(lab, runtime):
    app = lab.start_app(runtime, "Snapshots", heap_limit_mb=6000)
    app.call("Huge", 600_000_000)
    totals_of(lab, app)
    lab.dotprof("snapshot", "now.dotheap", "-o", "saved.folded")
    assert Folded.read(lab.folder / "saved.folded").under("Snapshots.Vault").self_of("System.Int64[]") == 4_800_000_024


@pytest.fixture(scope="module")
def saved(module_lab, module_runtime):
    """A file's bytes, and the address of an object that holds the secret."""
    app = module_lab.start_app(module_runtime, "Snapshots")
    address = app.call("Secret", SECRET)
    module_lab.dotprof("snapshot", app.pid, "--force", "-o", "secret.dotheap", "-o", "live.folded")
    app.finish()
    return (module_lab.folder / "secret.dotheap").read_bytes(), address


def test_a_file_holds_no_contents_and_no_address(saved):
    content, address = saved
    assert b"Apps.Snapshots.Vault\0" in content
    for hidden in (SECRET[:8].encode(), SECRET[:8].encode("utf-16le"), struct.pack("<Q", address)[2:6]):
        assert hidden not in content


def test_a_file_gives_what_the_process_gave_also_through_a_pipe(module_lab, saved):
    with subprocess.Popen(["cat", module_lab.folder / "secret.dotheap"], stdout=subprocess.PIPE) as cat:
        module_lab.dotprof("snapshot", "-", "-o", "piped.folded", stdin=cat.stdout)
    piped, live = (Folded.read(module_lab.folder / name) for name in ("piped.folded", "live.folded"))
    assert piped.stacks == live.stacks


def test_a_damaged_file_gives_its_name_and_the_cause(module_lab, saved):
    content, middle = saved[0], len(saved[0]) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1:]
    for damaged, cause in ((b"", "it is empty"),
                           (b"Nettrace" + content[8:], "it is not a .dotheap file"),
                           (content[:8] + b"\2" + content[9:], "has format 2, which needs a later dotprof"),
                           (content[:middle], "is cut short"),
                           (flipped, "checksum is wrong"),
                           (content[:216] + b"\xff" * 8 + content[224:], "checksum is wrong"),
                           (content + content, "something follows its end")):
        (module_lab.folder / "bad.dotheap").write_bytes(damaged)
        for arguments in (["bad.dotheap"], ["secret.dotheap", "--base", "bad.dotheap"]):
            result = module_lab.dotprof("snapshot", *arguments, check=False)
            assert (result.returncode, result.stdout) == (1, "")
            assert "bad.dotheap: " in result.stderr and cause in result.stderr
