"""Records the fuzzers' first inputs from the test applications: record_seeds.py FOLDER."""

import gzip
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import made_up_seeds
from harness import BUILD, ROOT, App, Lab, Runtime, find_runtimes, newest_runtime, wait_until
from harness.compiler import compile_csharp
from harness.format_6_examples import dates_and_leftovers, every_type, two_processes
from harness.publishing import crossgen

RUNTIME = "Microsoft-Windows-DotNETRuntime"
ALL = "f" * 16
SAMPLER = "Microsoft-DotNETCore-SampleProfiler:0:5"
TASKS = "System.Threading.Tasks.TplEventSource"
DESCRIBED = f"Test-Shop:{ALL}:5,Test-Free:{ALL}:5,Test-Lists:{ALL}:5,{TASKS}:80:4,{RUNTIME}:8001:4"
PROFILED = f"{RUNTIME}:400014ac019:5,{SAMPLER},{TASKS}:400cb:5,Microsoft.AspNetCore.Hosting:ffff:4"
TYPED = ["500ms", "1h30m", "1.5 hours", "1.02:03:04", "14:05", "2024-02-29T12:34:56.5+01:00", "@1700000000", "16MiB",
         "2.5%", "cpu,alloc", "yes", f"{RUNTIME}:0x8001:Verbose,Shop:::a=1;b=\"x,y\"", "A:*:4,a:1"]


def start_traced(lab: Lab, runtime: Runtime, scenario: str, providers: str, trace: Path, rundown: bool) -> App:
    return lab.start_app(runtime, scenario, web=True, env={
        "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(trace), "DOTNET_EventPipeConfig": providers,
        "DOTNET_EventPipeRundown": str(int(rundown))})


def ask(path: Path, command: int) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20, 4, command, 0))
        return connection.makefile("rb").read()


def record_stream_and_replies(lab: Lab, runtime: Runtime, seeds: Path) -> None:
    app = start_traced(lab, runtime, "Events", DESCRIBED, seeds / "nettrace" / f"events-{runtime.major}", False)
    for command in ("Fields", "Nested", "Throw", "Collect"):
        app.call(command)
    for command in (0, 1, 4, 0x7f):
        (seeds / "ipc" / f"reply-{runtime.major}-{command}").write_bytes(ask(app.socket(), command))
    app.finish()


