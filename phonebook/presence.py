"""Who listens, and when each agent was last seen.

A server knows both from memory, and publishes them to the database for other servers and the admin commands.
"""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet

from phonebook import sql
from phonebook.models import Listening, Server
from trunkline_core import clock, dialect
from trunkline_core.wakeups import switchboard

HEARTBEAT_MS = 4 * clock.SECOND
SERVER_EXPIRY_MS = 12 * clock.SECOND
ROWS_PER_STATEMENT = 500


class Presence:
    def __init__(self) -> None:
        self.server_id: int | None = None
        # Where agents reach this server. `serve` sets it once it has its port.
        self.url: str | None = None
        self.pinned = False
        self._seen: dict[int, int] = {}
        self._seen_saved: dict[int, int] = {}
        self._published: set[int] | None = None
        # How far the database's clock was ahead at the last heartbeat, which saves each send from asking it.
        self._clock_lead: int | None = None

    def saw(self, agent_id: int) -> None:
        self._seen[agent_id] = clock.now()

    def last_seen(self, agent_id: int, stored: int) -> int:
        return max(stored, self._seen.get(agent_id, 0))

    def listening(self, among: Collection[int] | None = None) -> set[int]:
        here = switchboard.listening_agents() if among is None else set(filter(switchboard.is_listening, among))
        alone = switchboard.loop is not None and not dialect.POSTGRES
        if alone or (among is not None and len(here) == len(among)):
            return here
        now = dialect.database_now() if self._clock_lead is None else clock.now() + self._clock_lead
        alive_since = now - SERVER_EXPIRY_MS
        return here | sql.listening_elsewhere(self.server_id or 0, alive_since, among)

    def has_unsaved_sightings(self) -> bool:
        return self._seen != self._seen_saved

    def save_sightings(self) -> None:
        seen = self._seen.copy()
        sql.save_last_seen(dict(seen.items() - self._seen_saved.items()))
        transaction.on_commit(lambda: setattr(self, "_seen_saved", seen))

    def publish(self) -> None:
        """The heartbeat, and the changes among this server's listeners."""
        now, server_id, published = dialect.database_now(), self.server_id, self._published
        self._clock_lead = now - clock.now()
        # Unknown until the commit is confirmed: one that seems to fail may have gone through.
        self._published = None
        if server_id is None or not Server.objects.filter(id=server_id).update(seen_at=now):
            # On SQLite any other server is an earlier life of this one.
            dead = Server.objects.filter(seen_at__lt=now - clock.HOUR) if dialect.POSTGRES else Server.objects.all()
            dead.delete()
            server_id, published = Server.objects.create(seen_at=now, url=self.url, pinned=self.pinned).id, set()
        if published is None:
            published = set(Listening.objects.filter(server_id=server_id).values_list("agent_id", flat=True))
        listening = switchboard.listening_agents()
        stopped = sorted(published - listening)
        for start in range(0, len(stopped), ROWS_PER_STATEMENT):
            agents = stopped[start : start + ROWS_PER_STATEMENT]
            Listening.objects.filter(server_id=server_id, agent_id__in=agents).delete()
        started = [Listening(server_id=server_id, agent_id=agent_id) for agent_id in sorted(listening - published)]
        Listening.objects.bulk_create(started, ROWS_PER_STATEMENT, ignore_conflicts=True)
        transaction.on_commit(lambda: self._remember(server_id, listening))

    def _remember(self, server_id: int, listening: set[int]) -> None:
        self.server_id, self._published = server_id, listening

    def sign_off(self) -> None:
        self.save_sightings()
        Server.objects.filter(id=self.server_id or 0).delete()


presence = Presence()


def running_servers() -> QuerySet[Server]:
    """The servers on this database whose heartbeat is recent."""
    return Server.objects.filter(seen_at__gt=dialect.database_now() - SERVER_EXPIRY_MS)
