"""Questions and answers that a server of release 0.3.0 stored, before an upgrade or beside newer servers.

That server keeps no rows for questions. To it, the answer is a member's first message after it acked the question.
"""

from collections.abc import Collection

from django.db.models import Exists, OuterRef

from calls import questions
from calls.models import Delivery, Effect, Message, Question
from calls.question_sql import Asked
from calls.serializers import MessageShape
from trunkline_core import limits


def rows_by_acks(question: MessageShape) -> list[Asked]:
    """For an `ask` that is repeated with a key that such a server stored."""
    thread_id, rows = question["threadId"], []
    # One with an effect is progress, a decline, or the answer to a newer question.
    plain = Message.objects.filter(thread_id=thread_id, kind="message", effect=None)
    written = plain.order_by("id").values_list("id", flat=True)
    acks = Delivery.objects.filter(message_id=question["id"]).values_list("agent_id", "agent__name", "acked_after")
    for agent_id, name, acked_after in acks:
        answer_id = acked_after and written.filter(sender_id=agent_id, id__gt=acked_after).first()
        rows.append(Asked(0, question["id"], thread_id, name, "answered" if answer_id else None, answer_id))
    return rows


def adopt_answers(asker_id: int, message_ids: Collection[int]) -> bool:
    """Ends the questions that these messages of such a server answer, and says whether there were any."""
    if not message_ids:
        return False
    unmarked = Message.objects.filter(id__in=sorted(message_ids)[: limits.BATCH_MESSAGES], kind="message")
    adopted = False
    for message_id, thread_id, sender_id in unmarked.order_by("id").values_list("id", "thread_id", "sender_id"):
        acks = Delivery.objects.filter(message_id=OuterRef("posed_id"), agent_id=sender_id, acked_after__lt=message_id)
        owed = Question.objects.open().filter(Exists(acks), asker_id=asker_id, peer_id=sender_id, thread_id=thread_id)
        if row := owed.order_by("posed_id").first():
            questions.end(Question.objects.filter(id=row.id), "answered", message_id)
            links = {"effect": Effect.ANSWER, "question_id": row.message_id, "is_question": False}
            adopted = bool(Message.objects.filter(id=message_id).update(**links))
    return adopted
