"""The one way that an operation runs: authenticate, validate, transact, wait, map errors, write the event."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from django.conf import settings
from django.db import Error, transaction
from django.utils.module_loading import import_string

from trunkline_core import clock, events, limits, workers
from trunkline_core.errors import ClientLeft, Refusal, as_refusal
from trunkline_core.fields import Input, Text, validate
from trunkline_core.operations import OPERATIONS, Caller, NotYet, Operation, Outcome, R, Write
from trunkline_core.turns import Turns
from trunkline_core.wakeups import Wait, switchboard

# The runner serves every shape of reply alike.
Reply = Mapping[str, Any]

_lengthy = Turns(workers.LENGTHY_READERS)


class KeyInput(Input):
    key = Text(limits.KEY_CHARS)


# For a request that needs its token checked, and nothing else.
AUTHENTICATE = Operation("auth", "", service=lambda caller: {"name": caller.name}, writes=False, logged_as=())


@cache
def _authenticator() -> Callable[[str | None, bool], Caller]:
    return import_string(settings.AUTHENTICATOR)  # type: ignore[no-any-return]


def authenticate(token: str | None, peeking: bool = False) -> Caller:
    return _authenticator()(token, peeking)


@dataclass(slots=True, eq=False)
class Invocation:
    """One request of an agent, from any surface."""

    operation: Operation
    # Input that could not even be parsed is a refusal, which waits until the caller is known.
    data: Mapping[str, Any] | Refusal
    token: str | None
    surface: str = "http"
    key: object = None
    peeking: bool = False
    # The name typed beside the token at a browser's sign-in.
    claimed_name: str | None = None
    # Keywords for the service that the surface sets, and no client can.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    # Returns once the client has left. Without it there is no server, and the work is done in the caller's thread.
    disconnected: Callable[[], Awaitable[object]] | None = None
    caller: Caller | None = None
    _arguments: dict[str, Any] = field(default_factory=dict)
    _wait_ms: int = 0
    _waited: float = 0
    _last_try: bool = False
    _afterwards: dict[str, Callable[[], object]] = field(default_factory=dict)
    _left: bool = False
    _cancelled: bool = False
    _parked: Wait = field(default_factory=Wait)

    async def run(self) -> Reply:
        """Raises Refusal, or ClientLeft."""
        started = time.monotonic()
        result: Reply | Refusal = {}
        watch = None
        if self.disconnected and (self.operation.waits or self.operation.lengthy):
            watch = asyncio.ensure_future(self.disconnected())
            watch.add_done_callback(self._abandon)
        try:
            result = await self._settle()
            return result
        except (ClientLeft, asyncio.CancelledError):
            self._abandon()
            raise
        except Exception as error:
            result = as_refusal(error)
            raise result from None
        finally:
            if watch:
                watch.remove_done_callback(self._abandon)
                watch.cancel()
            switchboard.release(self._parked)
            self._log(result, started)

    def _abandon(self, *_: object) -> None:
        """The client has left: it stops showing as listening, and nothing more is shown, acked or taken for it."""
        self._left = True
        switchboard.release(self._parked)
        self._parked.ring()

    def cancel(self) -> None:
        """Ends the wait as if its time were up, so that nothing more is shown, acked or taken."""
        self._cancelled = True
        self._parked.ring()

    @property
    def _service(self) -> Callable[..., Outcome[Reply]]:
        return self.operation.service

    @property
    def _may_wait(self) -> bool:
        return not (self._cancelled or switchboard.closing)

    async def _settle(self) -> Reply:
        try:
            return await self._perform()
        finally:
            for work in list(self._afterwards.values()):
                with suppress(Error):  # the reply stands, and time or the watcher does the rest
                    await self._pool(workers.writers).submit(work)

    async def _perform(self) -> Reply:
        pool = self._pool(workers.writers if self.operation.writes else workers.readers)
        if self.operation.lengthy and self.disconnected:
            async with _lengthy.take(self.token):
                outcome = await workers.lengthy_readers().submit(self._begin)
        else:
            outcome = await pool.submit(self._begin)
        while isinstance(outcome, Write):
            outcome = await self._pool(workers.writers).submit(partial(self._write, outcome))
        if isinstance(outcome, NotYet) and self._wait_ms:
            outcome = await self._wait(outcome, pool)
        return _final(outcome)

    def _pool(self, of_server: Callable[[], workers.Workers]) -> workers.Pool:
        return of_server() if self.disconnected else workers.CallersThread()

    def _begin(self) -> Outcome[Reply]:
        operation = self.operation
        if operation.public:
            return self._service(**self._validated())
        caller = self._authenticate()
        self._arguments = self._validated()
        if self.key is not None and operation.keyed:
            caller.key = validate(KeyInput, {"key": self.key})["key"]
        if (wait_ms := self._arguments.pop("wait_ms", 0)) and not self.peeking:
            self._wait_ms, caller.may_wait = wait_ms, True
            # Before the read, so that no ring falls between the two.
            switchboard.park(self._parked, caller.id, operation.topic and operation.topic(self._arguments))
        return self._service(caller, **self._arguments)

    def _write(self, step: Write[Reply]) -> Outcome[Reply]:
        return step.rest(self._authenticate())

    def _again(self, last: NotYet[Reply]) -> Outcome[Reply]:
        caller = self._authenticate()
        if self._cancelled:
            return last
        caller.first_try, caller.may_wait = False, not self._last_try
        return last.then(caller) if last.then else self._service(caller, **self._arguments)

    def _authenticate(self) -> Caller:
        caller = authenticate(self.token, self.peeking)
        if caller.superseded and not self.operation.outlasts_session:
            raise caller.superseded
        if self.claimed_name is not None and self.claimed_name.lower() != caller.name.lower():
            raise Refusal("UNAUTHORIZED", "that token belongs to another name: sign in with its own")
        self.caller, caller.peeking, caller.afterwards = caller, self.peeking, self._afterwards
        if self._left:
            raise ClientLeft
        return caller

    def _validated(self) -> dict[str, Any]:
        if isinstance(self.data, Refusal):
            raise self.data
        return {**validate(self.operation.input, self.data), **self.fixed}

    async def _wait(self, outcome: Outcome[Reply], pool: workers.Pool) -> Outcome[Reply]:
        parked_at = time.monotonic()
        deadline = parked_at + self._wait_ms / 1000
        while isinstance(outcome, NotYet) and self._may_wait and not self._last_try:
            left = deadline - time.monotonic()
            await self._parked.until_rung(
                left if outcome.retry_in_ms is None else min(left, outcome.retry_in_ms / 1000)
            )
            self._waited, self._last_try = time.monotonic() - parked_at, time.monotonic() >= deadline
            if self._left:
                raise ClientLeft
            if self._may_wait:
                outcome = await self._retry(outcome, pool)
        return outcome

    async def _retry(self, last: NotYet[Reply], pool: workers.Pool) -> Outcome[Reply]:
        try:
            return await pool.submit(partial(self._again, last))
        except (Refusal, ClientLeft):
            raise
        except Exception as error:
            refusal = as_refusal(error)
            # A 503 would hide from the caller that its question is stored.
            if last.then and refusal.code == "UNAVAILABLE":
                return NotYet(last.otherwise, last.then, retry_in_ms=clock.SECOND)
            raise refusal from None

    def _log(self, result: Reply | Refusal, started: float) -> None:
        unknown = isinstance(result, Refusal) and result.code == "UNAUTHORIZED"
        for name in (AUTHENTICATE.name,) if unknown else self.operation.event_names:
            event = events.describe(name, self.surface, self._arguments, result, started)
            if self.caller:
                facts = {} if isinstance(result, Refusal) else self.caller.for_event
                event |= {fact: facts[fact] for fact in facts.keys() - event.keys()} | {"agent": self.caller.name}
            delivers = self.operation.delivers and name == self.operation.event_names[-1]
            if delivers and not isinstance(result, Refusal) and "messages" in result:
                event["deliveredCount"] = (
                    len(result["messages"]) + len(result.get("answers", ())) + bool(result.get("answer"))
                )
            if self.operation.waits or delivers:
                event["waitedMs"] = round(self._waited * 1000)
            events.record_soon(event)


def run_as_operator(service: Callable[..., R], data: Mapping[str, Any], surface: str = "admin") -> R:
    """Runs one of the operator's operations in this thread. Raises Refusal."""
    operation, started = OPERATIONS[service], time.monotonic()
    arguments: dict[str, Any] = {}
    result: Reply | Refusal = {}
    try:
        arguments = validate(operation.input, data)
        with transaction.atomic() if operation.writes else nullcontext():
            reply: R = operation.service(**arguments)
        result = reply
        return reply
    except Exception as error:
        result = as_refusal(error)
        raise result from None
    finally:
        for name in operation.event_names:
            events.record(events.describe(name, surface, arguments, result, started))


def _final(outcome: Outcome[Reply]) -> Reply:
    result = outcome.otherwise if isinstance(outcome, NotYet) else outcome
    if isinstance(result, Refusal):
        raise result
    assert not isinstance(result, Write), "an operation that waits cannot return Write"
    return result