def record_environment(lab: Lab, runtime: Runtime, seeds: Path) -> None:
    """From an emptied environment, since the user's own can hold secrets."""
    folder = lab.new_folder()
    lab.start_app(runtime, wrapper=["env", "-i", f"TMPDIR={folder}", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"])
    (path,) = folder.glob("dotnet-diagnostic-*")
    (seeds / "ipc" / f"environment-{runtime.major}").write_bytes(ask(path, 2))


def record_payloads_and_profiles(lab: Lab, runtime: Runtime, seeds: Path) -> None:
    trace = lab.folder / f"routes-{runtime.major}.nettrace"
    providers = PROFILED.replace(":400014ac019:", ":c00014ac019:") if runtime.major >= 10 else PROFILED
    app = start_traced(lab, runtime, "Routes", providers, trace, True)
    app.call("Serve", 2)
    wait_until(lambda: app.call("Rounds") > 20)
    app.call("Stop")
    app.call("Collect")
    app.finish()
    subprocess.run([BUILD / "fuzz" / "cut_seeds", trace, seeds / "payloads" / f"{runtime.major}-"], check=True)
    lab.dotprof("convert", trace, "-t", "all", "--activities", "--focus", "Routes.Work", "-o", f"{runtime.major}.pb.gz")
    for profile in lab.folder.glob(f"{runtime.major}.*.pb.gz"):
        (seeds / "pprof" / profile.name).write_bytes(profile.read_bytes())
        (seeds / "pprof" / profile.stem).write_bytes(gzip.decompress(profile.read_bytes()))


def record_counters(lab: Lab, runtime: Runtime, seeds: Path) -> None:
    app = start_traced(lab, runtime, "Basic", "System.Runtime:0:4:EventCounterIntervalSec=0.1",
                       seeds / "nettrace" / f"counters-{runtime.major}", False)
    app.call("Sleep", 500)
    app.finish()


def record_process(lab: Lab, seeds: Path) -> None:
    """Its files in /proc, and what a daemon says of it."""
    app = lab.start_app(newest_runtime())
    names = [f"{app.pid}/{name}" for name in ("stat", "status", "limits", "schedstat", "comm")] + ["loadavg", "meminfo"]
    files = {Path(name).name: Path("/proc", name).read_text()[:1500] for name in names}
    maps = Path(f"/proc/{app.pid}/maps").read_text()
    for number, more in enumerate([made_up_seeds.GROUP_FILES, made_up_seeds.CONTAINER_FILES, made_up_seeds.MEMORY_FILES,
                                   {"cgroup": "", "maps": maps[:4000]}]):
        (seeds / "proc" / str(number)).write_bytes(made_up_seeds.proc_input({**files, **more}))
    daemon = lab.start_daemon(targets=[app.pid])
    daemon.wait_for_windows(app.pid, 2)
    (seeds / "messages" / "status").write_text(daemon.run("status", "--json").stdout)
    (seeds / "messages" / "stacks").write_text(daemon.run("stacks", app.pid, "--json").stdout)
    daemon.stop()


def copy_small_binaries(runtime: Runtime, seeds: Path) -> None:
    framework = runtime.root / "shared" / "Microsoft.NETCore.App" / runtime.version
    for name in ("System.ComponentModel.dll", "System.IO.Pipes.AccessControl.dll"):
        shutil.copy(framework / name, seeds / "symbols" / f"{runtime.major}-{name}")
        shutil.copy(framework / name, seeds / "lines" / f"{runtime.major}-{name}")
    shutil.copy(next(Path("/usr/lib").glob("*/libdl.so.2")), seeds / "symbols")
    (seeds / "symbols" / "maps").write_text(Path("/proc/self/maps").read_text())
    (seeds / "symbols" / "name").write_text("A.B`1+<<C>g__D|0_1>d[[E`2[F,G][], H]]_ZNSt6vectorIiSaIiEE9push_backERKi")


def write_code(seeds: Path) -> None:
    """A library with unwind tables, a method, and a runtime's index of functions before one of its helpers."""
    source = "int g(char *); int f(int n) { char a[n]; return g(a) + 1; } int h(void) { char a[9]; return g(a) + 1; }"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-s", "-Wl,-z,noseparate-code", "-xc", "-", "-o",
                    seeds / "library"], input=source, text=True, check=True)
    (seeds / "method").write_bytes(bytes.fromhex("5541574883ec28488d6c2430e8000000004883c428415f5dc3") + bytes(64))
    helpers = bytes.fromhex("666648e84829c04839c0704801c04889c0905be900000000f390ffc875fa")
    index = bytes.fromhex("011b033b") + struct.pack("<8i", 0, 3, 36, 0, 60, 0, 70, 0)
    (seeds / "runtime").write_bytes(index + helpers)


def compile_with_pdbs(lab: Lab, seeds: Path) -> None:
    """A PDB, an assembly that embeds one, and a bundle's bare bones around the first."""
    rules, source = lab.folder / "links.json", lab.folder / "Small.cs"
    source.write_text("class A {\n" + "".join(
        f"int M{i}(int[] a) {{\nforeach (int b in a)\n#line {99 * i + 1} \"B{i}.cs\"\nreturn b;\nreturn 0; }}\n"
        for i in range(6)) + "}")
    for i in range(6):
        source.with_name(f"B{i}.cs").write_text("// A line\r\n" * (60 * i))
    rules.write_text('{"documents": {"/*": "https://example.com/*"}}')
    for kind in ("portable", "embedded"):
        compile_csharp(lab.folder / f"{kind}.dll", [source], newest_runtime(), framework_pattern="System.Runtime.dll",
                       options=[f"-debug:{kind}", f"-embed:{source}", f"-sourcelink:{rules}"])
    shutil.copy(lab.folder / "embedded.dll", seeds)
    pdb = Path(shutil.copy(lab.folder / "portable.pdb", seeds)).read_bytes()
    mark = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")
    manifest = struct.pack("<3I41x3Q", 6, 0, 1, 40, len(pdb), 0) + b"\0\5a.pdb"
    (seeds / "bundle").write_bytes(struct.pack("<Q", 40 + len(pdb)) + mark + pdb + manifest)


