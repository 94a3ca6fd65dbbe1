"""Parked requests, and ringing them. A ring is only a hint to read again, and costs the same however many wait."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial

from django.db import transaction

from trunkline_site.core import limits
from trunkline_site.core.errors import Refusal


def mailbox(agent_id: int) -> str:
    return f"agent:{agent_id}"


class Waiter:
    """One request that may wait. It is parked from a database thread, and waits on the event loop."""

    __slots__ = ("_bell", "agent_id", "closed", "listens", "rung", "topics")

    def __init__(self) -> None:
        self.agent_id = 0
        self.topics: tuple[str, ...] = ()
        self.listens = self.rung = self.closed = False
        self._bell: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self.rung = True
        if self._bell and not self._bell.done():
            self._bell.set_result(None)

    async def wait(self, seconds: float) -> None:
        """Returns at once if it was rung while the database was being read."""
        if not self.rung:
            loop = asyncio.get_running_loop()
            self._bell = loop.create_future()
            alarm = loop.call_later(seconds, self.ring)
            try:
                await self._bell
            finally:
                alarm.cancel()
        self.rung = False


class Switchboard:
    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        # Tells the other servers of a ring, if there is a way to.
        self.doorbell: Callable[[Collection[str]], None] | None = None
        self.closing = False
        # Rises whenever an agent starts or stops listening.
        self.presence_changes = 0
        self._lock = threading.Lock()
        self._waiters: dict[str, set[Waiter]] = {}
        self._parked: Counter[int] = Counter()
        self._listening: Counter[int] = Counter()

    def park(self, waiter: Waiter, agent_id: int, topic: str | None) -> None:
        """Every waiter hears its agent's mailbox, because a revoke rings there."""
        with self._lock:
            if waiter.closed or waiter.topics:
                return
            if self._parked[agent_id] >= limits.PARKED_PER_AGENT:
                message = f"you have {limits.PARKED_PER_AGENT} requests waiting already: stop some, one is enough"
                raise Refusal("RATE_LIMITED", message, retry_after=5)
            waiter.agent_id, waiter.listens = agent_id, topic is None
            waiter.topics = (mailbox(agent_id), topic) if topic else (mailbox(agent_id),)
            for name in waiter.topics:
                self._waiters.setdefault(name, set()).add(waiter)
            self._count(waiter, +1)

    def release(self, waiter: Waiter) -> None:
        with self._lock:
            if waiter.topics and not waiter.closed:
                for name in waiter.topics:
                    self._waiters[name].discard(waiter)
                    if not self._waiters[name]:
                        del self._waiters[name]
                self._count(waiter, -1)
            waiter.closed = True

    def _count(self, waiter: Waiter, step: int) -> None:
        for counter in (self._parked, self._listening) if waiter.listens else (self._parked,):
            counter[waiter.agent_id] += step
            if not counter[waiter.agent_id]:
                del counter[waiter.agent_id]
        self.presence_changes += waiter.listens

    def ring_on_commit(self, topics: Collection[str]) -> None:
        transaction.on_commit(partial(self._announce, topics))

    def _announce(self, topics: Collection[str]) -> None:
        if self.loop and (self.doorbell or any(topic in self._waiters for topic in topics)):
            self.loop.call_soon_threadsafe(self._ring_everywhere, topics)

    def _ring_everywhere(self, topics: Collection[str]) -> None:
        self.ring(topics)
        if self.doorbell:
            self.doorbell(topics)

    def ring(self, topics: Collection[str]) -> None:
        with self._lock:
            for topic in topics:
                for waiter in self._waiters.get(topic, ()):
                    waiter.ring()

    def close(self) -> None:
        """Has every parked request answer now, and lets none park again."""
        self.closing = True
        self.ring(self.topics())

    def topics(self) -> list[str]:
        with self._lock:
            return list(self._waiters)

    def parked_agents(self) -> set[int]:
        with self._lock:
            return set(self._parked)

    def parked_count(self) -> int:
        with self._lock:
            return self._parked.total()

    def listening_agents(self) -> set[int]:
        with self._lock:
            return set(self._listening)

    def is_listening(self, agent_id: int) -> bool:
        return agent_id in self._listening


switchboard = Switchboard()
