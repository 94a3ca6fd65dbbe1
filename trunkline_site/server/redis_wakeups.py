"""Rings the other servers through Redis. It carries no mail: without it, their watchers ring within a second."""

import asyncio
import logging
import secrets
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from channels.layers import channel_layers

from trunkline_core.wakeups import switchboard

log = logging.getLogger(__name__)

GROUP = "rings"
# A server hears its own rings too. That echo is the only sign of a subscription that works, because a Redis that
# hangs or was replaced closes no connection.
ECHO_SECONDS = 2
PATIENCE_SECONDS = 3
RETRY_SECONDS = 1


class RedisWakeups:
    """Holds two connections to Redis. `switchboard.ring_others` is set only while they work."""

    def __init__(self) -> None:
        self._name = secrets.token_hex(8)
        self._topics: set[str] = set()
        self._pressed = asyncio.Event()
        self._layer: Any = channel_layers["wakeups"]
        self._complained = False

    async def run(self) -> None:
        while True:
            try:
                await self._connect_and_serve()
            except Exception as error:
                self._lose(error)
            with suppress(Exception):
                await asyncio.wait_for(self._layer.flush(), PATIENCE_SECONDS)
            await asyncio.sleep(RETRY_SECONDS)

    async def _connect_and_serve(self) -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            channel = await self._layer.new_channel()
            await self._layer.group_add(GROUP, channel)
        async with asyncio.TaskGroup() as both:
            both.create_task(self._ring_others())
            both.create_task(self._hear_others(channel))

    def _press(self, topics: Collection[str]) -> None:
        """Never waits, so a send does not depend on Redis."""
        self._topics.update(topics)
        self._pressed.set()

    async def _ring_others(self) -> None:
        while True:
            self._pressed.clear()
            ring, self._topics = {"from": self._name, "topics": list(self._topics)}, set()
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._layer.group_send(GROUP, ring)
            with suppress(TimeoutError):
                async with asyncio.timeout(ECHO_SECONDS):
                    await self._pressed.wait()

    async def _hear_others(self, channel: str) -> None:
        while True:
            async with asyncio.timeout(ECHO_SECONDS + PATIENCE_SECONDS):
                ring = await self._layer.receive(channel)
            if ring["from"] != self._name:
                switchboard.ring(ring["topics"])
            elif switchboard.ring_others is None:
                self._gain()

    def _gain(self) -> None:
        switchboard.ring_others = self._press
        if self._complained:
            log.warning("Redis is back")
        self._complained = False

    def _lose(self, error: Exception) -> None:
        switchboard.ring_others = None
        if not self._complained:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            log.warning("Redis is unavailable (%s), so rings between servers take a second", type(cause).__name__)
        self._complained = True
