"""Ask: send, then wait for the answer or for anything that the asker should know first."""

from functools import partial
from typing import Any, TypedDict, Unpack

from django.db.models import Max, Q, QuerySet

from calls import mailbox, paging, sql, threads, writing
from calls import serializers as s
from calls.idempotency import once_per_key
from calls.models import Delivery, Message, Participant
from calls.sql import Conversation
from phonebook.agents import require_not_paused
from trunkline_core import dialect, limits
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, NotYet, Operation, Outcome

DEFAULT_SUBJECT_CHARS = 80


class News(TypedDict):
    """Mail that interrupts a wait: all above `afterId`, and these older `ids`."""

    afterId: int
    ids: list[int]


class Put(s.Sent):
    news: News


@Operation(
    "ask",
    "Send, wait for the answer, and ack it. Opens a call if there is a subject or no thread yet."
    " Other new mail from a member ends the wait, as `messages`.",
    s.AskInput,
    201,
    keyed=True,
    waits=True,
    delivers=True,
)
def ask(
    caller: Caller, *, ack: bool = True, page_chars: int | None = None, afresh: bool = False, **question: Any
) -> Outcome[s.Asked]:
    """A repeat with the same key shows again what interrupted the first, whose reply may have been lost.

    `afresh` is for MCP, where a repeat is a model that has read the interruption and wants to wait on.
    """
    sent = put_question(caller, page_chars=page_chars, **question)
    if not isinstance(sent, dict):
        return sent
    news = _what_is_news(caller, sent["message"]) if afresh else sent["news"]
    return _look(caller, sent, news, ack, page_chars)


@once_per_key("put_question")
def put_question(
    caller: Caller,
    *,
    to: str | None = None,
    thread_id: int | None = None,
    reply_to: int | None = None,
    subject: str | None = None,
    ack_through: int | None = None,
    if_current: bool = False,
    page_chars: int | None = None,
    **parts: Unpack[writing.ContentFields],
) -> Put | Refusal:
    require_not_paused(caller)
    content = writing.Content(**parts).required()
    writing.require_one_target(to, thread_id, reply_to)
    if to is not None:
        conversation = _find_or_open(caller, to, subject, content.body)
    elif subject is not None:
        raise invalid("subject", "opens a new call, so it goes with `to`: leave it out to ask in a thread")
    else:
        conversation = writing.enter_target(caller, None, thread_id, reply_to)
    sent = writing.deliver(caller, conversation, content, reply_to, ack_through, if_current, page_chars)
    return {**sent, "news": _what_is_news(caller, sent["message"])} if isinstance(sent, dict) else sent


def _find_or_open(caller: Caller, to: str, subject: str | None, body: str | None) -> Conversation:
    peer_id = threads.find_peer(caller, to)
    dialect.lock("pair", *sorted([caller.id, peer_id]))
    if subject is None and (thread_id := threads.thread_id_with(caller, peer_id)):
        return threads.enter(caller, thread_id)
    return threads.open_thread(caller, [peer_id], subject or _subject_from(body or ""))


def _subject_from(body: str) -> str:
    line = next(iter(body.strip().splitlines()), "question").strip()
    return line if len(line) <= DEFAULT_SUBJECT_CHARS else f"{line[: DEFAULT_SUBJECT_CHARS - 1]}…"


def _from_members(caller: Caller, question: s.MessageShape) -> QuerySet[Delivery]:
    """The unacked mail that can interrupt: a member's in any thread, and the operator's in this one."""
    members = Participant.objects.filter(thread_id=question["threadId"]).values("agent_id")
    unacked = Delivery.objects.filter(agent_id=caller.id, acked_at=None)
    return unacked.filter(Q(sender_id__in=members) | Q(thread_id=question["threadId"]))


def _what_is_news(caller: Caller, question: s.MessageShape) -> News:
    """What the asker has not been shown now. By id, because times tie and servers' clocks differ."""
    mail = _from_members(caller, question)
    newest_id = mail.aggregate(newest=Max("message_id"))["newest"]
    if newest_id is None:
        return {"afterId": 0, "ids": []}
    unseen = mail.filter(shown_at=None).order_by("message_id").values_list("message_id", flat=True)
    return {"afterId": newest_id, "ids": list(unseen[: limits.BATCH_MESSAGES])}


def _look(caller: Caller, sent: Put, news: News, ack: bool, page_chars: int | None) -> Outcome[s.Asked]:
    """News interrupts even if some other request, such as a background listen, has been shown it since."""
    sql.lock_mailboxes([caller.id])
    question = sent["message"]
    answer = next(iter(paging.show(caller, sql.letters(caller.id, _answer_ids(question)[:1]))), None)
    interruptions = _from_members(caller, question).filter(
        Q(shown_at=None) | Q(message_id__gt=news["afterId"]) | Q(message_id__in=news["ids"])
    )
    if answer:
        interruptions = interruptions.exclude(message_id=answer["id"])
        if ack and not caller.peeking:
            mailbox.ack_messages(caller, [answer["id"]])
    mail = paging.show_deliveries(caller, interruptions, page_chars, beside=answer)
    reply: s.Asked = {"message": question, "peers": sent["peers"], "skipped": sent["skipped"], "answer": answer, **mail}
    if answer or mail["messages"]:
        return reply
    return NotYet(reply, then=partial(_look, sent=sent, news=news, ack=ack, page_chars=page_chars))


def _answer_ids(question: s.MessageShape) -> list[int]:
    """Each member's first message after it acked the question, oldest first."""
    acks = Delivery.objects.filter(message_id=question["id"], acked_after__isnull=False)
    written = Message.objects.filter(thread_id=question["threadId"], kind="message").order_by("id")
    firsts = (
        written.filter(sender_id=agent_id, id__gt=acked_after).values_list("id", flat=True).first()
        for agent_id, acked_after in acks.values_list("agent_id", "acked_after")
    )
    return sorted(filter(None, firsts))
