"""An agent's unacked mail: reading it, counting it, and acking it."""

from collections.abc import Sequence
from typing import NamedTuple

from calls import letter_sql, mailbox_sql, paging, pending, sql, threads
from calls import serializers as s
from calls.models import Delivery, Message
from phonebook import agents, leases
from phonebook.models import Agent
from phonebook.names import OPERATOR
from trunkline_core import clock, dialect
from trunkline_core.dialect import places
from trunkline_core.errors import invalid
from trunkline_core.operations import Caller, NotYet, Operation, Outcome, R, Write

PENDING_IN_SNAPSHOT = 30


class AckResult(NamedTuple):
    highest_id: int = 0
    # Mail that the ack passed over, because it was never shown.
    skipped: int = 0


@Operation("listen", "Get unacked mail, waiting up to waitMs for some.", s.InboxInput, waits=True, delivers=True)
def listen(
    caller: Caller, *, page_chars: int | None = None, brief: bool = False, ack: bool = False
) -> Outcome[s.Inbox]:
    """`ack` is for MCP alone: it acks as it replies, the one path that is at most once."""
    if ack:
        sql.lock_mailboxes([caller.id])  # two such listens must not both get the batch
    batch = _batch(caller, page_chars, brief)
    if not batch["messages"]:
        return NotYet(batch)
    if ack:
        ack_messages(caller, [message["id"] for message in batch["messages"]])
        batch["ackedThroughMessageId"] = batch["cursor"]
    return batch


@Operation(
    "snapshot",
    "Agents, open threads, unacked mail, open questions and leases in one call. Start here.",
    s.SnapshotInput,
    writes=False,
    lengthy=True,
    logged_as=("phonebook", "threads", "listen"),
    delivers=True,
)
def snapshot(caller: Caller, *, page_chars: int | None = None, thread_limit: int | None = None) -> Write[s.Snapshot]:
    """Only the mail, which it marks as shown, is read on a writer."""
    entries, open_threads = agents.entries(), threads.list_threads(caller, limit=thread_limit)
    questions, held = pending.pending(caller, limit=PENDING_IN_SNAPSHOT), leases.list_leases()

    def with_mail(caller: Caller) -> s.Snapshot:
        mail = _batch(caller, page_chars)
        threads_listed, more = open_threads["threads"], open_threads.get("more", 0)
        listed: s.Snapshot = {
            "agents": entries,
            "threads": threads_listed,
            "moreThreads": more,
            **mail,
            **questions,
            **held,
        }
        if not more:
            del listed["moreThreads"]
        return listed

    return Write(with_mail)


def note_reading(caller: Caller) -> None:
    """A model that reads its mail is no longer in an `ask` or a `wait`, even if that request is still open."""
    if caller.first_try and not caller.peeking:
        mailbox_sql.note_reading(caller.id)


def after_reading(caller: Caller, reply: R, shown: Sequence[letter_sql.Letter] = ()) -> R | Write[R]:
    """Ends an operation that only reads. It goes to a writer only if there may be something to note or to mark."""

    def noting(caller: Caller) -> R:
        note_reading(caller)
        paging.mark_shown(caller, shown)
        return reply

    must_write = paging.newly_shown(caller, shown) or mailbox_sql.waiting_since(caller.id) is not None
    return Write(noting) if must_write else reply


def _batch(caller: Caller, page_chars: int | None, brief: bool = False) -> s.Inbox:
    note_reading(caller)
    most = paging.most_on_page(page_chars)
    letters = letter_sql.unacked_letters(caller.id, most)
    if dialect.POSTGRES and any(letter.is_question and letter.shown_at is None for letter in letters):
        # Again under the lock, or a question could be shown here and withdrawn as unseen as well.
        sql.lock_mailboxes([caller.id])
        letters = letter_sql.unacked_letters(caller.id, most)
    if not letters:
        return {"messages": [], "cursor": mailbox_sql.cursor(caller.id), "more": 0}
    messages = paging.show(caller, letters, page_chars, brief)
    batch: s.Inbox = {"messages": messages, "cursor": messages[-1]["id"], "more": 0}
    if len(letters) == most or len(messages) < len(letters):
        more, newest_id = mailbox_sql.unacked_after(caller.id, messages[-1]["id"])
        if more:
            batch["more"], batch["newestId"] = more, newest_id
    return batch


