"""What the pages show of a message beyond its own row."""

from collections import defaultdict

from django.db.models import Prefetch, QuerySet

from calls.models import Attachment, Delivery, Message, Question
from trunkline_admin.console import long_bodies
from trunkline_admin.console.listing import Row
from trunkline_admin.console.pages import needs_you


def with_details(messages: QuerySet[Message]) -> QuerySet[Message]:
    receipts = Prefetch("deliveries", Delivery.objects.select_related("agent").order_by("id"))
    return messages.prefetch_related("sender", receipts, Prefetch("attachments", Attachment.objects.order_by("id")))


def to_read(messages: QuerySet[Message]) -> list[Row]:
    """Oldest first, each with its text and choices, its fate as a question, and what it needs of the person."""
    page: list[Row] = list(with_details(messages.order_by("id")))
    posed = defaultdict(list)
    asked = Question.objects.filter(posed_id__in=[message.id for message in page if message.is_question])
    for question in asked.select_related("peer").order_by("id"):
        posed[question.posed_id].append(question)
    for message in page:
        message.body_file = long_bodies.file_of(message)
        message.text = long_bodies.opening_of(message.body_file) if message.body_file else message.body
        message.offered, message.questions = (message.choices or "").splitlines(), posed[message.id]
    needs_you.note_needs(page)
    return page
