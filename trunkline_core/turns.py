"""Queues for what is scarce, in which no agent can crowd out the others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class Turns:
    """Lets in `places` requests at a time, in order of arrival, and only one for each token."""

    def __init__(self, places: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._own: WeakValueDictionary[str | None, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, token: str | None) -> AsyncIterator[None]:
        async with self._own.setdefault(token, asyncio.Lock()), self._places:
            yield
