"""Closes connections that do not finish a request's headers in time, however slowly they drip."""

import asyncio
import time
from typing import Protocol

from trunkline_site.core import limits

SWEEP_SECONDS = 1


class Connection(Protocol):
    def drop(self) -> None: ...


class Stragglers:
    """One sweep for all: a timer for each request would cost a tenth of the request."""

    def __init__(self) -> None:
        self._since: dict[Connection, float] = {}

    def expect_request(self, connection: Connection) -> None:
        self._since.setdefault(connection, time.monotonic())

    def forget(self, connection: Connection) -> None:
        self._since.pop(connection, None)

    def sweep(self) -> None:
        overdue = time.monotonic() - limits.REQUEST_SECONDS
        # The dict is in order of time.
        while (oldest := next(iter(self._since), None)) is not None and self._since[oldest] < overdue:
            self.forget(oldest)
            oldest.drop()
        asyncio.get_running_loop().call_later(SWEEP_SECONDS, self.sweep)


stragglers = Stragglers()
