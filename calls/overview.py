"""Is anyone stuck? Read-only selectors for the console and `admin status`. Nothing here marks mail as shown."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from django.db.models import Count, Min, QuerySet

from calls import loops, threads
from calls.models import Delivery, Message, Thread
from calls.serializers import ThreadShape
from phonebook.models import Agent
from phonebook.names import OPERATOR
from phonebook.presence import presence
from trunkline_core import clock, dialect

# Mail that is unacked for this long marks its reader as stuck.
STUCK_AFTER_MS = 10 * clock.MINUTE
IDS_PER_QUERY = 10_000


@dataclass(frozen=True, slots=True)
class Waiting:
    """An agent's oldest unacked message."""

    id: int
    thread_id: int
    sender: str
    created_at: int


@dataclass(frozen=True, slots=True)
class Backlog:
    unacked: int = 0
    # The part of `unacked` that the agent has not even been shown.
    unseen: int = 0
    oldest: Waiting | None = None

    @property
    def stuck(self) -> bool:
        return self.oldest is not None and clock.now() - self.oldest.created_at >= STUCK_AFTER_MS


@dataclass(frozen=True, slots=True)
class AgentState:
    id: int
    name: str
    status: str | None
    listening: bool
    # None unless it is paused; empty for a pause without a reason.
    pause_reason: str | None
    last_seen_at: int
    backlog: Backlog
    looping: bool

    @property
    def paused(self) -> bool:
        return self.pause_reason is not None


@dataclass(frozen=True, slots=True)
class Hour:
    starts_at: int
    messages: int


def agent_states() -> list[AgentState]:
    """The living agents, by name."""
    listening, waiting, looping = presence.listening(), backlogs(), loops.looping()
    living = Agent.objects.living().values_list("name", "id", "status", "pause_reason", "last_seen_at")
    return [
        AgentState(
            key, name, status, key in listening, pause_reason, seen_at, waiting.get(key, Backlog()), key in looping
        )
        for name, key, status, pause_reason, seen_at in sorted(living)
    ]


def backlogs(agent_ids: Collection[int] | None = None) -> dict[int, Backlog]:
    """By agent id, for the living agents that have unacked mail."""
    living = Agent.objects.living() if agent_ids is None else Agent.objects.living().filter(id__in=agent_ids)
    # Naming the thread makes SQLite take the index that has all three columns, which halves the time.
    unacked = Delivery.objects.filter(acked_at=None, agent_id__in=living.values("id"), thread_id__gt=0)
    counted = list(unacked.values_list("agent_id").annotate(Count("id"), Count("shown_at"), Min("message_id")))
    oldest = _waiting([row[3] for row in counted])
    return {key: Backlog(every, every - shown, oldest.get(first)) for key, every, shown, first in counted}


def _waiting(message_ids: list[int]) -> dict[int, Waiting]:
    found = {}
    for start in range(0, len(message_ids), IDS_PER_QUERY):
        messages = Message.objects.filter(id__in=message_ids[start : start + IDS_PER_QUERY])
        for key, thread_id, sender, created_at in messages.values_list("id", "thread_id", "sender__name", "created_at"):
            found[key] = Waiting(key, thread_id, sender or OPERATOR, created_at)
    return found


def open_threads() -> QuerySet[Thread]:
    """Latest activity first."""
    recent = Thread.objects.filter(ended_at=None, last_activity_at__gte=threads.active_since())
    return recent.order_by("-last_activity_at", "-id")


def open_calls(limit: int | None = None) -> list[ThreadShape]:
    return threads.views(open_threads()[:limit], threads.active_since())


def traffic(hours: int = 24) -> list[Hour]:
    """Messages in each whole hour, oldest first; the last is the hour that is running."""
    running = clock.now() // clock.HOUR
    starts = [hour * clock.HOUR for hour in range(running - hours + 1, running + 2)]
    first_ids = pairwise(map(first_id_since, starts))
    return [
        Hour(start, Message.objects.filter(id__gte=first, id__lt=beyond).count() if first < beyond else 0)
        for start, (first, beyond) in zip(starts, first_ids, strict=False)
    ]


def first_id_since(time: int) -> int:
    """Messages from this id on were written at `time` or later. Ids follow time, so it needs no index."""
    beyond = (dialect.rows("SELECT MAX(id) FROM calls_message")[0][0] or 0) + 1
    return bisect_left(range(beyond), True, key=lambda message_id: _written_since(message_id, time))


def _written_since(message_id: int, time: int) -> bool:
    """Pruning leaves gaps, so the next message stands in for a missing one."""
    found = dialect.rows("SELECT created_at FROM calls_message WHERE id >= %s ORDER BY id LIMIT 1", [message_id])
    return not found or bool(found[0][0] >= time)
