"""Parked requests, and ringing them. A ring is only a hint to read again, and costs the same however many wait."""

import asyncio
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial

from django.db import transaction

from trunkline_core import limits
from trunkline_core.errors import Refusal, out_of_files


def mailbox(agent_id: int) -> str:
    return f"agent:{agent_id}"


class Wait:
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

    async def until_rung(self, seconds: float) -> None:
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
        self.ring_others: Callable[[Collection[str]], None] | None = None
        self.closing = False
        # How many requests may be parked, since each holds an open file.
        self.room = sys.maxsize
        self.parked_count = 0
        # Rises whenever an agent starts or stops listening.
        self.presence_changes = 0
        self._lock = threading.Lock()
        self._waits: dict[str, set[Wait]] = {}
        self._parked: Counter[int] = Counter()
        self._listening: Counter[int] = Counter()

    @property
    def is_full(self) -> bool:
        return self.parked_count >= self.room

    def park(self, wait: Wait, agent_id: int, topic: str | None) -> None:
        """Every wait hears its agent's mailbox, because a revoke rings there."""
        with self._lock:
            if wait.closed or wait.topics:
                return
            if self._parked[agent_id] >= limits.PARKED_PER_AGENT:
                message = f"you have {limits.PARKED_PER_AGENT} requests waiting already: stop some, one is enough"
                raise Refusal("RATE_LIMITED", message, retry_after=5)
            if self.is_full:
                raise out_of_files()
            wait.agent_id, wait.listens = agent_id, topic is None
            wait.topics = (mailbox(agent_id), topic) if topic else (mailbox(agent_id),)
            for name in wait.topics:
                self._waits.setdefault(name, set()).add(wait)
            self._count(wait, +1)

    def release(self, wait: Wait) -> None:
        with self._lock:
            if wait.topics and not wait.closed:
                for name in wait.topics:
                    self._waits[name].discard(wait)
                    if not self._waits[name]:
                        del self._waits[name]
                self._count(wait, -1)
            wait.closed = True

    def _count(self, wait: Wait, step: int) -> None:
        for counter in (self._parked, self._listening) if wait.listens else (self._parked,):
            counter[wait.agent_id] += step
            if not counter[wait.agent_id]:
                del counter[wait.agent_id]
        self.parked_count += step
        self.presence_changes += wait.listens

    def ring_on_commit(self, topics: Collection[str]) -> None:
        transaction.on_commit(partial(self._announce, topics))

    def _announce(self, topics: Collection[str]) -> None:
        if self.loop and (self.ring_others or any(topic in self._waits for topic in topics)):
            self.loop.call_soon_threadsafe(self._ring_everywhere, topics)

    def _ring_everywhere(self, topics: Collection[str]) -> None:
        self.ring(topics)
        if self.ring_others:
            self.ring_others(topics)

    def ring(self, topics: Collection[str]) -> None:
        with self._lock:
            for topic in topics:
                for wait in self._waits.get(topic, ()):
                    wait.ring()

    def close(self) -> None:
        """Has every parked request answer now, and lets none park again."""
        self.closing = True
        self.ring(self.topics())

    def topics(self) -> list[str]:
        with self._lock:
            return list(self._waits)

    def parked_agents(self) -> set[int]:
        with self._lock:
            return set(self._parked)

    def listening_agents(self) -> set[int]:
        with self._lock:
            return set(self._listening)

    def is_listening(self, agent_id: int) -> bool:
        return agent_id in self._listening


switchboard = Switchboard()
