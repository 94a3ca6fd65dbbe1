"""Opening, finding, ending and listing threads."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from calls import serializers as s
from calls import sql, thread_sql
from calls.models import Participant, Thread
from calls.sql import Conversation
from phonebook import names
from trunkline_core import clock
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation

AMBIGUOUS_LISTED = 20


class Roster(dict[int, str]):
    """The names of all who ever were in a thread, by agent id and in their order."""

    def __init__(self) -> None:
        self.present: list[str] = []


def hour_of(time: int) -> int:
    return time // clock.HOUR


def active_since() -> int:
    """A thread that has been idle since before this reads as ended."""
    return max(0, clock.now() - int(settings.THREAD_TTL_HOURS) * clock.HOUR)


def no_such_thread(thread_id: int) -> Refusal:
    return Refusal("NOT_FOUND", f"you have no thread #{thread_id}: `threads` lists yours, and can add the ended ones")


def no_such_message(message_id: int) -> Refusal:
    cure = "use the id of a message, not of its thread; the operator may have pruned an old one"
    return Refusal("NOT_FOUND", f"you have no message #{message_id}: {cure}")


def readable_below(caller: Caller, thread_id: int) -> int:
    """One who has left reads nothing newer. Refuses a thread that the caller never was in."""
    if (below := thread_sql.readable_below(caller.id, thread_id)) is None:
        raise no_such_thread(thread_id)
    return below


def can_read(caller: Caller, message_id: int) -> bool:
    own = Participant.objects.filter(agent_id=caller.id, thread_id=sql.thread_id_of(message_id) or 0)
    return own.exclude(left_after__lt=message_id).exists()


def enter(caller: Caller, thread_id: int) -> Conversation:
    """Locks one of the caller's threads, and its members' mailboxes, for writing."""
    conversation = sql.lock_conversation(thread_id)
    if conversation is None or all(member.id != caller.id for member in conversation.members):
        raise _shut_out(caller, thread_id) or no_such_thread(thread_id)
    return conversation


def enter_at(caller: Caller, message_id: int) -> Conversation:
    thread_id = sql.thread_id_of(message_id) or 0
    try:
        return enter(caller, thread_id)
    except Refusal:
        raise _shut_out(caller, thread_id) or no_such_message(message_id) from None


def _shut_out(caller: Caller, thread_id: int) -> Refusal | None:
    if Participant.objects.filter(thread_id=thread_id, agent_id=caller.id).exists():
        return Refusal("NOT_FOUND", f"you have left thread #{thread_id}: a member can add you again")
    return None


def find_peer(caller: Caller, name: str, field: str = "to") -> int:
    if name == caller.name:
        raise invalid(field, "is your own name: name another agent")
    return names.operator_id() if names.is_the_person(name) else names.find(name, field)


def thread_id_with(caller: Caller, peer_id: int, *, any_will_do: bool = False) -> int | None:
    """The one open thread of these two, else their latest ended one. Never a group."""
    since = active_since()
    open_ids = sql.open_thread_ids(caller.id, peer_id, since, hour_of(since))
    if len(open_ids) > 1 and not any_will_do:
        raise _ambiguous(open_ids)
    if open_ids:
        return open_ids[-1]
    shared = Participant.objects.filter(agent_id=caller.id, peer_id=peer_id)
    return shared.order_by("-thread__last_activity_at", "-thread_id").values_list("thread_id", flat=True).first()


def _ambiguous(thread_ids: list[int]) -> Refusal:
    newest = Thread.objects.filter(id__in=thread_ids[-AMBIGUOUS_LISTED:]).order_by("id")
    listed = ", ".join(f"#{thread.id} {names.quoted(thread.subject)}" for thread in newest)
    message = f"{len(thread_ids)} threads with that agent are open: name one by its thread id, or reply to a message"
    return Refusal("AMBIGUOUS_THREAD", f"{message}: {listed}", {"threadIds": thread_ids})


def open_thread(caller: Caller, callee_ids: Sequence[int], subject: str) -> Conversation:
    now, member_ids = clock.now(), [caller.id, *callee_ids]
    is_group = len(member_ids) > 2
    thread = Thread.objects.create(subject=subject, is_group=is_group, opened_at=now, last_activity_at=now)
    Participant.objects.bulk_create(
        Participant(
            thread=thread,
            agent_id=agent_id,
            position=position,
            peer_id=None if is_group else member_ids[1 - position],
            open_hour=hour_of(now),
        )
        for position, agent_id in enumerate(member_ids)
    )
    return enter(caller, thread.id)


def note_activity(conversation: Conversation, now: int) -> None:
    """A message keeps its thread open, or opens it again."""
    if conversation.ended_at is not None or hour_of(now) != hour_of(conversation.last_activity_at):
        _set_state(conversation.id, hour_of(now), last_activity_at=now, ended_at=None, ended_by=None, end_note=None)


def end(thread_id: int, agent_id: int, note: str | None) -> None:
    now = clock.now()
    _set_state(thread_id, None, last_activity_at=now, ended_at=now, ended_by_id=agent_id, end_note=note)


def _set_state(thread_id: int, open_hour: int | None, **columns: Any) -> None:
    Thread.objects.filter(id=thread_id).update(**columns)
    Participant.objects.filter(thread_id=thread_id, left_after=None).update(open_hour=open_hour)


@Operation("threads", "List your threads, latest activity first.", s.ThreadsInput, writes=False, lengthy=True)
def list_threads(caller: Caller, *, status: str = "open", limit: int | None = None) -> s.Threads:
    since = active_since()
    found, more = thread_sql.of_agent(caller.id, status, since, hour_of(since), limit)
    return {"threads": _shapes(found, since)} if limit is None else {"threads": _shapes(found, since), "more": more}


def view(thread_id: int) -> s.ThreadShape:
    return views(Thread.objects.filter(id=thread_id), active_since())[0]


def views(threads: QuerySet[Thread], since: int) -> list[s.ThreadShape]:
    return _shapes(list(threads.values_list(*thread_sql.COLUMNS)), since)


def _shapes(found: Sequence[Any], since: int) -> list[s.ThreadShape]:
    members = members_of([row[0] for row in found])
    result: list[s.ThreadShape] = []
    for thread_id, subject, opened_at, last_activity_at, ended_at, ended_by_id, end_note in found:
        everyone = list(members[thread_id].values())
        result.append(
            {
                "id": thread_id,
                "subject": subject,
                "participants": everyone[:2],
                "members": members[thread_id].present,
                "openedBy": everyone[0],
                "status": "open" if ended_at is None and last_activity_at >= since else "ended",
                "endedBy": members[thread_id].get(ended_by_id or 0),
                "endNote": end_note,
                "openedAt": opened_at,
                "lastActivityAt": last_activity_at,
            }
        )
    return result


def members_of(thread_ids: Collection[int]) -> dict[int, Roster]:
    members: defaultdict[int, Roster] = defaultdict(Roster)
    ids, step = list(thread_ids), 1_000  # a database takes only so many parameters
    for start in range(0, len(ids), step):
        for thread_id, agent_id, name, left in thread_sql.members(ids[start : start + step]):
            members[thread_id][agent_id] = name
            if left is None:
                members[thread_id].present.append(name)
    return members
