"""Who waits for a lease, in order of arrival. All that changes a queue runs under the lock on its lease's name."""

from collections import defaultdict

from django.db.models import Q, QuerySet

from phonebook.models import LeaseWaiter
from trunkline_core import clock, dialect

HEARTBEAT_MS = 2 * clock.SECOND
# A poll without a heartbeat for this long has died with its server.
SILENT_MS = 5 * clock.SECOND
# A poll that has ended may be repeated. Other waiters stand back this long for it, and its place is kept for longer.
BETWEEN_POLLS_MS = clock.SECOND
PLACE_KEPT_MS = 10 * clock.SECOND


def _present(now: int, *, between_polls: bool = True) -> QuerySet[LeaseWaiter]:
    there = Q(polling=True, seen_at__gt=now - SILENT_MS)
    if between_polls:
        there |= Q(seen_at__gt=now - BETWEEN_POLLS_MS)
    return LeaseWaiter.objects.filter(there, agent__revoked_at=None).order_by("id")


def names_by_lease(now: int, name: str | None = None) -> defaultdict[str, list[str]]:
    waiters = _present(now) if name is None else _present(now).filter(name=name)
    names: defaultdict[str, list[str]] = defaultdict(list)
    for lease_name, agent_name in waiters.values_list("name", "agent__name"):
        names[lease_name].append(agent_name)
    return names


class Place:
    """That of one agent with one claim, which it may or may not have yet."""

    def __init__(self, name: str, agent_id: int, claim_hash: str | None) -> None:
        self._name, self._owner = name, {"agent_id": agent_id, "claim_hash": claim_hash}
        self._own = LeaseWaiter.objects.filter(name=name, **self._owner)

    def keep(self, now: int) -> None:
        """Joins the queue, or shows that the waiter is still there."""
        own = self._own.filter(seen_at__gt=now - PLACE_KEPT_MS).first()
        if own is None:
            LeaseWaiter.objects.filter(name=self._name, seen_at__lte=now - PLACE_KEPT_MS).delete()
            LeaseWaiter.objects.create(name=self._name, seen_at=now, polling=True, **self._owner)
        elif not own.polling or own.seen_at <= now - HEARTBEAT_MS // 2:
            self._own.update(seen_at=now, polling=True)

    def first_ahead(self, now: int, *, patient: bool) -> str | None:
        """The agent whose turn comes before this one's. Only one that can wait stands back for an ended poll."""
        ahead = _present(now, between_polls=patient).filter(name=self._name)
        if own := self._own.filter(seen_at__gt=now - PLACE_KEPT_MS).first():
            ahead = ahead.filter(id__lt=own.id)
        return ahead.values_list("agent__name", flat=True).first()

    def end_poll(self) -> None:
        self._own.update(seen_at=dialect.database_now(), polling=False)

    def give_up(self) -> bool:
        """Whether it had a place."""
        return self._own.delete()[0] > 0
