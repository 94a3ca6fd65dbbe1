"""Nobody waits for the dead: what becomes of a question when its time is up, or its peer declines, goes or is revoked.

The watcher sweeps up all that is due, so it holds across a restart. A request that makes a row due settles it at once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from django.db.models import Q, QuerySet

from calls import attachments, dialing, question_sql, questions, sql
from calls.dialing import Line, Reservation
from calls.models import Delivery, Effect, Message, Question, Trouble
from calls.serializers import Ending
from calls.sql import Links
from calls.store import store_message
from trunkline_core import clock, dialect
from trunkline_core.operations import Caller

ROWS_PER_STEP = 50
# How often, at most, a question that waits for an absent holder looks for a live one.
LOOK_AGAIN_MS = clock.MINUTE
# A question that can leave its peer's inbox without a word: never shown, and not also an answer that it waits for.
UNHEARD = Q(shown_at=None) & ~Q(message__effect=Effect.ANSWER)
WHY = {
    Trouble.DECLINED: "declined it",
    Trouble.LEFT: "left the thread",
    Trouble.AWAY: "is away",
    Trouble.REVOKED: "was revoked",
    Trouble.SLOW: "did not ack it in time",
}


class Plan(NamedTuple):
    """Made before the locks are taken, because it decides which are needed."""

    row: Question
    trouble: Trouble | None
    successor: Line | None


def sweep() -> bool:
    """Settles some of what is due, and says whether there may be more."""
    due = question_sql.due_ids(dialect.database_now(), ROWS_PER_STEP)
    settle(due)
    return len(due) == ROWS_PER_STEP


def settle_afterwards(caller: Caller, row_ids: Collection[int]) -> None:
    """The request holds the locks of one thread, and may take no more."""
    if row_ids:
        caller.afterwards["settle questions"] = partial(settle, sorted(row_ids)[:ROWS_PER_STEP])


def settle(row_ids: Collection[int]) -> None:
    if not row_ids:
        return
    now, planned = dialect.database_now(), Counter[int]()
    rows = Question.objects.filter(id__in=row_ids).select_related("asker", "peer").order_by("id")
    plans = [_plan(row, now, planned) for row in rows]
    thread_ids = {plan.row.thread_id for plan in plans}
    askers = {plan.row.asker_id for plan in plans}
    reservation = Reservation([plan.successor for plan in plans if plan.successor], thread_ids, askers)
    absent: defaultdict[tuple[int, int, str], list[int]] = defaultdict(list)
    current = rows.in_bulk()
    for plan in plans:
        row = current.get(plan.row.id)
        # One that another request or server has touched meanwhile is done, or is still due at the next sweep.
        if row is None or _state(row) != _state(plan.row) or _trouble_of(row, now) != plan.trouble:
            continue
        if _carry_out(plan, reservation, now):
            absent[row.thread_id, row.asker_id, row.peer.name].append(row.message_id)
    for (thread_id, asker_id, peer), ids in absent.items():
        news = f"will stay open, but {peer} is away until its next session: wait on, or cancel and ask another"
        questions.notify(sql.lock_conversation(thread_id), asker_id, ids, news)


def _state(row: Question) -> tuple[object, ...]:
    return row.outcome, row.trouble, row.due_at


def _trouble_of(row: Question, now: int) -> Trouble | None:
    """Why this peer may not answer."""
    if row.outcome is not None or row.asker.revoked_at is not None or _is_overdue(row, now):
        return None
    if row.peer.revoked_at is not None:
        return Trouble.REVOKED
    if row.trouble in WHY:
        return Trouble(row.trouble)
    if row.role is None or row.due_at is None or row.due_at > now:
        return None
    if row.peer.away_since is not None:
        return Trouble.AWAY
    return Trouble.SLOW if row.progress_id is None and _delivery(row).filter(acked_at=None).exists() else None


def _is_overdue(row: Question, now: int) -> bool:
    return row.deadline_at is not None and row.deadline_at <= now


def _delivery(row: Question) -> QuerySet[Delivery]:
    return Delivery.objects.filter(message_id=row.posed_id, agent_id=row.peer_id)


def _plan(row: Question, now: int, planned: Counter[int]) -> Plan:
    trouble = _trouble_of(row, now)
    if trouble is None or row.role is None or not Message.objects.filter(id=row.message_id).exists():
        return Plan(row, trouble, None)
    tried = Question.objects.filter(message_id=row.message_id).values_list("peer_id", flat=True)
    holder = dialing.pick_holder(row.role, {row.asker_id, *tried}, planned)
    # A holder that may yet answer is not given up for one that is away.
    if holder is None or (holder.away and trouble in (Trouble.AWAY, Trouble.SLOW)):
        return Plan(row, trouble, None)
    planned[holder.id] += 1
    return Plan(row, trouble, Line(Caller(row.asker_id, row.asker.name), holder.id, row.role, row.subject))


def _carry_out(plan: Plan, reservation: Reservation, now: int) -> bool:
    """True if the asker is still to be told that the peer is away."""
    row, trouble, successor = plan
    it, peer = Question.objects.filter(id=row.id), row.peer.name
    was_told = row.trouble == Trouble.TOLD_AWAY
    if row.outcome is not None:
        if row.due_at is not None:
            cause = f"was cancelled by {row.asker.name}" if row.outcome == "cancelled" else "was answered by another"
            _withdraw(row, f"{cause}: do not answer it")
            it.update(due_at=None)
    elif row.asker.revoked_at is not None:
        questions.end(it, "cancelled")
    elif _is_overdue(row, now):
        _expire(row)
    elif trouble is None:
        it.update(due_at=row.deadline_at if (row.due_at or 0) <= now else row.due_at)
    elif successor:
        _pass_on(row, trouble, successor, reservation, now)
    elif trouble == Trouble.AWAY or (trouble == Trouble.SLOW and was_told):
        look_again = row.pickup_ms and now + max(row.pickup_ms, LOOK_AGAIN_MS)
        it.update(trouble=Trouble.TOLD_AWAY, due_at=questions.earliest(row.deadline_at, look_again))
        return not was_told
    elif row.role:
        _close(it, row, "unclaimed", f"{peer} {WHY[trouble]}, and no other holder of @{row.role} is left to try")
    else:
        _close(it, row, "revoked", f"{peer} {WHY[trouble]}. Ask another agent")
    return False


def _expire(row: Question) -> None:
    """For all who still owe it at once, so that a question to a group brings one notice too."""
    rows = Question.objects.open().filter(message_id=row.message_id, thread_id=row.thread_id)
    if peers := ", ".join(rows.order_by("id").values_list("peer__name", flat=True)):
        _close(rows, row, "expired", f"{peers} did not answer by the deadline. A late answer will be ordinary mail")


def _close(rows: QuerySet[Question], row: Question, outcome: Ending, why: str) -> None:
    conversation = sql.lock_conversation(row.thread_id)
    notice_id = questions.notify(conversation, row.asker_id, [row.message_id], f"closed, unanswered: {why}")
    questions.end(rows, outcome, notice_id)


def _withdraw(row: Question, news: str) -> None:
    conversation = sql.lock_conversation(row.thread_id)
    if not _delivery(row).filter(UNHEARD).delete()[0]:
        questions.notify(conversation, row.peer_id, [row.posed_id], news)


def _pass_on(row: Question, trouble: Trouble, successor: Line, reservation: Reservation, now: int) -> None:
    """As a new message, so that the ids in the new holder's mailbox only rise."""
    asked = Message.objects.get(id=row.message_id)
    conversation = reservation.enter(successor, asked.body)
    if all(member.id != successor.peer_id or member.revoked_at for member in conversation.members):
        return  # revoked this moment: the row is still due
    _withdraw(row, f"has gone to another holder of @{row.role}, as {row.peer.name} {WHY[trouble]}: leave it")
    questions.end(Question.objects.filter(id=row.id), questions.PASSED, trouble=trouble)
    files = attachments.copies_of(asked.id) if asked.has_files else []
    links = Links(is_question=True, choices=asked.choices)
    posed = store_message(conversation, successor.caller, asked.body, attachments=files, links=links)
    kept = ("message_id", "asker_id", "asked_at", "deadline_at", "role", "subject", "pickup_ms")
    Question.objects.create(
        **{column: getattr(row, column) for column in kept},
        posed_id=posed["id"],
        thread_id=conversation.id,
        peer_id=successor.peer_id,
        due_at=questions.earliest(row.deadline_at, now + (row.pickup_ms or 0)),
    )
