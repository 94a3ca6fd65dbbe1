"""Our HTTP server and our services, with nothing between them: what a row would be if the rest cost nothing.

The timed routes run on the event loop, without DRF, Channels, a database thread, a limit, the search index or the event
log. Every commit is still synced before its reply. The other routes go to the real application.
"""

import asyncio
import contextvars
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import django
from django.core.management import call_command
from django.db import transaction

os.environ.update(DJANGO_SETTINGS_MODULE="trunkline_site.settings", DJANGO_ALLOW_ASYNC_UNSAFE="1")
django.setup()

from calls import mailbox, reading, threads, writing  # noqa: E402
from phonebook.tokens import authenticate  # noqa: E402
from trunkline_core import dialect  # noqa: E402
from trunkline_core.http import Application, Outgoing, Receive, Scope, Send, reply_bytes  # noqa: E402
from trunkline_core.operations import NotYet  # noqa: E402
from trunkline_core.wakeups import Wait, switchboard  # noqa: E402


class Bare:
    def __init__(self, real: Application) -> None:
        self._real = real
        self._jobs: dict[asyncio.Future[Any], Callable[[], object]] = {}
        # Django would open a connection for each task.
        self._context = contextvars.Context()
        self._context.run(dialect.prepare_for_serving, writes=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        token, status = dict(scope["headers"]).get(b"authorization", b"").decode().removeprefix("Bearer "), 200
        reply: object
        match scope["method"], scope["path"], scope["query_string"]:
            case "POST", "/api/messages", _:
                status, reply = 201, await self._send(token, receive)
            case "GET", "/api/inbox", _:
                reply = await self._listen(token)
            case "GET", "/api/calls/1/messages", b"afterId=0&limit=100":
                reply = self._context.run(lambda: reading.history(authenticate(token), thread_id=1))
            case "GET", "/api/calls", _:
                reply = self._context.run(lambda: threads.list_threads(authenticate(token)))
            case _:
                return await self._real(scope, receive, send)
        outgoing = Outgoing(status, reply_bytes(reply))
        await send({"type": "http.response.start", "status": status, "headers": outgoing.asgi_headers()})
        return await send({"type": "http.response.body", "body": outgoing.body})

    async def _send(self, token: str, receive: Receive) -> object:
        body = b""
        while (part := await receive()).get("more_body"):
            body += part["body"]
        given = json.loads(body + part["body"])
        send = partial(writing.send, thread_id=given["threadId"], body=given["body"])
        return await self._write(lambda: send(authenticate(token)))

    async def _listen(self, token: str) -> object:
        wait = Wait()

        def look() -> object:
            switchboard.park(wait, (caller := authenticate(token)).id, None)
            caller.first_try = reply is None
            return mailbox.listen(caller)

        reply = None
        while isinstance(reply := await self._write(look), NotYet):
            await wait.until_rung(60)
        switchboard.release(wait)
        return reply

    def _write(self, work: Callable[[], object]) -> asyncio.Future[Any]:
        """All that come in one turn of the loop share a commit."""
        loop = asyncio.get_running_loop()
        if not self._jobs:
            loop.call_soon(self._commit, context=self._context)
        self._jobs[done := loop.create_future()] = work
        return done

    def _commit(self) -> None:
        jobs, self._jobs = self._jobs, {}
        with transaction.atomic():
            results = [work() for work in jobs.values()]
        for done, result in zip(jobs, results, strict=True):
            done.set_result(result)


if __name__ == "__main__":
    from trunkline_site.server import request_limits, watcher

    with_limits = request_limits.RequestLimits
    with (
        patch.object(request_limits, "RequestLimits", lambda router: Bare(with_limits(router))),
        patch.object(watcher, "DUE_STEPS", ()),
    ):
        call_command("serve")
