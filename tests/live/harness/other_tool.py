"""Another diagnostic client, which shares no code with dotprof."""

import socket
import struct
import threading
from pathlib import Path

from .mock_runtime import MAGIC, counted

RUNTIME = "Microsoft-Windows-DotNETRuntime"


def _request(path: Path, command: int, payload: bytes) -> tuple[socket.socket, bytes]:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(path))
    connection.sendall(MAGIC + struct.pack("<HBBH", 20 + len(payload), 2, command, 0) + payload)
    reply = connection.recv(28, socket.MSG_WAITALL)
    assert reply[16:18] == b"\xff\0", reply
    return connection, reply[20:]


class Session:
    """An EventPipe session, whose stream a thread reads into `stream`."""

    def __init__(self, path: Path, keywords: int, level: int, provider: str = RUNTIME, arguments: str = "",
                 buffer_mb: int = 64, rundown: bool = False) -> None:
        self.stream = bytearray()
        self._path = path
        self._connection, self._id = _request(path, 3, struct.pack("<II?IQI", buffer_mb, 1, rundown, 1, keywords, level)
                                              + counted(provider) + counted(arguments))
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with self._connection:
            while chunk := self._connection.recv(1 << 20):
                self.stream += chunk

    def stop(self) -> bytes:
        _request(self._path, 1, self._id)[0].close()
        self._reader.join()
        return bytes(self.stream)
