"""Traces of format 6 whose content is known, for tests and as the fuzzers' seeds."""

import struct
import uuid

from .format_6 import (ABSOLUTE, ARRAY, BOOLEAN, BOOLEAN8, CHAR, DATE, FIXED, INT32, OBJECT, RELATIVE, RUNTIME, STRING,
                       UTF8, VARINT, VARUINT, Writer, fields, sized, string, varint, wide)

CODE, LIBC, PLUGIN, IN_KERNEL = 0x7f0000000000, 0x7f1000000000, 0x7f2000000000, 0xffffffff81000000
JIT_MEMORY = "/memfd:doublemapper (deleted)"
ROOT = LIBC + 0x10
GUID = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")

# Each is a type, its bytes in a payload, and its value.
VALUES = {
    "yes": (BOOLEAN, b"\1\0\0\0", True), "no": (BOOLEAN8, b"\0", False), "letter": (CHAR, b"\xe9\0", "é"),
    "i8": (5, b"\xfe", -2), "u8": (6, b"\xfe", 254), "i16": (7, b"\xfe\xff", -2), "u16": (8, b"\xfe\xff", 65534),
    "i32": (INT32, b"\xfe\xff\xff\xff", -2), "u32": (10, b"\0\0\0\x7f", 0x7f000000), "i64": (11, b"\xff" * 8, -1),
    "u64": (12, struct.pack("<Q", 2**62), 2**62), "f32": (13, struct.pack("<f", 1.5), 1.5),
    "f64": (14, struct.pack("<d", -0.25), -0.25), "guid": (17, GUID.bytes_le, str(GUID)),
    "text": (STRING, wide("żółw"), "żółw"), "below": (VARINT, varint(599), -300),
    "above": (VARUINT, varint(2**40), 2**40), "unit": (UTF8, b"x", "x"),
    "list": (bytes([ARRAY, INT32]), struct.pack("<H2i", 2, 7, -7), [7, -7]),
    "three": (bytes([FIXED, 8, 3, 0]), struct.pack("<3H", 1, 2, 3), [1, 2, 3]),
    "word": (bytes([ARRAY, UTF8]), sized("żółw".encode()), "żółw"),
    "pair": (bytes([OBJECT]) + fields(a=VARUINT, b=STRING), varint(300) + wide("b"), {"a": 300, "b": "b"}),
}


def at(level: int, base: int = CODE) -> int:
    """An address in one of the names of a mapping."""
    return base + 0x100 * level + 0x10


def method(name: str, tier: str = "OptimizedTier1") -> str:
    return f"instance void [Shop] {name}(int32,class [System.Runtime]System.String)[{tier}]"


def start_process(writer: Writer, pid: int, name: str, *methods: str) -> int:
    """Returns the mapping of its methods."""
    writer.process(pid, name)
    writer.mapping(pid, LIBC, "/usr/lib/libc.so.6", "start_thread", "read")
    writer.mapping(pid, 0xffff800000000000, "vmlinux", size=2**47 - 1)
    return writer.mapping(pid, CODE, JIT_MEMORY, *methods)


def every_type() -> bytes:
    writer = Writer()
    writer.thread(5, 6, "clerk")
    writer.event(writer.kind("Shop", 1, "Plain", fields(**{name: row[0] for name, row in VALUES.items()})), 5,
                 b"".join(row[1] for row in VALUES.values()), tid=6)
    distant = fields(near=bytes([RELATIVE, 8]), far=bytes([ABSOLUTE, UTF8]), last=6)
    writer.event(writer.kind("Shop", 2, "Distant", distant), 5, struct.pack("<4HB2H", 5, 4, 13, 3, 9, 1, 2) + b"far")
    options = b"\1\1" + b"\3" + struct.pack("<Q", 4) + b"\4" + string("{0}") + b"\5" + string("about") + \
        b"\6" + string("k") + string("v") + b"\7" + GUID.bytes_le + b"\x08\4\x09\2"
    paying = writer.kind("Shop.Pay", 3, "Pay", options=options)
    writer.event(paying, 5, b"", labels=[
        b"\1" + GUID.bytes_le, b"\2" + GUID.bytes_le, b"\3" + bytes(range(16)), b"\4" + struct.pack("<Q", 0xabc),
        b"\5" + string("user") + string('"ann"'), b"\6" + string("debt") + varint(9),
        b"\6" + string("CGroup") + varint(9)])
    writer.event(paying, 5, b"", labels=[b"\7\2", b"\x08" + struct.pack("<Q", 8), b"\x09\5"])
    return writer.end()


def dates_and_leftovers() -> bytes:
    writer = Writer()
    dated = writer.kind("Shop", 1, "Dated", fields(when=DATE))
    writer.event(dated, 5, struct.pack("<8H", 2024, 2, 4, 29, 1, 2, 3, 456))
    writer.event(dated, 5, struct.pack("<Q", (11_644_473_600 + 86_400) * 10**7))
    writer.event(writer.kind("sched", 2, "Longer", fields(first=6)), 5, b"\1\2\3")
    writer.event(writer.kind("Shop", 3, "Outside", fields(far=bytes([ABSOLUTE, 6]))), 5, b"\4\0\x09\0")
    return writer.end()


def two_processes() -> bytes:
    """They have other methods at the same addresses, and a thread id in common. One's ticks lack their version."""
    writer = Writer()
    thrown, tick = writer.kind(RUNTIME, 80, ""), writer.kind(RUNTIME, 10, "")
    start_process(writer, 10, "shop", method("Shop.Cart::Add"), method("Shop.Cart+<PayAsync>d__4::MoveNext"))
    start_process(writer, 20, "mail", method("Mail.Box`1[System.__Canon]::Sort", "QuickJitted"),
                  method("Mail.Box::Run"))
    writer.cpu(0, [IN_KERNEL], 1000)
    for pid, weight, name in ((10, 30, "Shop.Item"), (20, 7, "Mail.Letter")):
        writer.cpu(pid, [at(0), at(1), ROOT], weight, tid=1)
        writer.cpu(pid, [IN_KERNEL, IN_KERNEL + 9, at(1, LIBC), at(1), ROOT], 2, tid=1)
        writer.switch(pid, [IN_KERNEL, at(1, LIBC), at(1), ROOT], 1000 * pid)
        written = [IN_KERNEL, at(1, LIBC), at(0), at(1), ROOT]
        writer.event(thrown, pid, wide(name + "Exception") + wide("") + bytes(16), written, [b"\x0a\1"], tid=1)
        writer.event(tick, pid, struct.pack("<IIHQQ", 0, 0, 0, 10_000 * pid, 99) + wide(name) +
                     struct.pack("<IQQ", 0, 0x1000, 100), written, [b"\x0a\4" if pid == 10 else b"\x0a\0"], tid=1)
    return writer.end()
