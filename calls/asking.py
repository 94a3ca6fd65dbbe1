"""Ask: send one question or many, and then wait."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

from calls import dialing, paging, rate_limit, upgrading, waiting, writing
from calls import serializers as s
from calls.dialing import Line, Reservation
from calls.idempotency import once_per_key
from calls.question_sql import News, what_is_news
from calls.questions import Terms, pose
from calls.sql import Conversation
from calls.waiting import Watch
from phonebook.agents import require_not_paused
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation, Outcome


class Put(s.Sent):
    news: News


class PutMany(s.Warned):
    questions: list[s.MessageShape]
    peers: list[s.Peer]
    news: News


@Operation(
    "ask",
    "Send a question to a name or @role, or many `questions`; wait for the answers, and ack them."
    " Other mail from those asked ends the wait, as `messages`.",
    s.AskInput,
    201,
    keyed=True,
    waits=True,
    delivers=True,
)
def ask(
    caller: Caller,
    *,
    any_answer: bool = False,
    ack: bool = True,
    page_chars: int | None = None,
    by_model: bool = False,
    **fields: Any,
) -> Outcome[s.Asked | s.AskedMany]:
    """A repeat with the same key shows again what interrupted the first, whose reply may have been lost.

    Not so `by_model`, over MCP, where a repeat is a model that has read the interruption and wants to wait on.
    """
    watch = Watch((), any_answer, ack, page_chars, droppable=by_model)
    if "questions" in fields:
        many = put_questions(caller, **fields)
        ids = [question["id"] for question in many["questions"]]
        watch = replace(watch, question_ids=ids, news=None if by_model else many["news"])
        return waiting.begin(caller, watch, partial(_asked_many, many))
    sent = put_question(caller, page_chars=page_chars, **fields)
    if not isinstance(sent, dict):
        return sent
    question = sent["message"]
    watch = replace(watch, question_ids=[question["id"]], news=None if by_model else sent["news"])
    watch = replace(watch, any_answer=True, single=True, read_rows=partial(upgrading.rows_by_acks, question))
    return waiting.begin(caller, watch, partial(_asked, sent))


def _asked(sent: Put, waited: s.Waited) -> s.Asked | s.AskedMany:
    reply: s.Asked = {
        "message": sent["message"],
        "peers": sent["peers"],
        "skipped": sent["skipped"],
        "answer": next(iter(waited["answers"]), None),
        "messages": waited["messages"],
        "more": waited["more"],
    }
    if "warning" in sent:
        reply["warning"] = sent["warning"]
    if waited["closed"]:
        reply["closed"] = waited["closed"]
    if "leftInInbox" in waited:
        reply["leftInInbox"] = True
    return reply


def _asked_many(many: PutMany, waited: s.Waited) -> s.Asked | s.AskedMany:
    reply = cast(s.AskedMany, {**waited, "questions": many["questions"], "peers": many["peers"]})
    if "warning" in many:
        reply["warning"] = many["warning"]
    return reply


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
    deadline_seconds: int | None = None,
    pickup_seconds: int | None = None,
    **parts: Unpack[writing.ContentFields],
) -> Put | Refusal:
    require_not_paused(caller)
    content = writing.Content(**parts).required()
    writing.require_one_target(to, thread_id, reply_to)
    line = None
    if to is not None:
        line = dialing.dial(caller, to)._replace(subject=subject)
        conversation = Reservation([line]).enter(line, content.body)
    elif subject is not None:
        raise invalid("subject", "opens a new thread, so it goes with `to`: leave it out to ask in this one")
    else:
        conversation = writing.enter_target(caller, None, thread_id, reply_to)
    manner = writing.Manner(reply_to, ack_through, if_current, page_chars, is_question=True)
    sent = _put(caller, conversation, content, manner, Terms(deadline_seconds, pickup_seconds), line)
    if not isinstance(sent, dict):
        return sent
    warned = rate_limit.count_send(caller, sent["message"]["id"])
    return {**sent, **warned, "news": what_is_news(caller.id, [conversation.id])}


@once_per_key("put_questions")
def put_questions(
    caller: Caller,
    *,
    questions: Sequence[Mapping[str, Any]],
    subject: str | None = None,
    deadline_seconds: int | None = None,
    pickup_seconds: int | None = None,
    **others: Any,
) -> PutMany:
    """All or none, and one send to the rate limit."""
    require_not_paused(caller)
    if any(others.values()):
        rule = "each has its own `to` and `body`: beside them give only subject, deadlineSeconds and how to wait"
        raise invalid("questions", rule)
    planned: Counter[int] = Counter()
    lines, contents = [], []
    for number, given in enumerate(questions, 1):
        parts = dict(given)
        label, own_subject = (number, parts.pop("to")), parts.pop("subject", subject)
        with dialing.blaming(label):
            contents.append(writing.Content(**parts).required())
            lines.append(dialing.dial(caller, label[1], planned=planned)._replace(subject=own_subject, label=label))
        planned[lines[-1].peer_id] += 1
    reservation, terms = Reservation(lines), Terms(deadline_seconds, pickup_seconds)
    asked: list[s.MessageShape] = []
    peers: dict[str, s.Peer] = {}
    for line, content in zip(lines, contents, strict=True):
        with dialing.blaming(line.label):
            conversation = reservation.enter(line, content.body)
            sent = _put(caller, conversation, content, writing.Manner(is_question=True), terms, line)
            if not isinstance(sent, dict):
                raise sent
        asked.append(paging.excerpt(sent["message"], 0, paging.BRIEF_CHARS))
        peers |= {peer["name"]: peer for peer in sent["peers"]}
    warned = rate_limit.count_send(caller, asked[-1]["id"])
    news = what_is_news(caller.id, {question["threadId"] for question in asked})
    return {"questions": asked, "peers": list(peers.values()), "news": news, **warned}


def _put(
    caller: Caller,
    conversation: Conversation,
    content: writing.Content,
    manner: writing.Manner,
    terms: Terms,
    line: Line | None,
) -> s.Sent | Refusal:
    sent = writing.deliver(caller, conversation, content, manner)
    if isinstance(sent, dict):
        pose(conversation, caller, sent["message"], terms, line and line.role, line and line.subject)
    return sent
