"""A program that passes for a .NET runtime and misbehaves on request: mock_runtime.py BEHAVIOUR VERSION.

It reads requests strictly by the protocol's specification, and prints each as a line of JSON.
"""

import itertools
import json
import os
import random
import socket
import struct
import sys
import threading
import time
from pathlib import Path
from typing import Any, Iterator

MAGIC = b"DOTNET_IPC_V1\0"
UNKNOWN_COMMAND = 0x80131385
FAILURE = 0x80004005
RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
FIRST_VERSION_WITH = {(2, 1): 3, (2, 3): 3, (2, 5): 9, (2, 6): 10, (4, 0): 5, (4, 1): 5, (4, 2): 5, (4, 4): 6}


def start(lab: Any, behaviour: str, version: str = "8.0.15") -> Any:
    """Starts a mock whose service is named after its behaviour."""
    mock = lab.spawn([sys.executable, __file__, behaviour, version], env={"DOTPROF_SERVICE": behaviour})
    mock.wait_for_log("listening")
    return mock


def requests(mock: Any) -> list[dict[str, Any]]:
    """What it has been sent. Fails if any of it was malformed."""
    lines = [json.loads(line) for line in mock.output().split("\n")[:-1]]
    assert not [line for line in lines if "malformed" in line]
    return lines


def sessions(mock: Any) -> list[dict[str, Any]]:
    return [request for request in requests(mock) if "providers" in request]


def wide(text: str) -> bytes:
    return (text + "\0").encode("utf-16-le")


def counted(text: str) -> bytes:
    return struct.pack("<I", len(text) + 1) + wide(text)


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data

    def take(self, layout: str) -> Any:
        (value,) = struct.unpack_from("<" + layout, self.data)
        self.data = self.data[struct.calcsize("<" + layout):]
        return value

    def text(self) -> str:
        text = self.take(f"{2 * self.take('I')}s").decode("utf-16-le")
        assert text == "" or text.index("\0") == len(text) - 1
        return text[:-1]


def parse_session(command: int, payload: Reader) -> dict[str, Any]:
    assert command != 6 or payload.take("I") == 0
    session = {"buffer_mb": payload.take("I"), "providers": {}}
    assert session["buffer_mb"] > 0 and payload.take("I") == 1
    session["rundown"] = bool(payload.take("?" if command == 3 else "Q"))
    if command != 3:
        payload.take("?")
    for _ in range(payload.take("I")):
        keywords, level, name, _ = payload.take("Q"), payload.take("I"), payload.text(), payload.text()
        assert name and level <= 5 and name not in session["providers"]
        session["providers"][name] = keywords
        if command == 6:
            payload.take("?")
            payload.take(f"{4 * payload.take('I')}s")
    assert session["providers"]
    return session


