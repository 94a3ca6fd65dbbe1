"""An agent's unacked mail: reading it, counting it, and acking it."""

from collections.abc import Sequence
from typing import NamedTuple

from calls import paging, sql, threads
from calls.models import Delivery, Message
from phonebook import agents, leases
from phonebook.models import Agent
from phonebook.names import OPERATOR
from trunkline_core import clock
from trunkline_core.dialect import places
from trunkline_core.errors import invalid
from trunkline_core.operations import Caller, NotYet, Outcome, Reply


class Acked(NamedTuple):
    highest_id: int = 0
    # Mail that the ack passed over, because it was never shown.
    skipped: int = 0


def listen(caller: Caller, *, page_chars: int | None = None, brief: bool = False, ack: bool = False) -> Outcome:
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


def snapshot(caller: Caller, *, page_chars: int | None = None, thread_limit: int | None = None) -> Reply:
    open_threads = threads.list_threads(caller, limit=thread_limit)
    left_out = {"moreThreads": open_threads["more"]} if open_threads.get("more") else {}
    return {
        "agents": agents.entries(),
        "threads": open_threads["threads"],
        **left_out,
        **_batch(caller, page_chars),
        **leases.list_leases(),
    }


def _batch(caller: Caller, page_chars: int | None, brief: bool = False) -> Reply:
    most = paging.most_on_page(page_chars)
    letters = sql.unacked_letters(caller.id, most)
    if not letters:
        return {"messages": [], "cursor": sql.cursor(caller.id), "more": 0}
    messages = paging.show(caller, letters, page_chars, brief)
    batch = {"messages": messages, "cursor": messages[-1]["id"], "more": 0}
    if len(letters) == most or len(messages) < len(letters):
        more, newest_id = sql.unacked_after(caller.id, messages[-1]["id"])
        if more:
            batch.update(more=more, newestId=newest_id)
    return batch


def summary(caller: Caller, *, after_id: int = 0) -> Outcome:
    backlog = sorted(sql.backlog(caller.id, after_id=after_id), key=lambda part: part.oldest_id)
    senders = Agent.objects.filter(id__in=[part.sender_id for part in backlog if part.sender_id])
    names: dict[int | None, str] = dict(senders.values_list("id", "name"))
    reply = {
        "unacked": sum(part.unacked for part in backlog),
        "unseen": sum(part.unseen for part in backlog),
        "newestId": max((part.newest_id for part in backlog), default=0),
        "senders": [{"name": names.get(part.sender_id, OPERATOR), "count": part.unacked} for part in backlog],
    }
    return reply if backlog else NotYet(reply)


def ack(
    caller: Caller,
    *,
    through_message_id: int | None = None,
    message_ids: Sequence[int] | None = None,
    discard: bool = False,
) -> Reply:
    if (through_message_id is None) == (message_ids is None):
        raise invalid("throughMessageId", "give either this or messageIds")
    sql.lock_mailboxes([caller.id])
    if through_message_id is not None:
        acked = ack_through(caller, through_message_id, discard=discard)
    else:
        _require_mail(caller, message_ids or ())
        acked = ack_messages(caller, message_ids or (), discard=discard)
    return {"ackedThroughMessageId": sql.cursor(caller.id), "skipped": acked.skipped}


def _require_mail(caller: Caller, message_ids: Sequence[int]) -> None:
    received = Delivery.objects.filter(agent_id=caller.id, message_id__in=message_ids)
    for message_id in sorted(set(message_ids) - set(received.values_list("message_id", flat=True))):
        if Message.objects.filter(id=message_id, sender_id=caller.id).exists():
            raise invalid("messageIds", f"#{message_id} is your own message: ack only what you received")
        raise threads.no_such_message(message_id)


def ack_through(caller: Caller, message_id: int, *, discard: bool = False) -> Acked:
    """This and the next two need the caller's mailbox locked."""
    return _ack(caller, "message_id <= %s", [message_id], discard)


def ack_thread_through(caller: Caller, thread_id: int, after_id: int, through_id: int) -> Acked:
    return _ack(
        caller, "thread_id = %s AND message_id > %s AND message_id <= %s", [thread_id, after_id, through_id], False
    )


def ack_messages(caller: Caller, message_ids: Sequence[int], *, discard: bool = False) -> Acked:
    if not message_ids:
        return Acked()
    return _ack(caller, f"message_id IN ({places(len(message_ids))})", message_ids, discard)


def _ack(caller: Caller, selection: str, parameters: Sequence[int], discard: bool) -> Acked:
    acked = Acked(*sql.ack(caller.id, selection, parameters, clock.now(), discard=discard))
    if acked.highest_id:
        sql.raise_cursor(caller.id, acked.highest_id)
        caller.for_event["ackedThrough"] = acked.highest_id
    return acked
