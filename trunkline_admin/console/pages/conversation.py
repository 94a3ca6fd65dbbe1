"""A call as a conversation, writing into it, and its files. Reading here marks nothing as shown."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from calls import attachments, threads, writing
from calls.models import Attachment, Delivery, Message, Thread
from calls.views import as_download
from trunkline_admin.console.actions import SURFACE
from trunkline_admin.console.listing import PAGE_ROWS, Row, as_id
from trunkline_core.errors import Refusal
from trunkline_core.runner import run_as_operator

# A link to a message shows this many of those that follow it.
FOLLOWING = 10
COLOURS = 6


def conversation(request: HttpRequest, thread_id: int) -> HttpResponse:
    thread = get_object_or_404(Thread, id=thread_id)
    if request.method != "POST":
        return render(request, "console/call.html", _context(request, thread))
    draft = request.POST.get("body", "").replace("\r\n", "\n")  # a browser sends every line break as CRLF
    try:
        said = run_as_operator(writing.say, {"threadId": thread_id, "body": draft}, SURFACE)
    except Refusal as refusal:
        context = {**_context(request, thread), "draft": draft, "refusal": refusal.message}
        return render(request, "console/call.html", context, status=refusal.status)
    return redirect(f"{request.path}#m{said['message']['id']}")


def address_of(message_id: int, thread_id: int) -> str:
    return f"{reverse('admin:call', args=[thread_id])}?at={message_id}#m{message_id}"


def download(request: HttpRequest, attachment_id: int) -> HttpResponse:
    attachment = get_object_or_404(Attachment, id=attachment_id, message__isnull=False)
    return as_download(attachment.name, attachments.content_of(attachment))


def with_details(messages: QuerySet[Message]) -> QuerySet[Message]:
    receipts = Prefetch("deliveries", Delivery.objects.select_related("agent").order_by("id"))
    return messages.prefetch_related("sender", receipts, Prefetch("attachments", Attachment.objects.order_by("id")))


def _context(request: HttpRequest, thread: Thread) -> dict[str, Any]:
    members = [member.agent for member in thread.participants.select_related("agent").order_by("position")]
    ids = _page_ids(thread, request)
    page: list[Row] = list(with_details(Message.objects.filter(id__in=ids).order_by("id")))
    places = {member.id: place for place, member in enumerate(members)}
    for message in page:
        place = places.get(message.sender_id)
        message.look = "operator" if place is None else f"voice-{place % COLOURS} {'callee' if place else 'caller'}"
    return {
        "title": f"#{thread.id} {thread.subject}",
        "call": threads.view(thread.id),
        "members": members,
        "page": page,
        "earlier": ids[0] if ids and thread.messages.filter(id__lt=ids[0]).exists() else None,
        "later": ids[-1] if ids and thread.messages.filter(id__gt=ids[-1]).exists() else None,
    }


def _page_ids(thread: Thread, request: HttpRequest) -> list[int]:
    """The newest page, or the one `before`, `after` or `at` a message; oldest first."""
    before, after, at = (as_id(request.GET.get(name)) for name in ("before", "after", "at"))
    ids = thread.messages.values_list("id", flat=True)
    if after is not None:
        return list(ids.filter(id__gt=after).order_by("id")[:PAGE_ROWS])
    if at is not None:
        before = ids.filter(id__gt=at).order_by("id")[FOLLOWING:].first()
    if before is not None:
        ids = ids.filter(id__lt=before)
    return sorted(ids.order_by("-id")[:PAGE_ROWS])
