"""Waiting for answers, or for anything that the asker should know first. `ask` and `wait` both wait this way."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from calls import mailbox, paging, pending, question_sql, sql, upgrading
from calls import serializers as s
from calls.models import Cursor, Delivery, Effect, Message, Participant, Question
from calls.question_sql import Asked
from calls.questions import PASSED
from trunkline_core import clock, limits
from trunkline_core.operations import Caller, NotYet, Operation, Outcome, R

ROWS_LISTED = 100
# Waits that begin this close together are one model's parallel calls, so neither is a sign that the other was dropped.
PARALLEL_MS = 2 * clock.SECOND


class News(TypedDict):
    """Mail that interrupts a wait: all above `afterId`, and these older `ids`."""

    afterId: int
    ids: list[int]


@dataclass(frozen=True, slots=True)
class Watch:
    """What one request waits for."""

    question_ids: Sequence[int]
    any_answer: bool = False
    ack: bool = True
    page_chars: int | None = None
    # A model's call, which its harness may drop without a word.
    droppable: bool = False
    news: News | None = None
    # Gives one answer, and any further ones as mail.
    single: bool = False
    # Rows that had ended, and been dealt with, before the wait began.
    old_rows: Collection[int] = ()
    # Stands in for the rows of a question that has none.
    read_rows: Callable[[], list[Asked]] | None = None
    began_at: int | None = None


@Operation(
    "wait",
    "Wait on for the answers to your questions (all, unless you give questionIds), and ack them.",
    s.WaitInput,
    waits=True,
    delivers=True,
)
def wait(
    caller: Caller, *, question_ids: Sequence[int] = (), again: bool = False, by_model: bool = False, **manner: Any
) -> Outcome[s.Waited]:
    """`again` is for a retry whose first reply may have been lost: mail interrupts though it counts as shown."""
    sql.lock_mailboxes([caller.id])
    watch = Watch(question_ids, droppable=by_model, **manner)
    if question_ids:
        known = Question.objects.filter(asker_id=caller.id, message_id__in=question_ids)
        for message_id in sorted(set(question_ids) - set(known.values_list("message_id", flat=True))):
            raise pending.not_your_question(message_id)
    else:
        watch = _on_all(caller, watch, again)
    if again and watch.question_ids:
        watch = replace(watch, news={"afterId": min(watch.question_ids), "ids": []})
    return begin(caller, watch, _as_it_is)


def _on_all(caller: Caller, watch: Watch, again: bool) -> Watch:
    """The open questions, those whose answer is unacked, and those whose end the asker has not heard of."""
    asked, endings = Question.objects.filter(asker_id=caller.id), _unacked(caller)
    if not again:
        endings = endings.filter(Q(message__effect=Effect.ANSWER) | Q(shown_at=None))
    ended = Question.objects.filter(ending_id__in=endings.values("message_id"), asker_id=caller.id)
    fresh = {
        row_id: message_id
        for part in (ended, asked.filter(outcome=None))
        for row_id, message_id in part.order_by("message_id").values_list("id", "message_id")[: limits.BATCH_MESSAGES]
    }
    ids = sorted(set(fresh.values()))
    over = asked.filter(message_id__in=ids, outcome__isnull=False).values_list("id", flat=True)
    return replace(watch, question_ids=ids, old_rows=set(over) - fresh.keys())


def _as_it_is(waited: s.Waited) -> s.Waited:
    return waited


def begin(caller: Caller, watch: Watch, as_reply: Callable[[s.Waited], R]) -> Outcome[R]:
    sql.lock_mailboxes([caller.id])
    if watch.droppable and not caller.peeking:
        watch = replace(watch, began_at=_note_waiting(caller))
    return _look(caller, watch, as_reply)


def _note_waiting(caller: Caller) -> int:
    """Any later read or wait changes the mark, which tells this wait that its model has moved on."""
    now, since = clock.now(), _waiting_since(caller)
    if since is not None and abs(now - since) <= PARALLEL_MS:
        return since
    Cursor.objects.filter(agent_id=caller.id).update(waiting_since=now)
    return now


def _waiting_since(caller: Caller) -> int | None:
    return Cursor.objects.values_list("waiting_since", flat=True).get(agent_id=caller.id)


def _look(
    caller: Caller, watch: Watch, as_reply: Callable[[s.Waited], R], so_far: s.Waited | None = None
) -> Outcome[R]:
    """Shows nothing until the wait is over. `so_far` is the reply if the server stops, or the client cancels."""
    if so_far:
        sql.lock_mailboxes([caller.id])
    every_row = watch.read_rows() if watch.read_rows else question_sql.asked(watch.question_ids)
    rows = [row for row in every_row if row.outcome != PASSED and row.id not in watch.old_rows]
    thread_ids = {row.thread_id for row in every_row}
    if watch.news is None:
        watch = replace(watch, news=what_is_news(caller, thread_ids))
    interruptions = _interruptions(caller, thread_ids, watch.news)
    answered = sum(row.outcome == "answered" for row in rows)
    has_enough = all(row.outcome for row in rows) or (answered and watch.any_answer)
    interrupted = not has_enough and interruptions.exists()
    if interrupted and upgrading.adopt_answers(caller.id, interruptions):
        return _look(caller, watch, as_reply, so_far)
    if has_enough or interrupted or not caller.may_wait:
        return as_reply(_collect(caller, watch, rows, interruptions))
    so_far = {**(so_far or _without_mail(watch, rows)), "moreAnswers": answered}
    return NotYet(as_reply(so_far), then=partial(_look, watch=watch, as_reply=as_reply, so_far=so_far))


def _unacked(caller: Caller) -> QuerySet[Delivery]:
    return Delivery.objects.filter(agent_id=caller.id, acked_at=None)


def _from_members(thread_ids: Collection[int]) -> Q:
    """The mail that can interrupt: a member's in any thread, and the operator's in these."""
    members = Participant.objects.filter(thread_id__in=thread_ids).values("agent_id")
    return Q(sender_id__in=members) | Q(thread_id__in=thread_ids)


def what_is_news(caller: Caller, thread_ids: Collection[int]) -> News:
    """What the asker has not been shown now. By id, because times tie and servers' clocks differ."""
    newest_id = _unacked(caller).aggregate(newest=Max("message_id"))["newest"]
    if newest_id is None:
        return {"afterId": 0, "ids": []}
    unseen = _unacked(caller).filter(_from_members(thread_ids), shown_at=None).order_by("message_id")
    return {"afterId": newest_id, "ids": list(unseen.values_list("message_id", flat=True)[: limits.BATCH_MESSAGES])}


