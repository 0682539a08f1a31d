"""The services that the programs call, each on a port of its own."""

import asyncio
import contextlib
import functools
import json
import random
from dataclasses import dataclass, replace
from typing import Mapping

from wire import read_message


@dataclass(frozen=True)
class Answer:
    body: object = "ok"
    delay_ms: float = 3
    status: int = 200
    hangs: bool = False  # until the answers next change


# By dependency and the path's first word.
USUAL = {
    "audit/entries": Answer(delay_ms=42),
    "customs/manifests": Answer(),
    "inventory/stock": Answer(12),
    "jobs/next": Answer({"parcels": 40, "postcode": "10115", "carrier": "post"}),
    "mail/messages": Answer(),
    "orders/history": Answer(list(range(1, 25)), delay_ms=10),
    "orders/tracking": Answer("delivered", delay_ms=25),
    "payments/charges": Answer("paid", delay_ms=30),
    "shipping/rates": Answer(4.9),
    "suppliers/changes": Answer({"products": [], "next": None}),
    "suppliers/prices": Answer([f"{price}.50" for price in range(20, 80)], delay_ms=8),
}


class Backend:
    """An async context manager. `addresses` holds the settings that lead a program here."""

    def __init__(self) -> None:
        self.addresses: dict[str, str] = {}
        self._answers = USUAL
        self._changed = asyncio.Event()
        self._servers: list[asyncio.Server] = []

    async def __aenter__(self) -> "Backend":
        for name in {key.split("/")[0] for key in USUAL}:
            server = await asyncio.start_server(functools.partial(self._serve, name), "127.0.0.1", 0, backlog=1024)
            self._servers.append(server)
            self.addresses[f"{name}-url"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self.change({})
        for server in self._servers:
            server.close()

    def change(self, differences: Mapping[str, Mapping]) -> None:
        """From now on the answers are the usual ones, but for these fields."""
        self._answers = {**USUAL, **{key: replace(USUAL[key], **fields) for key, fields in differences.items()}}
        self._changed.set()
        self._changed = asyncio.Event()

    async def _serve(self, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, EOFError, asyncio.CancelledError):
            while True:
                _, path, _ = await read_message(reader)
                answer = self._answers[f"{name}/{path.split('/')[1]}"]
                if answer.hangs:
                    await self._changed.wait()
                await asyncio.sleep(answer.delay_ms / 1000 * random.uniform(0.7, 1.3))
                body = json.dumps(answer.body)
                writer.write(f"HTTP/1.1 {answer.status} Answer\r\nContent-Type: application/json\r\n"
                             f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
