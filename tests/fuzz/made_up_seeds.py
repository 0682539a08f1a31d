"""The fuzzers' first inputs that are written rather than recorded."""

import struct
import subprocess
from pathlib import Path

from harness.format_6 import varint

TIMES = "since=@1700000000&until=@1700000240"
HISTORY = f"api/history/profile?service=shop&{TIMES}"
TEXTS = {
    "settings": [
        '\ufeff{ // A comment\n"types": ["cpu", "heap"], "overhead": "1%", "window": 15, /* more */ "vitals": false,\n'
        '"include": ["shop*", "user:www-data"], "labels": {"team": "a"}, "listen": "[::1]:80", "own_code": "A,B",\n'
        '"push": "https://example.com/a", "history_size": "2GiB", "pdb_dirs": ["/a"], "cpu_source": "kernel",}',
        "DOTPROF_TYPES=cpu,alloc\nDOTPROF_LABELS=a=1,b=2\nDOTPROF_EXCLUDE=pid:7\nDOTPROF_LISTEN=:80\nDOTPROF_WINDO=1s",
        "record\n-p\n7\n-d5s\n-t\ncpu\n--label\na=b\n-o=a.html\n--no-requests", "record\n--focus\nA\n--\ndotnet\na.dll",
        "report\nshop\n--since\n1h\n--where\npod=a\n--by\nversion\n--top\n5\n--json", "set\nshop\ntypes=cpu",
        "events\na.nettrace\n--summary", "diagnose\n7\n-d\n15s\n--snapshot", "diff\na\nb\n-t\nall",
        "daemon\n--supervise", "snapshot\n7\n--force", "pid=7,8,version!=2*\nrest", " a secret\r\n"],
    "http": [
        "healthz", "metrics", "api/status", "api/targets", "api/process?target=shop", "api/process?instance=1&pid=100",
        "debug/pprof/", "debug/pprof/profile?seconds=5&pid=100", "debug/pprof/heap?service=shop&format=folded",
        '!api/set?pid=100\n{"types": ["cpu"], "overhead": "1%", "window": 5, "vitals": false}', "!api/stacks?pid=100",
        "!api/slice?pid=100&types=cpu&seconds=1&id=a", "!api/slice/finish?id=a", "!api/capture?pid=100&seconds=15",
        "!api/standstill?pid=100&seconds=5&key=1", "api/history/services", f"api/history/findings?{TIMES}",
        f"api/history/timeline?service=shop&{TIMES}&points=9&vitals=all", f"api/history/vitals?{TIMES}&by=pod",
        f"api/history/processes?{TIMES}&pod=a", f"{HISTORY}&format=text&type=heap&lines=1&count=yes",
        f"{HISTORY}&format=viewer&where=pod%3Da&base_where=rest&per=request", f"{HISTORY}&format=html&by=pid",
        f"{HISTORY}&base_since=2023-11-14T22:00:00Z&base_until=1h", "[::1]:8080", "127.0.0.1:80"],
    "messages": [
        '{"pid":1,"service":"a","runtime":"8","start_unix_ns":1,"duration_ns":1,"is_last":true,"process_exited":false,'
        '"sizes":[1],"gc":{"collections":[1],"pauses":1,"heap_bytes":[2]}}\n\0',
        "".join(f"{row:019} {5:019} {1:019}\n" for row in (9, 7, 0)), "Authorization: Basic YTpi\r\n",
        '{"documents": {"/src/*": "https://example.com/*?raw", "/src/A b/Cart.cs": "http://example.com/a"}}',
        "\ufeffclass A\r\n{\r}\u2028\n"],
    "machine": [f'{{"signature": "{"1a" * 16}", "perfmap_signature": "00"}}'],
    "symbols": ["_ZNSt6vectorIiSaIiEE9push_backERKi"],
    "aot": ["S_P_CoreLib_List_1<System___Canon>__Add"],
}
GROUP_FILES = {
    "cgroup": "0::/shop", "pids.max": "100", "pids.current": "9", "memory.max": "9000000", "memory.high": "max",
    "memory.current": "5000", "memory.stat": "active_file 5\ninactive_file 7", "memory.events": "oom_kill 1",
    "cpu.max": "50000 100000", "cpu.stat": "nr_periods 5\nnr_throttled 1\nthrottled_usec 70"}
