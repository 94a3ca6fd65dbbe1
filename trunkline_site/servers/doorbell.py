"""Rings the other servers through Redis. It carries no mail: without it, their watchers ring within a second."""

import asyncio
import logging
import secrets
from collections.abc import Collection, Coroutine
from typing import Any

from channels.layers import channel_layers

from trunkline_site.core.wakeups import switchboard

log = logging.getLogger(__name__)

GROUP = "rings"
PATIENCE_SECONDS = 2
RETRY_SECONDS = 1


class Doorbell:
    def __init__(self) -> None:
        self._name = secrets.token_hex(8)
        self._topics: set[str] = set()
        self._pressed = asyncio.Event()
        self._layer: Any = channel_layers["doorbell"]
        self._works = True
        switchboard.doorbell = self._press

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        return [self._ring_others(), self._hear_others()]

    def _press(self, topics: Collection[str]) -> None:
        """Never waits, so a send does not depend on Redis."""
        self._topics.update(topics)
        self._pressed.set()

    async def _ring_others(self) -> None:
        while await self._pressed.wait():
            self._pressed.clear()
            ring, self._topics = {"from": self._name, "topics": list(self._topics)}, set()
            try:
                await asyncio.wait_for(self._layer.group_send(GROUP, ring), PATIENCE_SECONDS)
            except Exception as error:
                await self._rest(error)
            else:
                self._works = True

    async def _hear_others(self) -> None:
        """Once subscribed, the layer reconnects by itself."""
        while True:
            try:
                channel = await self._layer.new_channel()
                await self._layer.group_add(GROUP, channel)
                while True:
                    ring = await self._layer.receive(channel)
                    if ring["from"] != self._name:
                        switchboard.ring(ring["topics"])
            except Exception as error:
                await self._rest(error)

    async def _rest(self, error: Exception) -> None:
        if self._works:
            log.warning("Redis is unavailable (%s), so rings between servers take a second", type(error).__name__)
        self._works = False
        await asyncio.sleep(RETRY_SECONDS)
