"""As much of HTTP/1.1 as the backend and the load need."""

import asyncio
import re

LENGTH = re.compile(r"\r\ncontent-length: (\d+)", re.IGNORECASE)


async def read_message(reader: asyncio.StreamReader) -> list[str]:
    """Reads a request or a response to its end. Returns the three parts of its first line."""
    head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
    if length := LENGTH.search(head):
        await reader.readexactly(int(length[1]))
    elif "\r\ntransfer-encoding: chunked" in head.lower():
        while size := int(await reader.readuntil(b"\r\n"), 16):
            await reader.readexactly(size + 2)
        await reader.readexactly(2)
    return head.partition("\r\n")[0].split(" ", 2)
