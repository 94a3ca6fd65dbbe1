"""What a message does to a question, and the one way in which a question ends.

Whoever changes a question holds the lock on its asker's mailbox. What needs a second thread is left to `handover`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet

from calls import question_sql
from calls.models import Effect, Message, Question, Trouble
from calls.question_sql import Owed
from calls.serializers import Ending, MessageShape
from calls.sql import Conversation, Links
from calls.store import readers, store_message
from trunkline_core import clock, dialect
from trunkline_core.errors import invalid
from trunkline_core.operations import Caller
from trunkline_core.stored_text import pack
from trunkline_core.wakeups import mailbox, switchboard

DEFAULT_PICKUP_SECONDS = 300
# The outcome of a role's question for a holder that it has moved on from.
PASSED = "passed"
IDS_NAMED = 10


class Terms(NamedTuple):
    """How long the asker gives a question, and a role's holder to ack it."""

    deadline_seconds: int | None = None
    pickup_seconds: int | None = None


class Bearing(NamedTuple):
    """What a message that is about to be stored will do, and to which open question."""

    effect: Effect | None = None
    question_id: int | None = None
    row: Owed | None = None


def pose(
    conversation: Conversation,
    asker: Caller,
    message: MessageShape,
    terms: Terms,
    role: str | None,
    subject: str | None,
) -> None:
    """Makes a stored message a question, which each of its readers owes an answer."""
    now = dialect.database_now() if role or terms.deadline_seconds else 0
    deadline_at = now + terms.deadline_seconds * clock.SECOND if terms.deadline_seconds else None
    pickup_ms = (terms.pickup_seconds or DEFAULT_PICKUP_SECONDS) * clock.SECOND if role else None
    question_sql.insert(
        [reader.id for reader in readers(conversation, asker.id)],
        message_id=message["id"],
        posed_id=message["id"],
        thread_id=conversation.id,
        asker_id=asker.id,
        asked_at=message["createdAt"],
        deadline_at=deadline_at,
        role=role,
        subject=pack(subject) if role and subject else None,
        pickup_ms=pickup_ms,
        due_at=earliest(deadline_at, pickup_ms and now + pickup_ms),
    )


def earliest(*times: int | None) -> int | None:
    return min(filter(None, times), default=None)


def bearing_of(
    caller: Caller, conversation: Conversation, reply_to: int | None, *, progress: bool = False, decline: bool = False
) -> Bearing:
    """A reply to a question is about that one. Any other message answers the oldest that its writer acked and owes."""
    posed = question_sql.posed_as(reply_to) if reply_to else []
    own = next((row for row in posed if row.peer_id == caller.id), None)
    if progress:
        return Bearing(Effect.PROGRESS, own and own.message_id, _if_open(own))
    if decline:
        if own is None:
            raise invalid("decline", f"#{reply_to} is not a question to you: `pending` lists those that you owe")
        open_row = _if_open(own)
        return Bearing(Effect.DECLINE if open_row and not own.role else Effect.PASS, own.message_id, open_row)
    if own and own.outcome == PASSED and own.trouble != Trouble.DECLINED:
        # The first answer closes it, even from a holder that was passed over.
        asker_reads = any(member.id == own.asker_id for member in conversation.members)
        own = question_sql.open_row(own.message_id) if asker_reads else None
    elif not posed and any(member.owes for member in conversation.members if member.id == caller.id):
        # What release 0.3.0 stored may be a question, though it has no row.
        may_be_one = reply_to and Message.objects.filter(id=reply_to, is_question=None).exists()
        own = None if may_be_one else question_sql.oldest_owed(caller.id, conversation.id)
    return Bearing(Effect.ANSWER, row.message_id, row) if (row := _if_open(own)) else Bearing()


def _if_open(row: Owed | None) -> Owed | None:
    """The watcher may be up to a second behind a deadline."""
    if row is None or row.outcome is not None:
        return None
    return None if row.deadline_at and row.deadline_at <= dialect.database_now() else row


def apply(bearing: Bearing, writer: Caller, message_id: int) -> list[int]:
    """Has the stored message take effect. Gives the rows that this has made due."""
    if (row := bearing.row) is None:
        return []
    it = Question.objects.filter(id=row.id)
    if bearing.effect == Effect.PROGRESS:
        it.update(progress_id=message_id, needs_reply_to=True)
    elif bearing.effect == Effect.DECLINE:
        end(it, "declined", message_id)
    elif bearing.effect == Effect.PASS:
        it.update(trouble=Trouble.DECLINED, due_at=0, needs_reply_to=True)
        return [row.id]
    elif row.peer_id != writer.id:
        end(it, "answered", message_id, due_at=0)
        return [row.id]
    else:
        question_sql.end_as_answered(row, message_id)
    return []


def end(rows: QuerySet[Question], outcome: Ending | str, ending_id: int | None = None, **columns: Any) -> None:
    """Only an open row changes, so each ends once. One that is left due has its peer told."""
    rows.filter(outcome=None).update(outcome=outcome, ending_id=ending_id, **{"due_at": None, **columns})


def in_thread(conversation: Conversation) -> QuerySet[Question]:
    """Those that are open. The peers are named for the index."""
    peer_ids = [member.id for member in conversation.members]
    return Question.objects.open().filter(peer_id__in=peer_ids, thread_id=conversation.id)


def end_by_hangup(conversation: Conversation, caller: Caller, note_id: int | None) -> None:
    """Without a note, each other asker is told, so that its wait ends."""
    rows = in_thread(conversation)
    asked: defaultdict[int, set[int]] = defaultdict(set)
    for asker_id, message_id in rows.values_list("asker_id", "message_id"):
        asked[asker_id].add(message_id)
    for asker_id, ids in asked.items():
        ending_id = note_id
        if note_id is None and asker_id != caller.id:
            ending_id = notify(conversation, asker_id, sorted(ids), f"closed, unanswered: {caller.name} hung up")
        end(rows.filter(asker_id=asker_id), "hungup", ending_id)
    if caller.id in asked:
        switchboard.ring_on_commit([mailbox(caller.id)])


def notify(conversation: Conversation | None, agent_id: int, about: Sequence[int], news: str) -> int | None:
    """A system message for one member alone, if it is still there. `news` holds names and ids, and nobody's text."""
    if conversation is None or all(reader.id != agent_id for reader in readers(conversation, None)):
        return None
    links = Links(effect=Effect.NOTICE.value, question_id=about[0])
    return store_message(conversation, None, f"{_named(about)} {news}", kind="system", links=links, only=agent_id)["id"]


def _named(ids: Iterable[int]) -> str:
    numbers = [f"#{message_id}" for message_id in ids]
    rest = f" and {len(numbers) - IDS_NAMED} more" if numbers[IDS_NAMED:] else ""
    return f"question{'s' if numbers[1:] else ''} {', '.join(numbers[:IDS_NAMED])}{rest}"
