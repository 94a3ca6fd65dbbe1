"""Looks once a second for what other processes changed, so that correctness never rests on a ring."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from calls import attachments, handover, idempotency, mailbox_sql, search_index
from phonebook import seats
from phonebook.leases import TOPIC_PREFIX
from phonebook.presence import HEARTBEAT_MS, presence
from trunkline_admin.notifications import Notifier
from trunkline_core import dialect, workers
from trunkline_core.errors import as_refusal
from trunkline_core.wakeups import mailbox, switchboard
from trunkline_site.server import open_files
from trunkline_site.server.certificate import certificate

LOOK_SECONDS = 1
SWEEP_SECONDS = 60
# Other servers answer from what this one publishes; on SQLite only the admin commands do.
PUBLISH_SECONDS = 0.1 if dialect.POSTGRES else 1
AGENTS_PER_QUERY = 2_000

# A step does a little of the work that time has made due, and says whether there may be more.
Step = Callable[[], bool]
DUE_STEPS: Sequence[Step] = (
    seats.Sweep(),
    handover.sweep,
    *([] if dialect.POSTGRES else [search_index.keep_up]),
    Notifier().sweep,
)
TIDYING_STEPS: Sequence[Step] = (attachments.sweep, idempotency.sweep)


def chores() -> list[Coroutine[Any, Any, None]]:
    return [
        _every(LOOK_SECONDS, Lookout().look),
        _every(PUBLISH_SECONDS, Publisher().publish),
        _every(LOOK_SECONDS, _save_sightings),
        _every(LOOK_SECONDS, open_files.check),
        *(_every(LOOK_SECONDS, partial(_sweep, [step])) for step in DUE_STEPS),
        _every(SWEEP_SECONDS, partial(_sweep, TIDYING_STEPS)),
        *([_every(LOOK_SECONDS, certificate.follow_rotation)] if certificate.pin else []),
    ]


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception as error:
            as_refusal(error)  # logs it; the next round tries again
            await asyncio.sleep(max(0, LOOK_SECONDS - seconds))
        await asyncio.sleep(seconds)


class Lookout:
    def __init__(self) -> None:
        self._mark: object = None
        self._mailboxes: dict[int, object] = {}

    async def look(self) -> None:
        # On the writer's connection, where SQLite reports only the commits of other processes.
        mark, changed, states = await workers.writers().submit(self._read)
        if changed:
            stirred = [mailbox(agent) for agent, state in states.items() if state != self._mailboxes.get(agent)]
            switchboard.ring(stirred + [topic for topic in switchboard.topics() if topic.startswith(TOPIC_PREFIX)])
        self._mark = mark
        self._mailboxes.update(states)

    def _read(self) -> tuple[object, bool, dict[int, object]]:
        """The mailboxes of all parked agents if anything has changed, else only of those not known yet."""
        mark, parked = _mark(), switchboard.parked_agents()
        wanted = sorted(parked if mark != self._mark else parked - self._mailboxes.keys())
        states: dict[int, object] = {}
        for start in range(0, len(wanted), AGENTS_PER_QUERY):
            states.update(mailbox_sql.mailbox_states(wanted[start : start + AGENTS_PER_QUERY]))
        # On PostgreSQL the states may hold a commit that came after the mark, and the next look would take it as old.
        return mark, mark != self._mark or (bool(states) and _mark() != mark), states


def _mark() -> object:
    return workers.Workers.outages, dialect.change_mark()


class Publisher:
    def __init__(self) -> None:
        self._changes, self._due = -1, 0.0

    async def publish(self) -> None:
        changes = switchboard.presence_changes
        if changes != self._changes or time.monotonic() >= self._due:
            await workers.writers().submit(presence.publish)
            self._changes, self._due = changes, time.monotonic() + HEARTBEAT_MS / 1000


async def _save_sightings() -> None:
    if presence.has_unsaved_sightings():
        await workers.writers().submit(presence.save_sightings)


async def _sweep(steps: Sequence[Step]) -> None:
    """In small steps, with the requests' writes in between."""
    for step in steps:
        while await workers.writers().submit(step):
            pass
