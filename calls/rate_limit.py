"""Caps each agent's sends over the last minute. Each server counts for itself."""

import math
import threading
import time
from collections import defaultdict, deque

from django.conf import settings

from trunkline_core.errors import Refusal

WINDOW_SECONDS = 60

_lock = threading.Lock()
_recent: defaultdict[int, deque[float]] = defaultdict(deque)


def spend(agent_id: int) -> None:
    if not (limit := settings.RATE_LIMIT):
        return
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
