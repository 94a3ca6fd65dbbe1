"""Just enough HTTP/1.1 to load a server. A full client would cost more of the shared cores than the server does."""

import asyncio
import json
import ssl
from collections.abc import Sequence
from typing import Any, Self

from benchmarks.processes import LOOPBACK

Json = dict[str, Any]
REPLY_SECONDS = 120


class WrongReply(Exception):
    """The program under test did not do what was asked, so its figures mean nothing."""


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongReply(f"{what}: expected {expected!r:.500}, got {actual!r:.500}")


def parsed(content: bytes) -> Json:
    try:
        reply: Json = json.loads(content)
    except ValueError as error:
        raise WrongReply(f"no readable reply: {content!r:.500}") from error
    return reply


class Connection:
    """One keep-alive connection, for one request at a time."""

    def __init__(self, port: int, token: str, tls: ssl.SSLContext | None = None) -> None:
        self._port, self._tls = port, tls
        self._headers = (
            f"Host: {LOOPBACK}:{port}\r\nAuthorization: Bearer {token}\r\n"
            "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
        )

    async def __aenter__(self) -> Self:
        await self._connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def request(self, method: str, path: str, payload: Json | None = None, status: int = 200) -> Json:
        body = b"" if payload is None else json.dumps(payload).encode()
        return parsed(await self.exchange(method, path, [body], status))

    async def exchange(self, method: str, path: str, parts: Sequence[bytes] = (), status: int = 200) -> bytes:
        if self._reader.at_eof():  # servers close connections that idle for a few seconds
            self._writer.close()
            await self._connect()
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}Content-Length: {sum(map(len, parts))}\r\n\r\n"
        self._writer.write(b"".join([head.encode(), *parts[:1]]))
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                for part in parts[1:]:
                    await self._writer.drain()
                    await asyncio.sleep(0)
                    self._writer.write(part)
                answered, content = await self._read_reply()
        except (OSError, EOFError, ValueError) as error:
            raise WrongReply(f"{method} {path}: no readable reply: {error!r}") from error
        if answered != status:
            raise WrongReply(f"{method} {path}: expected status {status}, got {answered} {content!r:.500}")
        return content

    async def _connect(self) -> None:
        self._reader, self._writer = await asyncio.open_connection(LOOPBACK, self._port, ssl=self._tls)

    async def _read_reply(self) -> tuple[int, bytes]:
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        status = int(head[9:12])
        if length := head.partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]:
            return status, await self._reader.readexactly(int(length))
        return status, await self._read_chunks()

    async def _read_chunks(self) -> bytes:
        chunks = []
        while size := int(await self._reader.readline(), 16):
            chunks.append((await self._reader.readexactly(size + 2))[:-2])
        await self._reader.readline()
        return b"".join(chunks)
