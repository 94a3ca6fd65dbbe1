"""Waiting for answers, or for anything that the asker should know first. `ask` and `wait` both wait this way."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.db.models import Q

from calls import letter_sql, mailbox, mailbox_sql, paging, pending, question_sql, sql, upgrading
from calls import serializers as s
from calls.models import Cursor, Delivery, Effect, Question
from calls.question_sql import Asked, News
from calls.questions import PASSED
from trunkline_core import clock, limits
from trunkline_core.operations import Caller, NotYet, Operation, Outcome, R

ROWS_LISTED = 100
# An `ask` this soon after a wait began is one of a model's parallel calls, and no sign that the other was dropped.
PARALLEL_MS = 2 * clock.SECOND


@dataclass(frozen=True, slots=True)
class Watch:
    """What one request waits for."""

    question_ids: Sequence[int]
    any_answer: bool = False
    ack: bool = True
    page_chars: int | None = None
    # When its time is up, it gives the answers so far.
    so_far: bool = True
    # A model's call, which its harness may drop without a word.
    droppable: bool = False
    news: News | None = None
    # Gives one answer, and any further ones as mail.
    single: bool = False
    # Rows that had ended, and been dealt with, before the wait began.
    old_rows: Collection[int] = ()
    # Stands in if the question has no rows.
    read_rows: Callable[[], list[Asked]] = list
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
    watch = Watch(question_ids, droppable=by_model, **manner)
    if question_ids:
        known = {row.message_id for row in question_sql.asked(caller.id, question_ids)}
        for message_id in sorted(set(question_ids) - known):
            raise pending.not_your_question(message_id)
    else:
        watch = _on_all(caller, watch, again)
    if again and watch.question_ids:
        watch = replace(watch, news={"afterId": min(watch.question_ids), "ids": []})
    return begin(caller, watch, _as_it_is, reads=True)


def _on_all(caller: Caller, watch: Watch, again: bool) -> Watch:
    """The open questions, those whose answer is unacked, and those whose end the asker has not heard of."""
    sql.lock_mailboxes([caller.id])
    asked = Question.objects.filter(asker_id=caller.id)
    endings = Delivery.objects.filter(agent_id=caller.id, acked_at=None)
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


def begin(caller: Caller, watch: Watch, as_reply: Callable[[s.Waited], R], *, reads: bool = False) -> Outcome[R]:
    """One that `reads` takes over from the model's earlier waits, as any other way to read mail does."""
    sql.lock_mailboxes([caller.id])
    if watch.droppable and not caller.peeking:
        watch = replace(watch, began_at=_note_waiting(caller, reads))
    elif reads:
        mailbox.note_reading(caller)
    return _look(caller, watch, as_reply)


def _note_waiting(caller: Caller, takes_over: bool) -> int:
    """Any later read or wait changes the mark, which tells this wait that its model has moved on."""
    now, since = clock.now(), mailbox_sql.waiting_since(caller.id)
    if since is not None and not takes_over and abs(now - since) <= PARALLEL_MS:
        return since
    mark = now if since is None else max(now, since + 1)
    Cursor.objects.filter(agent_id=caller.id).update(waiting_since=mark)
    return mark


def _look(
    caller: Caller, watch: Watch, as_reply: Callable[[s.Waited], R], fallback: s.Waited | None = None
) -> Outcome[R]:
    """Shows nothing until the wait is over. `fallback` is the reply if the server stops, or the client cancels."""
    if fallback:
        sql.lock_mailboxes([caller.id])
    every_row = question_sql.asked(caller.id, watch.question_ids) or watch.read_rows()
    rows = [row for row in every_row if row.outcome != PASSED and row.id not in watch.old_rows]
    thread_ids = {row.thread_id for row in every_row}
    news = watch.news or question_sql.what_is_news(caller.id, thread_ids)
    interruptions = question_sql.interruptions(caller.id, thread_ids, news)
    if upgrading.adopt_answers(caller.id, [key for key, is_question in interruptions.items() if is_question is None]):
        return _look(caller, watch, as_reply, fallback)
    answered = sum(row.outcome == "answered" for row in rows)
    is_over = interruptions or all(row.outcome for row in rows) or (answered and watch.any_answer)
    if is_over or (watch.so_far and not caller.may_wait):
        return as_reply(_collect(caller, watch, rows, interruptions))
    watch = replace(watch, news=news)
    fallback = {**(fallback or _without_mail(watch, rows)), "moreAnswers": answered}
    return NotYet(as_reply(fallback), then=partial(_look, watch=watch, as_reply=as_reply, fallback=fallback))


def _without_mail(watch: Watch, rows: Sequence[Asked]) -> s.Waited:
    open_ids = [row.id for row in rows if row.outcome is None][:ROWS_LISTED]
    closed = [row for row in rows if row.outcome not in (None, "answered")]
    if watch.single and open_ids:
        open_ids, closed = [], []  # a group's question has not closed while a member may still answer
    return {
        "answers": [],
        "moreAnswers": 0,
        "messages": [],
        "more": 0,
        "waitingFor": pending.waiting_for(open_ids) if open_ids else [],
        "closed": [{"messageId": row.message_id, "peer": row.peer, "state": row.outcome} for row in closed],
    }


def _collect(caller: Caller, watch: Watch, rows: Sequence[Asked], interruptions: Collection[int]) -> s.Waited:
    """The answers that fit the page, unacked ones first so that a repeat gets on, and then the other mail."""
    reply = _without_mail(watch, rows)
    if watch.began_at is not None and mailbox_sql.waiting_since(caller.id) != watch.began_at:
        caller.peeking = reply["leftInInbox"] = True
    by_ending = {row.ending_id: row for row in rows if row.ending_id}
    endings = letter_sql.letters(caller.id, sorted(by_ending))
    letters = [letter for letter in endings if by_ending[letter.id].outcome == "answered"][
        : 1 if watch.single else None
    ]
    letters.sort(key=lambda letter: letter.acked_at is not None)
    shown = paging.show(caller, letters, watch.page_chars)
    reply["moreAnswers"] = sum(letter.acked_at is None for letter in letters[len(shown) :])
    reply["answers"] = sorted(({**it, "questionId": by_ending[it["id"]].message_id} for it in shown), key=_question_id)
    if watch.ack and not caller.peeking:
        mailbox.ack_messages(caller, [answer["id"] for answer in shown])
    unacked = {letter.id for letter in endings if letter.acked_at is None and letter.sender_id != caller.id}
    others = {*interruptions, *unacked} - {letter.id for letter in letters}
    mail = paging.show_ids(caller, sorted(others), watch.page_chars, beside=shown)
    reply["messages"], reply["more"] = mail["messages"], mail["more"]
    return reply


def _question_id(answer: s.MessageShape) -> int:
    return answer["questionId"]
