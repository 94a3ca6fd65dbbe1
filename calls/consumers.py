"""The long poll, on Channels. A parked request holds no thread and no database connection."""

from typing import Any

from channels.generic.http import AsyncHttpConsumer

from trunkline_core.exchange import JSON_TYPE, Exchange, common_headers, json_bytes, on_disconnect
from trunkline_core.runner import Invocation


class LongPollConsumer(AsyncHttpConsumer):
    """Serves every operation that can wait.

    It leaves out Channels' dispatch loop, which hops to a thread for each message and misses a client that leaves
    while `handle` waits.
    """

    def __init__(self, exchange: Exchange, invocation: Invocation) -> None:
        super().__init__()
        self.exchange, self.invocation = exchange, invocation
        self.base_send: Any = exchange.send

    async def handle(self, body: bytes) -> None:
        with on_disconnect(self.exchange.receive, self.invocation.abandon):
            reply = json_bytes(await self.invocation.run())
        headers = [JSON_TYPE, *common_headers(len(reply))]
        await self.send_response(self.invocation.operation.status, reply, headers=headers)
