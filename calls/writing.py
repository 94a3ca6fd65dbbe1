"""Services that write into a thread: call, send, hangup, and the operator's say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, Unpack

from django.db.models import Max, QuerySet

from calls import attachments, dialing, handover, mailbox, mailbox_sql, paging, questions, rate_limit, sql, threads
from calls import serializers as s
from calls.idempotency import once_per_key
from calls.models import Attachment, Delivery
from calls.sql import Conversation, Links
from calls.store import NO_LINKS, readers, store_message
from phonebook import names
from phonebook.agents import require_not_paused
from phonebook.models import Agent
from phonebook.presence import presence
from phonebook.roles import live_colleagues
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation

DECLINED = "[declined]"


class ContentFields(TypedDict, total=False):
    body: str
    attachments: Sequence[int]
    files: Sequence[Mapping[str, str]]
    body_file: int
    choices: Sequence[str]


@dataclass(slots=True)
class Content:
    """What a message is made of."""

    body: str | None = None
    attachments: Sequence[int] = ()
    files: Sequence[Mapping[str, str]] = ()
    body_file: int | None = None
    choices: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.body is not None and self.body_file is not None:
            raise invalid("bodyFile", "stands in place of body: give one of them")
        if self.choices and self.is_empty:
            raise invalid("body", "is required, to say what the choices are about")

    @property
    def has_files(self) -> bool:
        return bool(self.attachments or self.files or self.body_file)

    @property
    def is_empty(self) -> bool:
        return self.body is None and not self.has_files

    def required(self) -> "Content":
        if self.is_empty:
            raise invalid("body", "is required")
        return self


class Manner(NamedTuple):
    """How a message is written: what it acks and replies to, and what it is to a question."""

    reply_to: int | None = None
    ack_through: int | None = None
    if_current: bool = False
    page_chars: int | None = None
    is_question: bool = False
    progress: bool = False
    decline: bool = False


@Operation(
    "call",
    "Open a thread with an agent, or a group with `also`. Without a body nobody is rung.",
    s.CallInput,
    201,
    keyed=True,
)
@once_per_key("call")
def call(
    caller: Caller, *, to: str, subject: str, also: Sequence[str] = (), **parts: Unpack[ContentFields]
) -> s.Opened:
    require_not_paused(caller)
    content = Content(**parts)
    callees = dialing.members_for(caller, [(to, "to"), *((name, "also") for name in also)])
    if len(set(callees)) < len(callees):
        raise invalid("also", "names an agent twice: name each member once")
    conversation = threads.open_thread(caller, callees, subject)
    message = None if content.is_empty else _post(caller, conversation, content)
    peers = _peers(caller, conversation, rung=message is not None)
    warned = rate_limit.count_send(caller, message and message["id"])
    return {"thread": threads.view(conversation.id), "message": message, "peers": peers, **warned}


@Operation(
    "send",
    "Write into a thread. Give one of replyTo (also acks that thread through it), threadId, to.",
    s.SendInput,
    201,
    keyed=True,
)
@once_per_key("send")
def send(
    caller: Caller,
    *,
    to: str | None = None,
    thread_id: int | None = None,
    reply_to: int | None = None,
    path_thread_id: int | None = None,
    ack_through: int | None = None,
    if_current: bool = False,
    page_chars: int | None = None,
    progress: bool = False,
    decline: bool = False,
    **parts: Unpack[ContentFields],
) -> s.Sent | Refusal:
    require_not_paused(caller)
    content = Content(**parts)
    if progress and decline:
        raise invalid("decline", "gives the question up, and progress keeps it: give one of them")
    if (progress or decline) and reply_to is None:
        raise invalid("progress" if progress else "decline", "is about one question: give its id as replyTo")
    content = Content(DECLINED) if decline and content.is_empty else content.required()
    if path_thread_id is None:
        conversation = enter_target(caller, to, thread_id, reply_to, content.body)
    else:
        conversation = _enter_path(caller, path_thread_id, to, reply_to)
    manner = Manner(reply_to, ack_through, if_current, page_chars, progress=progress, decline=decline)
    reply = deliver(caller, conversation, content, manner)
    if not isinstance(reply, dict):
        return reply
    # Last, so that a refused send costs nothing.
    reply = {**reply, **rate_limit.count_send(caller, reply["message"]["id"])}
    if page_chars is not None:
        unseen = _unacked(caller, conversation.id).filter(shown_at=None) if reply["unseen"] else None
        page = s.Page(messages=[], more=0) if unseen is None else paging.show_deliveries(caller, unseen, page_chars)
        return {**reply, "messages": page["messages"], "more": page["more"]}
    return reply


@Operation("send-in-thread", "Write into this thread.", s.SendInThreadInput, 201, keyed=True, logged_as=("send",))
def send_in_thread(caller: Caller, **fields: Any) -> s.Sent | Refusal:
    return send(caller, **fields)


def require_one_target(to: str | None, thread_id: int | None, reply_to: int | None) -> None:
    given = [name for name, value in (("to", to), ("threadId", thread_id), ("replyTo", reply_to)) if value is not None]
    if not given:
        raise invalid("threadId", "give one of replyTo, threadId and to")
    if len(given) > 1:
        raise invalid(given[0], f"give only one target, not {' and '.join(given)}")


def enter_target(
    caller: Caller, to: str | None, thread_id: int | None, reply_to: int | None, body: str | None = None
) -> Conversation:
    """For a role or the person, a thread is opened if there is none yet, and named after `body`."""
    require_one_target(to, thread_id, reply_to)
    if reply_to is not None:
        return threads.enter_at(caller, reply_to)
    if to is not None and (dialing.role_in(to) is not None or names.is_the_person(to)):
        line = dialing.dial(caller, to)
        return dialing.Reservation([line]).enter(line, body)
    if to is not None and (thread_id := threads.thread_id_with(caller, threads.find_peer(caller, to))) is None:
        raise Refusal("NOT_FOUND", f'you have no thread with "{to}" yet: open one with `call` or `ask`')
    return threads.enter(caller, thread_id or 0)


def _enter_path(caller: Caller, in_path: int, to: str | None, reply_to: int | None) -> Conversation:
    """0.2 ignored a target beside the one in the path. It still may be there, if it agrees."""
    conversation = threads.enter(caller, in_path)
    agreements = {
        "to": to is None or any(member.name == to and member.id != caller.id for member in conversation.members),
        "replyTo": reply_to is None or sql.thread_id_of(reply_to) == in_path,
    }
    for field, agrees in agreements.items():
        if not agrees:
            raise invalid(field, f"does not belong to thread #{in_path}, which the path names: give only one target")
    return conversation


def deliver(caller: Caller, conversation: Conversation, content: Content, manner: Manner) -> s.Sent | Refusal:
    """Acks, then stores, so that the message counts as written having acked, and answers what it should."""
    reply_to, ack_through = manner.reply_to, manner.ack_through
    if manner.if_current and (
        refusal := _if_behind(caller, conversation.id, max(reply_to or 0, ack_through or 0), manner.page_chars)
    ):
        return refusal
    skipped = _ack(caller, conversation.id, reply_to, ack_through)
    backlog = mailbox_sql.backlog(caller.id, thread_id=conversation.id)
    bearing = questions.bearing_of(caller, conversation, reply_to, progress=manner.progress, decline=manner.decline)
    links = Links(reply_to, bearing.question_id, bearing.effect and bearing.effect.value, manner.is_question)
    message = _post(caller, conversation, content, backlog, links)
    handover.settle_afterwards(caller, questions.apply(bearing, caller, message["id"]))
    return {
        "message": message,
        "peers": _peers(caller, conversation, rung=True),
        "unseen": sum(part.unseen for part in backlog),
        "skipped": skipped,
    }


def _unacked(caller: Caller, thread_id: int) -> QuerySet[Delivery]:
    return Delivery.objects.filter(agent_id=caller.id, thread_id=thread_id, acked_at=None)


def _if_behind(caller: Caller, thread_id: int, acking_through: int, page_chars: int | None) -> Refusal | None:
    """Returned, not raised, so that the mail which it shows stays shown."""
    left = _unacked(caller, thread_id).exclude(message_id__lte=acking_through, shown_at__isnull=False)
    mail = paging.show_deliveries(caller, left, page_chars)
    if not mail["messages"]:
        return None
    # A refusal acks nothing, so the next try must also cover what this one meant to ack.
    covered = _unacked(caller, thread_id).filter(message_id__lte=acking_through, shown_at__isnull=False)
    last_id = max(mail["messages"][-1]["id"], covered.aggregate(last=Max("message_id"))["last"] or 0)
    count = len(mail["messages"]) + mail["more"]
    message = f"not sent: {count} unacked in thread #{thread_id}. Read that, then send again as a reply to #{last_id}"
    return Refusal("NOT_CURRENT", message, dict(mail))


def _ack(caller: Caller, thread_id: int, reply_to: int | None, ack_through: int | None) -> int:
    """How much mail the two acks passed over, counting none twice."""
    skipped = mailbox.ack_through(caller, ack_through).skipped if ack_through else 0
    if reply_to and reply_to > (ack_through or 0):
        skipped += mailbox.ack_thread_through(caller, thread_id, ack_through or 0, reply_to).skipped
    return skipped


def _post(
    caller: Caller,
    conversation: Conversation,
    content: Content,
    backlog: Sequence[mailbox_sql.UnackedFrom] = (),
    links: Links = NO_LINKS,
) -> s.MessageShape:
    files: Sequence[Attachment] = ()
    if content.has_files:
        files = attachments.gather(caller, content.attachments, content.files, content.body_file)
    body = attachments.notice(files) if content.body is None else content.body
    if content.choices:
        links = links._replace(choices="\n".join(content.choices))
    return store_message(conversation, caller, body, attachments=files, backlog=backlog, links=links)


def _peers(caller: Caller, conversation: Conversation, *, rung: bool) -> list[s.Peer]:
    others = readers(conversation, caller.id)
    listening = presence.listening([peer.id for peer in others]) if rung else set()
    return [
        {
            "name": peer.name,
            "rang": peer.id in listening,
            "lastSeenAt": presence.last_seen(peer.id, peer.last_seen_at),
            **_absence(caller, peer),
        }
        for peer in others
    ]


def _absence(caller: Caller, peer: sql.Member) -> s.Absence:
    return {} if peer.away_since is None else {"away": True, "live": live_colleagues(peer.id, but=caller.id)}


@Operation(
    "hangup",
    "End a thread and its questions; a note reaches the others. A send reopens it.",
    s.HangupInput,
    keyed=True,
    tool=True,
)
@once_per_key("hangup")
def hangup(caller: Caller, *, thread_id: int, note: str | None = None) -> s.HungUp:
    conversation = threads.enter(caller, thread_id)
    note_id = None
    if note and readers(conversation, caller.id):
        require_not_paused(caller)
        rate_limit.count_send(caller)
        backlog = mailbox_sql.backlog(caller.id, thread_id=thread_id)
        note_id = store_message(conversation, caller, note, kind="system", backlog=backlog)["id"]
        caller.for_event["messageId"] = note_id
    questions.end_by_hangup(conversation, caller, note_id)
    threads.end(thread_id, caller.id, note)
    return {"thread": threads.view(thread_id)}


@Operation("say", "Write into a thread as the operator.", s.SayInput)
def say(*, thread_id: int, body: str) -> s.Said:
    conversation = sql.lock_conversation(thread_id)
    if conversation is None:
        raise Refusal("NOT_FOUND", f"there is no thread #{thread_id}: `trunkline admin status` lists the open ones")
    # As a member, where the person is one, so that it does not come back to the person's own mailbox.
    person = Agent.objects.operator().filter(id__in=[member.id for member in conversation.members]).first()
    sender = Caller(person.id, person.name) if person else None
    return {"message": store_message(conversation, sender, body, kind="system")}