CONTAINER_FILES = {
    "cgroup": "3:memory:/shop\n2:cpu,cpuacct:/shop\n0::/kubepods.slice/kubepods-pod0f3c1e2d_1111_2222_3333_444455556666"
              f".slice/cri-containerd-{'ab' * 32}.scope\n1:name=systemd:/system.slice/shop.service",
    "memory.limit_in_bytes": "9000000", "memory.usage_in_bytes": "5000", "cpu.cfs_quota_us": "50000",
    "cpu.cfs_period_us": "100000", "resolv.conf": "search web.svc.cluster.local svc.cluster.local", "namespace": "web",
    "environ": "TMPDIR=dotnet-diagnostic-7-9-socket\0DOTPROF_SERVICE=a\0HOSTNAME=b\0KUBERNETES_SERVICE_HOST=c\0"
               "OTEL_RESOURCE_ATTRIBUTES=service.name=d\0DOTNET_EnableDiagnostics=0\0",
    "cmdline": "dotnet\0exec\0--depsfile\0a.json\0/app/shop.dll\0",
    "shop.runtimeconfig.json": '{"runtimeOptions": {"configProperties": '
                               '{"System.Diagnostics.Tracing.EventSource.IsSupported": false}}}'}
MEMORY_FILES = {
    "smaps": "0-400 rw-p 0 00:00 0\nRss: 1 kB\nSwap: 0 kB",
    "mem": struct.pack("<Q2I2Q2I2Q2Q", 0, 0, 24, 0, 0, 0, 32, 0, 8, 32, 56).decode() + "\0" * 200,
    "maps": "1000-9000 rw-p 0 00:00 0\n10000-1b000 r-xs 0 00:01 5 /memfd:doublemapper (deleted)\n"
            "1b000-1c000 rw-s b000 00:01 5 /memfd:doublemapper (deleted)\n20000-30000 r--s 0 08:01 7 /app/shop.dll\n"
            "100000000-100010000 rw-p 0 00:00 0\n100010000-4100000000 ---p 0 00:00 0"}


def proc_input(files: dict[str, str]) -> bytes:
    return "\x1e".join(f"{name}\n{text}\n" for name, text in files.items()).encode()


def _steps(*numbers: int) -> bytes:
    """As daemon/store/points.c packs a series of whole numbers."""
    return b"\0" + varint(*(number << 1 ^ number >> 63 for number in numbers))


def write_history_changes(seeds: Path) -> None:
    """Each series in turn is high for a while, which most rules take for a symptom."""
    changes = [(2, 4, _steps(-1, 5, 200, 90)), (3, 1, b'{"pod":"c","version":"2"}'), (4, 1, b"direction=out\tname=a")]
    changes += [(1, series, _steps(-12500, 10**9, 5000, 10**8, *[0, 10**8] * 4)) for series in range(1, 48)]
    for number, (kind, row, data) in enumerate(changes):
        for question in (0, 1 + number % 5):
            (seeds / f"{number}-{question}").write_bytes(bytes([question, kind, row, len(data)]) + data)


def _aot_metadata() -> tuple[bytes, int, int]:
    """Shop.Cart`1+Line.Add of .NET 10. Returns it, the type's handle, and the offset of the method's record."""
    metadata = bytearray(struct.pack("<I", 0xdeaddffd))

    def record(*fields: int, text: str = "") -> int:
        offset = len(metadata)
        metadata.extend(b"".join(struct.pack("<H", field << 2 | 1) for field in fields) + text.encode())
        return offset

    add, shop, cart, line = (record(len(name), text=name) for name in ("Add", "Shop", "Cart`1", "Line"))
    namespace = record(record(0, shop) << 7 | 0x38, shop)
    inner = record(0, 0, 0, line, 0, 0, record(0, 0, namespace, cart, 0, 0, 0))
    method = record(0, 0, add)
    handle = 0x3a << 25 | inner
    return bytes(metadata) + struct.pack("<2I", handle, add), handle, method


