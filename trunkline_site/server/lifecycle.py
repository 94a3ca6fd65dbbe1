"""What runs beside the requests, and the orderly end of a server."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db import Error

from phonebook.presence import presence
from trunkline_core import events, workers
from trunkline_core.wakeups import switchboard
from trunkline_site.server import watcher

DRAIN_SECONDS = 6
SIGN_OFF_SECONDS = 2


class Lifecycle:
    def __init__(self) -> None:
        self.requests = 0
        self.last_request_at = time.monotonic()
        self.before_stopping: list[Callable[[], None]] = []
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        if switchboard.loop is (loop := asyncio.get_running_loop()):
            return
        switchboard.loop = loop
        chores = watcher.chores()
        if settings.REDIS_URL:
            from trunkline_site.server.redis_wakeups import RedisWakeups

            chores.append(RedisWakeups().run())
        self._tasks = [asyncio.create_task(chore) for chore in chores]

    async def stop(self) -> None:
        """Parked polls get an empty batch, and requests under way get their replies."""
        for step in self.before_stopping:
            step()
        switchboard.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self.requests:
                    await asyncio.sleep(0.01)
        for task in self._tasks:
            task.cancel()
        with suppress(TimeoutError, Error):
            await asyncio.wait_for(workers.writers().submit(presence.sign_off), SIGN_OFF_SECONDS)
        events.flush()


lifecycle = Lifecycle()
