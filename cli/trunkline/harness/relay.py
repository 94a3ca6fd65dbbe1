"""Serve MCP on stdin and stdout by relaying it to the server's /mcp with the saved token.

`trunkline setup` makes a harness start this. It rides out a short outage without losing or doubling a send,
and needs no restart after a later `join`.
"""

import argparse
import asyncio
import json
import os
import sys
import threading
from contextlib import suppress

from trunkline.commands import OK
from trunkline.errors import TrunklineError
from trunkline.harness.command import PASSED_VARIABLES
from trunkline.harness.kinds import HARNESSES, harness_name
from trunkline.harness.mcp_client import Request
from trunkline.harness.mcp_session import McpSession
from trunkline.harness.presence import keep_seats
from trunkline.terminal import output

EXAMPLES = """echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}' | trunkline mcp"""
PARSE_ERROR, INVALID_REQUEST = -32700, -32600
PARTING_SECONDS = 10  # for what is under way when stdin closes


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--harness", type=harness_name, choices=HARNESSES, help="use this harness's agent")


def run(args: argparse.Namespace) -> int:
    if harness := HARNESSES.get(args.harness):
        harness.enter_project()
        _drop_empty_variables()
        keep_seats(harness.name)
    asyncio.run(Relay(McpSession(args.as_name, harness)).serve())
    return OK


def _drop_empty_variables() -> None:
    """Gemini CLI passes on an unset variable as an empty one, and an empty https_proxy would cancel HTTPS_PROXY."""
    for name in PASSED_VARIABLES:
        if os.environ.get(name) == "":
            del os.environ[name]


class Relay:
    def __init__(self, session: McpSession) -> None:
        self.session = session
        self.lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.under_way: dict[asyncio.Task[None], Request] = {}

    async def serve(self) -> None:
        threading.Thread(target=self._read_stdin, args=[asyncio.get_running_loop()], daemon=True).start()
        while (line := await self.lines.get()) is not None:
            if line.strip():
                self._take(line)
        await self._part()
        await self.session.close()

    def _read_stdin(self, loop: asyncio.AbstractEventLoop) -> None:
        """In a thread, since Windows cannot watch a pipe; with a reader of its own, which no exit has to wait for."""
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
                for line in stdin:
                    loop.call_soon_threadsafe(self.lines.put_nowait, line)
            loop.call_soon_threadsafe(self.lines.put_nowait, None)

    def _take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self._refuse(PARSE_ERROR, "a line must be one JSON-RPC message")
        match message:
            case {"method": str(), "id": int() | str()}:
                self._start(Request(message, self.session.tools))
            case {"method": "notifications/cancelled", "params": {"requestId": cancelled}}:
                for task, request in self.under_way.items():
                    if request.id == cancelled:
                        task.cancel()  # this closes its connection, so the server hands no mail to it
            case {"method": str()} | {"result": _} | {"error": _}:
                pass  # the server keeps no state that a notification could change, and asks nothing
            case _:
                self._refuse(INVALID_REQUEST, "a line must be one JSON-RPC message, not a batch")
        return None

    def _start(self, request: Request) -> None:
        task = asyncio.create_task(self._answer(request))
        self.under_way[task] = request
        task.add_done_callback(self.under_way.pop)

    async def _answer(self, request: Request) -> None:
        for message in await self.session.answer(request):
            self._write(message)

    async def _part(self) -> None:
        """Nobody is left to wait for mail, but a message that was handed over still goes out."""
        for task, request in list(self.under_way.items()):
            if request.wait and not task.cancelling() and task.cancel() and request.keyed:
                request.stop_waiting()
                self._start(request)  # the server may not have it yet; if it does, the key prevents a second one
        if self.under_way:
            await asyncio.wait(self.under_way, timeout=PARTING_SECONDS)

    def _refuse(self, code: int, message: str) -> None:
        self._write({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}})

    def _write(self, message: object) -> None:
        try:
            output.say_json(message)
        except TrunklineError:
            self.lines.put_nowait(None)  # the harness has left