def write_aot_program(seeds: Path) -> None:
    """The bare bones, since a real one has a megabyte: a method named for stack traces, one for reflection, and one
    by its symbol alone."""
    metadata, handle, method = _aot_metadata()
    one_entry = ".byte 0, 2, 4, 0, 2"
    tables = {313: ".byte " + ", ".join(map(str, metadata)), 308: ".long Shop_Cart__M1 - .",
              327: f".long 1; .byte 7; .long {handle}; .byte 8, 0; .long Shop_Cart__M0 - .",
              301: f"{one_entry}, 0, 15; .long {handle}", 306: f"{one_entry}, 0x48, {method << 1}, 0, 0"}
    source = ['.file 1 "/src/Cart.cs"', '.section __managedcode, "ax"']
    for i in range(3):
        source.append(f".type Shop_Cart__M{i}, %function; Shop_Cart__M{i}: .cfi_startproc; .cfi_lsda 0x1b, extra\n"
                      f".loc 1 {10 * i + 1}\nnop\n.loc 1 {10 * i + 5}\nnop; .fill 32\n"
                      f".cfi_endproc; .size Shop_Cart__M{i}, 32")
    source += ['.section __modules, "aw"; .quad header', ".data; extra: .quad 0",
               f"header: .long 0x525452, 16, 0; .short {len(tables)}; .byte 24, 0",
               *(f".long {table}, 0; .quad start{table}, end{table}" for table in tables),
               *(f"start{table}: {content}; end{table}:" for table, content in tables.items())]
    for name, options in (("program", []), ("compressed", ["-Wl,--compress-debug-sections=zlib"])):
        subprocess.run(["cc", "-shared", "-nostdlib", "-Wa,--gdwarf-4", "-Wl,-z,noseparate-code,-z,norelro",
                        "-Wl,--eh-frame-hdr,-z,max-page-size=16", *options, "-xassembler", "-", "-o", seeds / name],
                       input="\n".join([*source, ""]), text=True, check=True)
    subprocess.run(["objcopy", "--dump-section", f".debug_line={seeds / 'lines'}", seeds / "program", seeds / "copy"],
                   check=True)
    (seeds / "copy").unlink()
    (seeds / "metadata").write_bytes(metadata)


def write_rare_events(seeds: Path) -> None:
    """Of the runtime, which a short recording lacks: objects that move, a thread that starts, and unloaded methods."""
    method = struct.pack("<3Q3I", 1, 2, 0x1000, 16, 3, 8)
    events = [(1, struct.pack("<4IH", 1, 2, 0, 0, 0)), (22, struct.pack("<2IH3Q", 0, 1, 0, 64, 128, 24)),
              (2, bytes(10)), (85, struct.pack("<2Q3IH", 1, 2, 0, 3, 4, 0)), (142, method + bytes(10)),
              (144, method + "A\0B\0C\0".encode("utf-16le") + bytes(10))]
    (seeds / "rare").write_bytes(b"\0" + b"".join(struct.pack("<2H8B", kind, len(payload), 0, 1, 1, 0, 16, 0, 0, 0)
                                                  + payload for kind, payload in events))


def write_all(seeds: Path) -> None:
    for fuzzer, texts in TEXTS.items():
        for number, text in enumerate(texts):
            (seeds / fuzzer / str(number)).write_bytes(text.encode())
    (seeds / "messages" / "utf-16").write_bytes("class A\r\n{}".encode("utf-16"))
    (seeds / "unwind" / "record").write_bytes(struct.pack("<25Q", 2, 2**64 - 512, 7, 2, *range(17), 16, 1, 2, 8))
    write_rare_events(seeds / "payloads")
    write_history_changes(seeds / "history")
    write_aot_program(seeds / "aot")
