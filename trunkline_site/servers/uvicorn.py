"""The tuned server: the same app under uvicorn, with httptools and uvloop."""

import asyncio
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from trunkline_site.core import limits
from trunkline_site.servers.lifecycle import lifecycle
from trunkline_site.servers.stragglers import stragglers


class Protocol(HttpToolsProtocol):
    """uvicorn alone waits for ever on headers that have begun."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        stragglers.expect_request(self)

    def on_headers_complete(self) -> None:
        stragglers.forget(self)
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            stragglers.expect_request(self)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        stragglers.forget(self)
        super().connection_lost(exc)

    def drop(self) -> None:
        self.transport.close()


class Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for step in (lifecycle.start, stragglers.sweep, self._ready):
            step()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        await lifecycle.stop()
        await super().shutdown(sockets)


def run(application: Any, listener: socket.socket, ready: Callable[[], None]) -> None:
    config = uvicorn.Config(
        application,
        http=Protocol,
        ws="none",
        lifespan="off",
        backlog=socket.SOMAXCONN,
        timeout_keep_alive=limits.REQUEST_SECONDS,
        timeout_graceful_shutdown=1,
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
    )
    # uvicorn raises the signal again once it has stopped; an orderly stop exits 0.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    Uvicorn(config, ready).run([listener])
