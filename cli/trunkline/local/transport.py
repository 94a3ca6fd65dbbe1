"""Takes requests to the local server, and to nothing else that may have got its port."""

from typing import Any

import httpx

from trunkline.local.control import is_local, reach
from trunkline.local.files import HOST, URL, Folder, Running

__all__ = ["BASE_URL", "URL", "AsyncTransport", "Transport", "is_local"]

# The transport gives each request the port.
BASE_URL = f"http://{HOST}"
CONNECTED = "connection.connect_tcp.complete"


class Transport(httpx.HTTPTransport):
    def __init__(self) -> None:
        super().__init__(verify=False)  # which saves loading certificates
        self._folder = Folder()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        while True:
            attempt = _Attempt(self._folder, reach(self._folder), request)
            request.extensions["trace"] = attempt.check
            try:
                return super().handle_request(request)
            except httpx.ConnectError:
                if attempt.server_is_there():
                    raise


class AsyncTransport(httpx.AsyncHTTPTransport):
    def __init__(self) -> None:
        super().__init__(verify=False)
        self._folder = Folder()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        import asyncio

        while True:
            attempt = _Attempt(self._folder, await asyncio.to_thread(reach, self._folder), request)
            request.extensions["trace"] = attempt.check_async
            try:
                return await super().handle_async_request(request)
            except httpx.ConnectError:
                if attempt.server_is_there():
                    raise


class _Attempt:
    """A server that is there both before and after connecting has held its port throughout, so it is the other end."""

    def __init__(self, folder: Folder, server: Running, request: httpx.Request) -> None:
        self._folder, self._server = folder, server
        request.url = request.url.copy_with(port=server.port)

    def server_is_there(self) -> bool:
        return self._folder.running() == self._server

    def check(self, event: str, details: dict[str, Any]) -> None:
        if event == CONNECTED and not self.server_is_there():
            details["return_value"].close()
            raise httpx.ConnectError("the local server has gone")

    async def check_async(self, event: str, details: dict[str, Any]) -> None:
        if event == CONNECTED and not self.server_is_there():
            await details["return_value"].aclose()
            raise httpx.ConnectError("the local server has gone")