class Stream:
    """Writes nettrace, with plain event headers."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.offset = 0
        self.sequence = 0
        self.stopping = threading.Event()

    def send(self, data: bytes) -> None:
        self.connection.sendall(data)
        self.offset += len(data)

    @staticmethod
    def opening(name: bytes, version: int) -> bytes:
        return b"\5\5\1" + struct.pack("<III", version, version, len(name)) + name + b"\6"

    def header(self) -> bytes:
        now = time.gmtime()
        body = struct.pack("<8Hqq4I", now[0], now[1], 0, *now[2:6], 0, time.monotonic_ns(), 10**9, 8, os.getpid(), 2,
                           10**6)
        return b"Nettrace\x14\0\0\0!FastSerialization.1" + self.opening(b"Trace", 4) + body + b"\6"

    def block(self, name: bytes, records: bytes) -> None:
        content = struct.pack("<HHqq", 20, 0, 0, 0) + records
        start = self.opening(name, 2) + struct.pack("<I", len(content))
        self.send(start + bytes(-(self.offset + len(start)) % 4) + content + b"\6")

    def record(self, metadata_id: int, payload: bytes) -> bytes:
        self.sequence += metadata_id != 0
        rest = struct.pack("<IIQQIIq32xI", metadata_id, self.sequence, 1, 1, 0, 0, time.monotonic_ns(), len(payload))
        rest += payload + bytes(-len(payload) % 4)
        return struct.pack("<I", len(rest)) + rest

    def metadata(self, metadata_id: int, provider: str, event_id: int) -> bytes:
        return self.record(0, struct.pack("<I", metadata_id) + wide(provider) + struct.pack("<I", event_id) + wide("")
                           + struct.pack("<QIII", 0, 0, 4, 0))

    def rundown(self, version: str) -> None:
        path = f"/usr/share/dotnet/shared/Microsoft.NETCore.App/{version}/libcoreclr.so"
        information = struct.pack("<10HIB", 0, 2, 4, 0, 0, 0, 4, 0, 30319, 0, 0, 0) + wide("") + bytes(16) + wide(path)
        self.block(b"MetadataBlock", self.metadata(1, RUNDOWN, 187) + self.metadata(2, RUNDOWN, 146))
        self.block(b"EventBlock", self.record(1, information) + self.record(2, bytes(2)))


def misbehave(stream: Stream, behaviour: str) -> Iterator[None]:
    """Yields whenever it could stop."""
    if behaviour == "trickle":
        for byte in stream.header():
            stream.send(bytes([byte]))
            yield time.sleep(1)
    stream.send(stream.header())
    if behaviour == "huge":
        stream.send(stream.opening(b"EventBlock", 2) + b"\xf0\xff\xff\xff")
    if behaviour == "flood":
        stream.block(b"MetadataBlock", stream.metadata(1, "Flood", 1))
    flood = b"".join(stream.record(1, b"") for _ in range(1000))
    for first in itertools.count(1, 500):
        if behaviour in ("garbage", "huge"):
            stream.send(random.Random(first).randbytes(4096))
        elif behaviour == "metadata":
            stream.block(b"MetadataBlock", b"".join(stream.metadata(first + i, "P" * 100, i) for i in range(500)))
        elif behaviour == "flood":
            stream.block(b"EventBlock", flood)
        else:
            stream.stopping.wait()
        yield


class Runtime:
    """`refusing` starts no session, `silent` answers no request for one, `headless` sends nothing on it, and `stuck`
    never finishes a rundown."""

    def __init__(self, behaviour: str, version: str) -> None:
        self.behaviour = behaviour
        self.version = version
        self.streams: list[Stream] = []
        self.unanswered: list[socket.socket] = []

    @staticmethod
    def reply(connection: socket.socket, payload: bytes, kind: int = 0) -> None:
        connection.sendall(MAGIC + struct.pack("<HBBH", 20 + len(payload), 0xff, kind, 0) + payload)

    def run_session(self, stream: Stream, rundown: bool) -> None:
        with stream.connection:
            try:
                for _ in misbehave(stream, "healthy" if rundown and self.behaviour != "trickle" else self.behaviour):
                    if stream.stopping.is_set():
                        break
                if self.behaviour == "stuck":
                    threading.Event().wait()
                if rundown:
                    stream.rundown(self.version)
                stream.send(b"\1")
            except ConnectionError:
                pass

    def start_session(self, connection: socket.socket, rundown: bool) -> None:
        if self.behaviour == "silent":
            self.unanswered.append(connection.dup())
        elif self.behaviour == "refusing":
            self.reply(connection, struct.pack("<I", FAILURE), 0xff)
        else:
            self.streams.append(Stream(connection.dup()))
            self.reply(connection, struct.pack("<Q", len(self.streams)))
            if self.behaviour != "headless":
                threading.Thread(target=self.run_session, args=(self.streams[-1], rundown), daemon=True).start()

    def serve(self, connection: socket.socket) -> None:
        data = connection.recv(65536)  # One read, since a request must come whole.
        request = Reader(data)
        assert request.take("14s") == MAGIC and request.take("H") == len(data)
        command = (request.take("B"), request.take("B"))
        assert request.take("H") == 0
        entry: dict[str, Any] = {"command": command, "time": time.monotonic()}
        if command == (2, 1):
            entry["stop"] = request.take("Q")
        elif command[0] == 2:
            entry.update(parse_session(command[1], request))
        assert not request.data
        print(json.dumps(entry), flush=True)

        if int(self.version.split(".")[0]) < FIRST_VERSION_WITH[command]:
            assert command[0] == 4, "a session was asked for in a form that this version does not know"
            self.reply(connection, struct.pack("<I", UNKNOWN_COMMAND), 0xff)
        elif command == (4, 2):  # The environment.
            self.reply(connection, struct.pack("<I", FAILURE), 0xff)
        elif "stop" in entry:
            self.streams[entry["stop"] - 1].stopping.set()
            self.reply(connection, struct.pack("<Q", entry["stop"]))
        elif command[0] == 2:
            self.start_session(connection, entry["rundown"])
        else:
            texts = b"".join(map(counted, ("dotnet mock.dll", "Linux", "x64", "mock", self.version)))
            self.reply(connection, struct.pack("<Q", os.getpid()) + random.Random(os.getpid()).randbytes(16) + texts)


def main() -> None:
    runtime = Runtime(*sys.argv[1:])
    start_time = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{os.environ['TMPDIR']}/dotnet-diagnostic-{os.getpid()}-{start_time}-socket")
    listener.listen()
    threading.Thread(target=threading.Event().wait, daemon=True).start()  # No runtime has only one thread.
    print("listening", file=sys.stderr, flush=True)
    while True:
        with listener.accept()[0] as connection:
            try:
                runtime.serve(connection)
            except ConnectionError:
                pass
            except (AssertionError, KeyError, IndexError, ValueError, struct.error) as fault:
                print(json.dumps({"malformed": repr(fault)}), flush=True)


if __name__ == "__main__":
    main()
