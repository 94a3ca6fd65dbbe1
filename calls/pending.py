"""What an agent waits for and what it owes, and cancelling a question."""

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Substr

from calls import handover, paging, questions, sql
from calls import serializers as s
from calls.models import Delivery, Message, Question
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller, Operation
from trunkline_core.stored_text import ExactText
from trunkline_core.wakeups import mailbox, switchboard

EXCERPT_CHARS = 80
PROGRESS_CHARS = 200


@Operation("pending", "The open questions that you wait for, and those that you owe.", s.PendingInput, writes=False)
def pending(caller: Caller, *, after_id: int = 0, limit: int | None = None) -> s.Pending:
    asked = Question.objects.open().filter(asker_id=caller.id, message_id__gt=after_id)
    owed = Question.objects.open().filter(peer_id=caller.id, posed_id__gt=after_id)
    reply: s.Pending = {"waitingFor": waiting_for(asked, limit), "owed": _rows(owed, "posed_id", "asker__name", limit)}
    if len(reply["waitingFor"]) == limit and (more := asked.count() - limit):
        reply["moreWaitingFor"] = more
    if len(reply["owed"]) == limit and (more := owed.count() - limit):
        reply["moreOwed"] = more
    return reply


def waiting_for(rows: QuerySet[Question], limit: int | None = None) -> list[s.QuestionShape]:
    return _rows(rows, "message_id", "peer__name", limit)


def _rows(rows: QuerySet[Question], known_as: str, peer: str, limit: int | None) -> list[s.QuestionShape]:
    """Oldest first, as one side sees them: `known_as` is the column of its id for a question."""
    if limit is not None:
        rows = Question.objects.filter(id__in=rows.order_by(known_as, "id").values("id")[:limit])
    delivery = Delivery.objects.filter(message_id=OuterRef("posed_id"), agent_id=OuterRef("peer_id"))
    found = rows.order_by(known_as, "id").values_list(
        *(known_as, "thread_id", "thread__subject", peer, "asked_at", "deadline_at", "role"),
        *(Subquery(delivery.values("shown_at")), Subquery(delivery.values("acked_at"))),
        *(_start_of("posed_id", EXCERPT_CHARS), _start_of("progress_id", PROGRESS_CHARS)),
    )
    return [
        {
            "messageId": key,
            "threadId": thread_id,
            "subject": subject,
            "peer": name,
            "askedAt": asked_at,
            "deadlineAt": deadline_at,
            "state": paging.receipt(shown_at, acked_at),
            "progress": progress and _cut(progress, PROGRESS_CHARS),
            "excerpt": _cut(body or "", EXCERPT_CHARS),
            "role": role,
        }
        for key, thread_id, subject, name, asked_at, deadline_at, role, shown_at, acked_at, body, progress in found
    ]


def _start_of(column: str, length: int) -> Subquery:
    """Twice as much is read, since a character may be stored as two."""
    start = Substr("body", 1, 2 * length + 2, output_field=ExactText())
    return Subquery(Message.objects.filter(id=OuterRef(column)).values(start=start))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


@Operation("cancel", "Close a question of yours. Its peer is told, if it was shown it.", s.CancelInput)
def cancel(caller: Caller, *, message_id: int) -> s.Cancelled:
    sql.lock_mailboxes([caller.id])
    asked = Question.objects.filter(message_id=message_id, asker_id=caller.id)
    if not asked.exists():
        raise not_your_question(message_id)
    rows = list(asked.filter(outcome=None).values_list("id", "posed_id", "peer_id"))
    shown = Delivery.objects.filter(
        message_id__in={row[1] for row in rows}, agent_id__in=[row[2] for row in rows], shown_at__isnull=False
    )
    questions.end(asked, "cancelled", due_at=0)
    handover.settle_afterwards(caller, [row[0] for row in rows])
    switchboard.ring_on_commit([mailbox(caller.id)])
    return {
        "messageId": message_id,
        "cancelled": bool(rows),
        "told": sorted(shown.values_list("agent__name", flat=True)),
    }


def not_your_question(message_id: int) -> Refusal:
    return Refusal("NOT_FOUND", f"you have asked no question #{message_id}: `pending` lists those that you wait for")