@Operation(
    "summary",
    "Count unacked mail above afterId by sender, waiting up to waitMs for some. Shows nothing.",
    s.SummaryInput,
    writes=False,
    waits=True,
)
def summary(caller: Caller, *, after_id: int = 0) -> Outcome[s.Summary]:
    backlog = sorted(mailbox_sql.backlog(caller.id, after_id=after_id), key=lambda part: part.oldest_id)
    senders = Agent.objects.filter(id__in=[part.sender_id for part in backlog if part.sender_id])
    names: dict[int | None, str] = dict(senders.values_list("id", "name"))
    reply: s.Summary = {
        "unacked": sum(part.unacked for part in backlog),
        "unseen": sum(part.unseen for part in backlog),
        "newestId": max((part.newest_id for part in backlog), default=0),
        "senders": [{"name": names.get(part.sender_id, OPERATOR), "count": part.unacked} for part in backlog],
    }
    if not backlog:
        return NotYet(reply)
    # Ids repeat after a restore from backup; with the date, a hook can tell new mail from what it has told of.
    for sent_at in Message.objects.filter(id=reply["newestId"]).values_list("created_at", flat=True):
        reply["newestAt"] = sent_at
    return reply


@Operation(
    "ack",
    "Mark mail that you were shown as handled, so that it stops coming: all through an id, or single messageIds.",
    s.AckInput,
)
def ack(
    caller: Caller,
    *,
    through_message_id: int | None = None,
    message_ids: Sequence[int] | None = None,
    discard: bool = False,
) -> s.Acked:
    if (through_message_id is None) == (message_ids is None):
        raise invalid("throughMessageId", "give either this or messageIds")
    sql.lock_mailboxes([caller.id])
    if through_message_id is not None:
        acked = ack_through(caller, through_message_id, discard=discard)
    else:
        _require_mail(caller, message_ids or ())
        acked = ack_messages(caller, message_ids or (), discard=discard)
    return {"ackedThroughMessageId": mailbox_sql.cursor(caller.id), "skipped": acked.skipped}


def _require_mail(caller: Caller, message_ids: Sequence[int]) -> None:
    received = Delivery.objects.filter(agent_id=caller.id, message_id__in=message_ids)
    for message_id in sorted(set(message_ids) - set(received.values_list("message_id", flat=True))):
        if Message.objects.filter(id=message_id, sender_id=caller.id).exists():
            raise invalid("messageIds", f"#{message_id} is your own message: ack only what you received")
        raise threads.no_such_message(message_id)


def ack_through(caller: Caller, message_id: int, *, discard: bool = False) -> AckResult:
    """This and the next two need the caller's mailbox locked."""
    return _ack(caller, "message_id <= %s", [message_id], discard)


def ack_thread_through(caller: Caller, thread_id: int, after_id: int, through_id: int) -> AckResult:
    return _ack(
        caller, "thread_id = %s AND message_id > %s AND message_id <= %s", [thread_id, after_id, through_id], False
    )


def ack_messages(caller: Caller, message_ids: Sequence[int], *, discard: bool = False) -> AckResult:
    if not message_ids:
        return AckResult()
    return _ack(caller, f"message_id IN ({places(len(message_ids))})", message_ids, discard)


def _ack(caller: Caller, selection: str, parameters: Sequence[int], discard: bool) -> AckResult:
    acked = AckResult(*mailbox_sql.ack(caller.id, selection, parameters, clock.now(), discard=discard))
    if acked.highest_id:
        mailbox_sql.raise_cursor(caller.id, acked.highest_id)
        caller.for_event["ackedThrough"] = acked.highest_id
    return acked
