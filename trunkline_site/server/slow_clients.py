"""Closes connections that do not finish a request's headers in time, or never take their reply."""

import asyncio
import time
from typing import Protocol

from django.conf import settings

from trunkline_core import limits

SWEEP_SECONDS = 1


class Connection(Protocol):
    def drop(self) -> None:
        """Closes once all that was written has been taken."""

    def abort(self) -> None: ...


class SlowClients:
    """One sweep for all: a timer for each request would cost a tenth of the request."""

    def __init__(self) -> None:
        self._since: dict[Connection, float] = {}
        self._aborts: dict[Connection, asyncio.TimerHandle] = {}

    def expect_request(self, connection: Connection) -> None:
        self._since.setdefault(connection, time.monotonic())

    def forget(self, connection: Connection) -> None:
        self._since.pop(connection, None)
        if abort := self._aborts.pop(connection, None):
            abort.cancel()

    def sweep(self) -> None:
        loop = asyncio.get_running_loop()
        longest_download = settings.MAX_FILE_BYTES / limits.BYTES_PER_EXTRA_SECOND
        overdue = time.monotonic() - limits.REQUEST_SECONDS
        # The dict is in order of time.
        while (oldest := next(iter(self._since), None)) is not None and self._since[oldest] < overdue:
            self.forget(oldest)
            self._aborts[oldest] = loop.call_later(longest_download, oldest.abort)
            oldest.drop()
        loop.call_later(SWEEP_SECONDS, self.sweep)


slow_clients = SlowClients()
