"""Bounds the time that a hook spends on anything that can hang."""

import time
from collections.abc import Callable
from typing import TypeVar

from trunkline.errors import UNREACHABLE, TrunklineError
from trunkline.harness.quick_check import within

T = TypeVar("T")


class Patience:
    """Several pieces of work share these seconds."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds

    def attempt(self, work: Callable[[], T]) -> T | TrunklineError:
        """The result of `work`, or its error."""

        def outcome() -> T | TrunklineError:
            try:
                return work()
            except TrunklineError as error:
                return error

        began = time.monotonic()
        outcomes = within(self._left, outcome) if self._left > 0 else []
        self._left -= time.monotonic() - began
        return outcomes[0] if outcomes else TrunklineError("no answer in time", UNREACHABLE)
