"""Caps each agent's sends over the last minute, and tells `loops` of each. Each server counts for itself."""

import math
import threading
import time
from collections import defaultdict, deque

from django.conf import settings

from calls import loops
from calls.serializers import Warned
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller

WINDOW_SECONDS = 60

_lock = threading.Lock()
_recent: defaultdict[int, deque[float]] = defaultdict(deque)


def count_send(caller: Caller, message_id: int | None = None) -> Warned:
    """Refuses one too many. If the message looks like part of a loop, this gives the warning for its reply."""
    if not settings.RATE_LIMIT:
        return {}
    _spend(caller.id, settings.RATE_LIMIT)
    return loops.note_send(caller, message_id) if message_id else {}


def _spend(agent_id: int, limit: int) -> None:
    now = time.monotonic()
    with _lock:
        times = _recent[agent_id]
        while times and times[0] <= now - WINDOW_SECONDS:
            times.popleft()
        if len(times) >= limit:
            seconds = math.ceil(times[0] + WINDOW_SECONDS - now)
            message = f"more than {limit} sends in a minute: wait {seconds} s, or put more in one message"
            raise Refusal("RATE_LIMITED", message, retry_after=seconds)
        times.append(now)