def _interruptions(caller: Caller, thread_ids: Collection[int], news: Any) -> QuerySet[Delivery]:
    """News interrupts even if some other request, such as a background listen, has been shown it since.

    An answer is left to whoever waits for it, unless it asks something in turn.
    """
    is_news = Q(shown_at=None) | Q(message_id__gt=news["afterId"]) | Q(message_id__in=news["ids"])
    ends_own_question = Exists(Question.objects.filter(ending_id=OuterRef("message_id"), asker_id=caller.id))
    quiet = Message.objects.filter(id=OuterRef("message_id"), effect__in=[Effect.PROGRESS, Effect.PASS])
    plain_answer = Message.objects.filter(id=OuterRef("message_id"), effect=Effect.ANSWER, is_question=False)
    mail = _unacked(caller).filter(_from_members(thread_ids), is_news)
    return mail.filter(~Exists(quiet), ~Exists(plain_answer) | ~ends_own_question)


def _without_mail(watch: Watch, rows: Sequence[Asked]) -> s.Waited:
    open_ids = [] if watch.single else [row.id for row in rows if row.outcome is None][:ROWS_LISTED]
    closed = [row for row in rows if row.outcome not in (None, "answered")]
    return {
        "answers": [],
        "moreAnswers": 0,
        "messages": [],
        "more": 0,
        "waitingFor": pending.waiting_for(Question.objects.filter(id__in=open_ids)) if open_ids else [],
        "closed": [{"messageId": row.message_id, "peer": row.peer, "state": row.outcome} for row in closed],
    }


def _collect(caller: Caller, watch: Watch, rows: Sequence[Asked], interruptions: QuerySet[Delivery]) -> s.Waited:
    """The answers that fit the page, unacked ones first so that a repeat gets on, and then the other mail."""
    reply = _without_mail(watch, rows)
    if watch.began_at is not None and _waiting_since(caller) != watch.began_at:
        caller.peeking = reply["leftInInbox"] = True
    by_ending = {row.ending_id: row for row in rows if row.ending_id and row.outcome == "answered"}
    answer_ids = sorted(by_ending)[:1] if watch.single else list(by_ending)
    letters = sorted(sql.letters(caller.id, answer_ids), key=lambda letter: letter.acked_at is not None)
    shown = paging.show(caller, letters, watch.page_chars)
    reply["moreAnswers"] = sum(letter.acked_at is None for letter in letters[len(shown) :])
    reply["answers"] = sorted(({**it, "questionId": by_ending[it["id"]].message_id} for it in shown), key=_question_id)
    if watch.ack and not caller.peeking:
        mailbox.ack_messages(caller, [answer["id"] for answer in shown])
    endings = _unacked(caller).filter(message_id__in=[row.ending_id for row in rows if row.ending_id])
    others = (interruptions | endings).exclude(message_id__in=answer_ids)
    mail = paging.show_deliveries(caller, others, watch.page_chars, beside=shown)
    reply["messages"], reply["more"] = mail["messages"], mail["more"]
    return reply


def _question_id(answer: s.MessageShape) -> int:
    return answer["questionId"]
