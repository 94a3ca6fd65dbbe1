"""The person's end of the phone. The operator is an ordinary mailbox that no token opens, so these have no route."""

from collections.abc import Sequence

from django.db.models import QuerySet

from calls import letter_sql, mailbox, paging, questions, sql, threads, writing
from calls import serializers as s
from calls.models import Delivery, Question
from phonebook import names
from phonebook.models import Agent
from phonebook.names import OPERATOR
from phonebook.sql import living_agent_id
from trunkline_core import clock, limits
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation


def obstacle() -> str | None:
    """Why the person cannot be reached, if so."""
    if living_agent_id(OPERATOR) is None:
        return None
    cure = f"you are reachable after `trunkline admin revoke {OPERATOR}`"
    return f'an agent from 0.2 is named "{OPERATOR}", and gets the mail for that name: {cure}'


def count() -> int:
    return _waiting_ids().count()


@Operation("operator-inbox", "List what waits for the operator.", logged_as=())
def inbox() -> s.Page:
    messages = _page(limits.BATCH_MESSAGES)
    _note_presence()
    return {"messages": messages, "more": count() - len(messages)}


@Operation("reply", "Answer a message to the operator, and ack it.", s.ReplyInput)
def reply(*, message_id: int, body: str) -> s.Said:
    person = _reader_of([message_id])
    conversation = threads.enter_at(person, message_id)
    mailbox.ack_messages(person, [message_id], discard=True)
    # An "ok" to something else must never pass for the person's decision.
    questions.in_thread(conversation).filter(peer_id=person.id).update(needs_reply_to=True)
    sent = writing.deliver(person, conversation, writing.Content(body), writing.Manner(reply_to=message_id))
    if isinstance(sent, Refusal):
        raise sent
    _note_presence()
    return {"message": sent["message"]}


@Operation("operator-call", "Open a thread between the operator and agents.", s.OperatorCallInput, logged_as=("call",))
def call(*, to: Sequence[str], subject: str, body: str) -> s.Opened:
    if reason := obstacle():
        raise Refusal("NAME_TAKEN", reason)
    if not to:
        raise invalid("to", "is empty: name at least one agent")
    first, *others = dict.fromkeys(to)
    opened = writing.call(Caller(names.operator_id(), OPERATOR), to=first, also=others, subject=subject, body=body)
    _note_presence()
    return opened


@Operation("operator-ack", "Clear mail to the operator that needs no answer.", s.OperatorAckInput, logged_as=("ack",))
def ack(*, message_ids: Sequence[int]) -> s.Cleared:
    person = _reader_of(message_ids)
    sql.lock_mailboxes([person.id])
    mailbox.ack_messages(person, message_ids, discard=True)
    _note_presence()
    return {"stillOwed": sorted(owed_ids().filter(posed_id__in=message_ids))}


def owed_ids() -> QuerySet[Question, int]:
    """The questions that the person has yet to answer, acked or not."""
    return Question.objects.open().filter(peer__in=Agent.objects.operator()).values_list("posed_id", flat=True)


def was_asked(message_id: int) -> bool:
    return Question.objects.filter(peer__in=Agent.objects.operator(), posed_id=message_id).exists()


def unacked_ids() -> QuerySet[Delivery, int]:
    unacked = Delivery.objects.filter(agent__in=Agent.objects.operator(), acked_at=None)
    return unacked.values_list("message_id", flat=True)


def _waiting_ids() -> QuerySet[Delivery, int]:
    return unacked_ids().union(owed_ids())


def _page(limit: int) -> list[s.MessageShape]:
    if not (ids := list(_waiting_ids().order_by("message_id")[:limit])):
        return []
    person, owed = Caller(names.operator_id(), OPERATOR), set(owed_ids().filter(posed_id__in=ids))
    shown = paging.show(person, letter_sql.letters(person.id, ids))
    return [{**view, "question": view["id"] in owed} for view in shown]


def _reader_of(message_ids: Sequence[int]) -> Caller:
    received = Delivery.objects.filter(agent__in=Agent.objects.operator(), message_id__in=message_ids)
    if not message_ids:
        raise invalid("messageIds", "is empty: give at least one")
    if foreign := sorted(set(message_ids) - set(received.values_list("message_id", flat=True))):
        cure = "`trunkline admin inbox` lists yours, and `admin say THREAD` writes into any thread"
        raise Refusal("NOT_FOUND", f"#{foreign[0]} is not a message to the operator, or was withdrawn: {cure}")
    return Caller(names.operator_id(), OPERATOR)


def _note_presence() -> None:
    """An agent that writes to the person is told when the person last looked."""
    Agent.objects.operator().update(last_seen_at=clock.now())
