"""Open-loop load: requests arrive at random times, whether or not the earlier ones have been answered."""

import asyncio
import random
import time
import urllib.parse
from dataclasses import dataclass, field
from typing import Mapping

from wire import read_message

# Requests a second, by "METHOD PATH [BODY]". `{id}` is a number up to IDS. Those joined by " & " are sent together.
Traffic = Mapping[str, float]

IDS = 1000
MAX_IN_FLIGHT = 600


@dataclass
class Tally:
    """What became of the requests that arrived in one phase."""
    sent: int = 0
    failed: int = 0
    seconds: list[float] = field(default_factory=list)

    def summary(self) -> dict:
        ordered = sorted(self.seconds)
        times = {f"p{rank}_ms": round(ordered[len(ordered) * rank // 100] * 1000) for rank in (50, 99) if ordered}
        return {"sent": self.sent, "failed": self.failed, "unanswered": self.sent - len(ordered), **times}


class Load:
    def __init__(self, url: str) -> None:
        self._address = urllib.parse.urlsplit(url)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._in_flight: set[asyncio.Task] = set()

    async def run(self, traffic: Traffic, tally: Tally) -> None:
        """Until it is cancelled. Requests in flight then go on."""
        due = time.monotonic()
        while traffic:
            due += random.expovariate(sum(traffic.values()))
            await asyncio.sleep(due - time.monotonic())
            (chosen,) = random.choices(list(traffic), list(traffic.values()))
            for request in chosen.split(" & "):
                tally.sent += 1
                if len(self._in_flight) < MAX_IN_FLIGHT:
                    task = asyncio.create_task(self._send(request, tally))
                    self._in_flight.add(task)
                    task.add_done_callback(self._in_flight.discard)

    def close(self) -> None:
        for task in self._in_flight:
            task.cancel()
        for _, writer in self._idle:
            writer.close()

    async def _send(self, request: str, tally: Tally) -> None:
        start = time.monotonic()
        try:
            status = await self._exchange(*request.replace("{id}", str(random.randint(1, IDS))).split(" ", 2))
        except (OSError, EOFError):
            status = None
        tally.failed += status is None or status >= 500
        tally.seconds.append(time.monotonic() - start)

    async def _exchange(self, method: str, path: str, body: str = "") -> int:
        reader, writer = await self._connection()
        try:
            writer.write(f"{method} {path} HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\n"
                         f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            _, status, _ = await read_message(reader)
        except BaseException:
            writer.close()
            raise
        self._idle.append((reader, writer))
        return int(status)

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            reader, writer = self._idle.pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        return await asyncio.open_connection(self._address.hostname, self._address.port)