def write_composite(lab: Lab, seeds: Path) -> None:
    """A composite image, and after it its one assembly."""
    source, image = lab.folder / "Part.cs", lab.new_folder("image") / "all.r2r.dll"
    source.write_text("class A<T> { public static T B(T t) => t; } class C { int D(int e) => A<int>.B(e) + 1; }")
    compile_csharp(lab.folder / "part.dll", [source], newest_runtime(), framework_pattern="System.Runtime.dll")
    crossgen(lab, newest_runtime(), lab.folder / "part.dll", image, "--composite")
    for fuzzer in ("lines", "symbols"):
        (seeds / fuzzer / "composite").write_bytes(image.read_bytes() + image.with_name("part.dll").read_bytes())


def write_heaps(lab: Lab, seeds: Path) -> None:
    """A snapshot, an assembly with static fields, and a dump, which is made up since a real one is too large."""
    shutil.copy(ROOT / "tests/unit/heap/version-1.dotheap", seeds)
    source = lab.folder / "Statics.cs"
    source.write_text("class L<T> { public class Node {} static T A; } class M : L<int> { static volatile M A; "
                      "static L<string>.Node[] B; class Node : M { static int[] A; static object C; } }")
    compile_csharp(seeds / "statics.dll", [source], newest_runtime(), framework_pattern="System.Runtime.dll",
                   options=["-nowarn:108,169"])
    shutil.rmtree(seeds / "unfinished")

    def text(name: str) -> bytes:
        return (name + "\0").encode("utf-16le")

    def listed(layout: str, *entries: tuple[int, ...]) -> bytes:
        return struct.pack("<IIH", 0, len(entries), 0) + b"".join(struct.pack(layout, *entry) for entry in entries)

    names = ["Order", "System.Object[]", "AsyncStateMachineBox`1[System.Int32,A+<B>d__1]"]
    types = b"".join(struct.pack("<Q17x", i) + text(name) + bytes(4) for i, name in enumerate(names))
    events = [(9, b""), (15, struct.pack("<IH", 3, 0) + types), (38, struct.pack("<I10x2Q12x", 1, 80, 16) + text("A")),
              (18, listed("<4Q", (16, 24, 0, 1), (40, 24, 2, 1), (64, 104, 1, 2), (200, 104, 1, 1))),
              (19, listed("<Q4x", (40,), (16,), (16,), (40,), (64,))), (17, listed("<2Q8x", (16, 40))),
              (16, listed("<QBI8x", (64, 2, 1), (200, 0, 0), (48, 0, 4))), (2, struct.pack("<IIH", 1, 2, 0)), (3, b"")]
    (seeds / "dump").write_bytes(b"\x08" + b"".join(struct.pack("<BBH", kind, 1, len(payload)) + payload
                                                    for kind, payload in events))


def main(seeds: Path) -> None:
    for source in Path(__file__).parent.glob("fuzz_*.c"):
        (seeds / source.stem.removeprefix("fuzz_")).mkdir(parents=True, exist_ok=True)
    made_up_seeds.write_all(seeds)
    for number, text in enumerate(TYPED):
        (seeds / "values" / str(number)).write_text(text)
    (seeds / "ipc" / "advertisement").write_bytes(b"ADVR_V1\0" + bytes(range(26)))
    (seeds / "dumps" / "deadlock").write_text('{"frames": [["A.B", "a", "A.cs", 3, 4]], "threads": ['
                                              '[1, "one", 5, 2, true, [0]], [2, "", 5, 1, true, [0, 0]]]}')
    for example in (every_type, dates_and_leftovers, two_processes):
        for fuzzer in ("nettrace", "machine"):
            (seeds / fuzzer / example.__name__).write_bytes(example())
    write_code(seeds / "unwind")
    with Lab() as lab:
        compile_with_pdbs(lab, seeds / "lines")
        write_composite(lab, seeds)
        write_heaps(lab, seeds / "heap")
        record_process(lab, seeds)
        record_counters(lab, newest_runtime(), seeds)
        for runtime in find_runtimes().values():
            if runtime.major >= 8:
                record_stream_and_replies(lab, runtime, seeds)
                record_payloads_and_profiles(lab, runtime, seeds)
                record_environment(lab, runtime, seeds)
                copy_small_binaries(runtime, seeds)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
