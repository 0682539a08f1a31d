"""Writes traces in nettrace format 6, from its specification."""

import struct
from typing import Optional, Sequence

OBJECT, BOOLEAN, CHAR, INT32, UINT32, DATE, STRING, ARRAY = 1, 3, 4, 9, 10, 16, 18, 19
VARINT, VARUINT, FIXED, UTF8, RELATIVE, ABSOLUTE, BOOLEAN8 = range(20, 27)
SYSTEM, KERNEL, RUNTIME = "Universal.System", "Universal.Events", "Microsoft-Windows-DotNETRuntime"


def varint(*values: int) -> bytes:
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7f | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def string(text: str) -> bytes:
    return varint(len(text.encode())) + text.encode()


def sized(part: bytes) -> bytes:
    return struct.pack("<H", len(part)) + part


def wide(text: str) -> bytes:
    return (text + "\0").encode("utf-16-le")


def fields(**types: object) -> bytes:
    """A type is its code, or all of its bytes."""
    return struct.pack("<H", len(types)) + b"".join(
        sized(string(name) + (bytes([kind]) if isinstance(kind, int) else kind)) for name, kind in types.items())


class Writer:
    """Times are microseconds from the start. Every event is a block of its own."""

    def __init__(self, period_ns: Optional[int] = 1_000_000, pid: Optional[int] = None):
        pairs = {key: value for key, value in (("ExpectedCPUSamplingRate", period_ns), ("ProcessId", pid)) if value}
        self.data = bytearray(b"Nettrace" + struct.pack("<3I", 0, 6, 0))
        self._block(1, struct.pack("<8HQQII", 2024, 2, 4, 29, 12, 34, 56, 0, 1000, 10**6, 8, len(pairs)) +
                    b"".join(string(key) + string(str(value)) for key, value in pairs.items()))
        self.time = self.sequence = self._kinds = self._stacks = self._lists = self._mappings = 0
        self._threads: dict[tuple[int, int], int] = {}
        self.thread(0, 0)
        number, text = VARUINT, UTF8
        self._cpu = self.kind(KERNEL, 1, "cpu", fields(Value=number))
        self._switch = self.kind(KERNEL, 2, "cswitch", fields(Value=number))
        self._process = self.kind(SYSTEM, 1, "ProcessCreate", fields(NamespaceId=number, Name=text, NamespaceName=text))
        self._mapping = self.kind(SYSTEM, 3, "ProcessMapping", fields(
            Id=number, StartAddress=number, EndAddress=number, FileOffset=number, FileName=text, MetadataId=number))
        self._symbol = self.kind(SYSTEM, 4, "ProcessSymbol", fields(
            Id=number, MappingId=number, StartAddress=number, EndAddress=number, Name=text))
        self._facts = self.kind(SYSTEM, 5, "ProcessMappingMetadata",
                                fields(Id=number, SymbolMetadata=text, VersionMetadata=text))

    def _block(self, kind: int, body: bytes) -> None:
        self.data += struct.pack("<I", len(body) | kind << 24) + body

    def kind(self, provider: str, number: int, name: str, described: bytes = b"\0\0", options: bytes = b"") -> int:
        self._kinds += 1
        self._block(3, sized(b"") + sized(varint(self._kinds) + string(provider) + varint(number) + string(name) +
                                          described + sized(options)))
        return self._kinds

    def thread(self, pid: int, tid: int, name: str = "") -> int:
        if (pid, tid) not in self._threads:
            index = self._threads[pid, tid] = len(self._threads)
            self._block(6, sized(varint(index, 2, pid, 3, tid) + (b"\1" + string(name) if name else b"")))
        return self._threads[pid, tid]

    def event(self, kind: int, pid: int, payload: bytes, stack: Sequence[int] = (), labels: Sequence[bytes] = (),
              tid: Optional[int] = None, is_sorted: bool = True) -> None:
        thread = self.thread(pid, pid if tid is None else tid)
        if stack:
            self._stacks += 1
            self._block(5, struct.pack(f"<3I{len(stack)}Q", self._stacks, 1, 8 * len(stack), *stack))
        if labels:
            self._lists += 1
            *others, last = labels
            self._block(8, struct.pack("<2I", self._lists, 1) + b"".join(others) + bytes([last[0] | 0x80]) + last[1:])
        self.time += 1
        ticks = 1000 + self.time
        self._block(2, struct.pack("<2H2QB", 20, 1, ticks, ticks, 0xdf if is_sorted else 0x9f) + varint(
            kind, self.sequence, 0, 0, thread, self._stacks if stack else 0, ticks, self._lists if labels else 0,
            len(payload)) + payload)
        self.sequence += 1

    def process(self, pid: int, name: str) -> None:
        self.event(self._process, pid, varint(pid) + sized(name.encode()) + sized(b""))

    def facts(self, pid: int, number: int, json: str) -> None:
        self.event(self._facts, pid, varint(number) + sized(json.encode()) + sized(b""))

    def mapping(self, pid: int, start: int, path: str, *names: str, size: int = 0x10000, facts: int = 0) -> int:
        """The names get 0x100 bytes each."""
        self._mappings += 1
        self.event(self._mapping, pid,
                   varint(self._mappings, start, start + size, 0) + sized(path.encode()) + varint(facts))
        for i, name in enumerate(names):
            self.symbol(pid, self._mappings, start + 0x100 * i, name)
        return self._mappings

    def symbol(self, pid: int, mapping: int, start: int, name: str) -> None:
        self.event(self._symbol, pid, varint(self.time, mapping, start, start + 0xff) + sized(name.encode()))

    def cpu(self, pid: int, stack: Sequence[int], weight: int = 1, **more: object) -> None:
        self.event(self._cpu, pid, varint(weight), stack, **more)

    def switch(self, pid: int, stack: Sequence[int], microseconds: int) -> None:
        self.event(self._switch, pid, varint(microseconds), stack)

    def end(self) -> bytes:
        self._block(4, struct.pack("<QII", 1001 + self.time, 0, 0))
        self._block(0, b"")
        return bytes(self.data)
