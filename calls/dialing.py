"""From a name or an `@role` to an agent, and from there to a thread, for one message or for many at once."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from django.db.models import Count

from calls import sql, threads
from calls.models import Question
from calls.sql import Conversation
from phonebook import names, roles
from phonebook.roles import Holder
from phonebook.sql import living_agent_id
from trunkline_core import dialect
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller

DEFAULT_SUBJECT_CHARS = 80


class Line(NamedTuple):
    """Whom one message goes to. With a subject, it opens a thread of its own."""

    caller: Caller
    peer_id: int
    role: str | None = None
    subject: str | None = None
    # Its place in a batch, from 1, and the name as it was given.
    label: tuple[int, str] | None = None


def role_in(name: str) -> str | None:
    """0.2 let an operator add an agent whose name starts with @, and that name comes first."""
    return names.as_role(name) if name.startswith("@") and living_agent_id(name) is None else None


def dial(
    caller: Caller, name: str, field: str = "to", planned: Counter[int] | None = None, taken: Collection[int] = ()
) -> Line:
    """For a role, a holder that is `taken` is the last resort."""
    if (role := role_in(name)) is None:
        return Line(caller, threads.find_peer(caller, name, field))
    holder = pick_holder(role, [caller.id, *taken], planned or Counter())
    if holder is None and taken:
        return dial(caller, name, field, planned)
    if holder is None:
        raise roles.nobody_holds(role, caller.id)
    return Line(caller, holder.id, role)


def pick_holder(role: str, excluded: Collection[int], planned: Counter[int]) -> Holder | None:
    """The one likeliest to answer soon. `planned` counts the questions that each is about to get."""
    holders = [holder for holder in roles.holders(role) if holder.id not in excluded]
    owed = Question.objects.open().filter(peer_id__in=[holder.id for holder in holders])
    load = planned + Counter(dict(owed.values_list("peer_id").annotate(Count("id"))))
    return min(holders, key=lambda it: (it.away, it.paused, not it.listening, load[it.id]), default=None)


def members_for(caller: Caller, named: Sequence[tuple[str, str]]) -> list[int]:
    """The agents for these names, each with its field. A role brings a holder who is not among the others."""
    ids = {place: dial(caller, *it).peer_id for place, it in enumerate(named) if role_in(it[0]) is None}
    for place, (name, field) in enumerate(named):
        if place not in ids:
            ids[place] = dial(caller, name, field, taken=ids.values()).peer_id
    return [ids[place] for place in sorted(ids)]


@contextmanager
def blaming(label: tuple[int, str] | None) -> Iterator[None]:
    """Has a refusal say which question of a batch it is about."""
    try:
        yield
    except Refusal as refusal:
        if label is None:
            raise
        message = f"question {label[0]} (to {names.quoted(label[1])}): {refusal.message}"
        details = {**(refusal.details or {}), "question": label[0]}
        raise Refusal(refusal.code, message, details, retry_after=refusal.retry_after) from None


class Reservation:
    """Finds the threads of these lines, and takes every lock that writing to them needs, in the one safe order."""

    def __init__(
        self, lines: Sequence[Line], also_threads: Collection[int] = (), also_agents: Collection[int] = ()
    ) -> None:
        for pair in sorted({tuple(sorted([line.caller.id, line.peer_id])) for line in lines}):
            dialect.lock("pair", *pair)
        self._found: dict[tuple[int, int], int] = {}
        for line in lines:
            with blaming(line.label):
                # Who dials a role cannot know which threads it has with the holder.
                if line.subject is None and (
                    thread_id := threads.thread_id_with(line.caller, line.peer_id, any_will_do=line.role is not None)
                ):
                    self._found[line.caller.id, line.peer_id] = thread_id
        if len(lines) > 1 or also_threads:
            agent_ids = {agent_id for line in lines for agent_id in (line.caller.id, line.peer_id)}
            sql.lock_all({*self._found.values(), *also_threads}, {*agent_ids, *also_agents})

    def enter(self, line: Line, body: str | None) -> Conversation:
        """A thread that has to be opened without a subject is named after the body."""
        if line.subject is not None:
            return threads.open_thread(line.caller, [line.peer_id], line.subject)
        pair = (line.caller.id, line.peer_id)
        found = sql.lock_conversation(self._found[pair]) if pair in self._found else None
        # It may have become a group since it was found.
        if found and not found.is_group:
            return found
        conversation = threads.open_thread(line.caller, [line.peer_id], _subject_from(body or ""))
        self._found[pair] = conversation.id
        return conversation


def _subject_from(body: str) -> str:
    line = next(iter(body.strip().splitlines()), "question").strip()
    return line if len(line) <= DEFAULT_SUBJECT_CHARS else f"{line[: DEFAULT_SUBJECT_CHARS - 1]}…"
