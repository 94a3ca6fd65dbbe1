"""What an agent waits for and what it owes, and cancelling a question."""

from collections.abc import Sequence
from typing import Any

from calls import handover, paging, question_sql, questions, sql
from calls import serializers as s
from calls.models import Delivery, Question
from trunkline_core import limits
from trunkline_core.dialect import places
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller, Operation
from trunkline_core.stored_text import unpack
from trunkline_core.wakeups import mailbox, switchboard

EXCERPT_CHARS = 80
PROGRESS_CHARS = 200
# A character may be stored as two.
READ_CHARS = 2 * PROGRESS_CHARS + 2


@Operation("pending", "The open questions that you wait for, and those that you owe.", s.PendingInput, writes=False)
def pending(caller: Caller, *, after_id: int = 0, limit: int = limits.LARGEST_ID) -> s.Pending:
    mine, page = [caller.id, after_id], (limit, READ_CHARS)
    asked = question_sql.listed("message_id", "peer_id", "asker_id = %s AND message_id > %s", mine, *page)
    owed = question_sql.listed("posed_id", "asker_id", "peer_id = %s AND posed_id > %s", mine, *page)
    reply: s.Pending = {"waitingFor": list(map(_view, asked)), "owed": list(map(_view, owed))}
    rows = Question.objects.open
    if len(asked) == limit and (more := rows().filter(asker_id=caller.id, message_id__gt=after_id).count() - limit):
        reply["moreWaitingFor"] = more
    if len(owed) == limit and (more := rows().filter(peer_id=caller.id, posed_id__gt=after_id).count() - limit):
        reply["moreOwed"] = more
    return reply


def waiting_for(row_ids: Sequence[int]) -> list[s.QuestionShape]:
    where = f"id IN ({places(len(row_ids))})"
    return list(map(_view, question_sql.listed("message_id", "peer_id", where, row_ids, len(row_ids), READ_CHARS)))


def _view(row: Any) -> s.QuestionShape:
    message_id, thread_id, subject, peer, asked_at, deadline_at, role, shown_at, acked_at, body, progress = row
    return {
        "messageId": message_id,
        "threadId": thread_id,
        "subject": unpack(subject),
        "peer": peer,
        "askedAt": asked_at,
        "deadlineAt": deadline_at,
        "state": paging.receipt(shown_at, acked_at),
        "progress": progress and paging.cut(unpack(progress), PROGRESS_CHARS),
        "excerpt": paging.cut(unpack(body or ""), EXCERPT_CHARS),
        "role": role,
    }


@Operation("cancel", "Close a question of yours. Its peer is told, if it was shown it.", s.CancelInput)
def cancel(caller: Caller, *, message_id: int) -> s.Cancelled:
    sql.lock_mailboxes([caller.id])
    asked = Question.objects.filter(message_id=message_id, asker_id=caller.id)
    if not asked.exists():
        raise not_your_question(message_id)
    rows = list(asked.filter(outcome=None).values_list("id", "posed_id", "peer_id"))
    posed = Delivery.objects.filter(message_id__in={row[1] for row in rows}, agent_id__in=[row[2] for row in rows])
    told = posed.exclude(handover.UNHEARD)
    questions.end(asked, "cancelled", due_at=0)
    handover.settle_afterwards(caller, [row[0] for row in rows])
    switchboard.ring_on_commit([mailbox(caller.id)])
    return {
        "messageId": message_id,
        "cancelled": bool(rows),
        "told": sorted(told.values_list("agent__name", flat=True)),
    }


def not_your_question(message_id: int) -> Refusal:
    return Refusal("NOT_FOUND", f"you have asked no question #{message_id}: `pending` lists those that you wait for")
