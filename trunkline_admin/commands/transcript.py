"""Messages as the operator reads them: in the API's shape, with all receipts. Nothing counts as shown."""

from django.db.models import QuerySet

from calls import paging, threads
from calls.models import Attachment, Delivery, Message
from calls.serializers import MessageShape
from calls.sql import Links
from phonebook.names import OPERATOR

PAGE_MESSAGES = 200


def page(messages: QuerySet[Message]) -> list[MessageShape]:
    """The first of `messages` by id, each with its thread's `members`."""
    columns = ("id", "thread_id", "sender_id", "sender__name", "body", "kind", "created_at", "thread__subject")
    found = list(messages.order_by("id").values_list(*columns, *Links._fields)[:PAGE_MESSAGES])
    members = threads.members_of({row[1] for row in found})
    views: dict[int, MessageShape] = {}
    for key, thread_id, sender_id, sender, body, kind, created_at, subject, *links in found:
        names = members[thread_id]
        recipient = next((name for agent_id, name in names.items() if agent_id != sender_id), sender)
        writer = OPERATOR if sender is None else sender
        view = paging.message_view(
            key, thread_id, subject, writer, recipient, body, kind, created_at, None, Links(*links)
        )
        views[key] = {**view, "members": names.present, "receipts": {}}
    _add_receipts(views)
    for attachment in Attachment.objects.filter(message_id__in=views).order_by("id"):
        paging.add_attachment(views[attachment.message_id or 0], attachment)
    return list(views.values())


def _add_receipts(views: dict[int, MessageShape]) -> None:
    deliveries = Delivery.objects.filter(message_id__in=views).order_by("id")
    for key, reader, crossed, shown_at, acked_at in deliveries.values_list(
        "message_id", "agent__name", "crossed", "shown_at", "acked_at"
    ):
        views[key]["receipts"][reader] = paging.receipt(shown_at, acked_at)
        if reader == views[key]["recipient"]:
            views[key]["crossed"] = crossed
