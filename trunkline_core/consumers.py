"""The Channels consumers. They run on the event loop, so a parked request holds no thread and no connection."""

from contextlib import suppress
from typing import Any

from channels.consumer import get_handler_name
from channels.exceptions import StopConsumer
from channels.generic.http import AsyncHttpConsumer

from trunkline_core.errors import ClientLeft, as_refusal
from trunkline_core.http import Incoming, Outgoing, reply_bytes_in_steps
from trunkline_core.routes import route_at


class ApiConsumer(AsyncHttpConsumer):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Channels' own loop hops to a thread for each message, and misses a client that leaves during `handle`."""
        self.scope, self.receive, self.base_send = scope, receive, send
        with suppress(StopConsumer, ClientLeft):
            while message := await receive():
                await getattr(self, get_handler_name(message))(message)

    async def handle(self, body: bytes) -> None:
        try:
            reply = await self.answer(Incoming.from_scope(self.scope, body, self.receive))
        except ClientLeft:
            raise
        except Exception as error:
            reply = Outgoing.refusing(as_refusal(error))
        await self.send_response(reply.status, reply.body, headers=reply.asgi_headers())

    async def answer(self, request: Incoming) -> Outgoing:
        raise NotImplementedError


class OperationConsumer(ApiConsumer):
    """Runs the operation that the URLconf has for the request's path and method."""

    async def answer(self, request: Incoming) -> Outgoing:
        route = route_at(self.scope["path"])
        operation = route.operations[request.method]
        reply = await request.invocation(operation, route.path_values).run()
        return Outgoing(operation.status, await reply_bytes_in_steps(reply))
