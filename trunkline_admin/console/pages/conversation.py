"""A thread as a conversation, and writing into it. Reading here marks nothing as shown."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.http import urlencode

from calls import threads, writing
from calls.models import Message, Thread
from trunkline_admin.console import form_keys, message_facts
from trunkline_admin.console.actions import BodyField
from trunkline_admin.console.listing import PAGE_ROWS, Row, as_id, sought_terms
from trunkline_core.errors import Refusal

# A page that reaches the end of its thread grows to this many messages, so that none leaves while it is being read.
LIVE_ROWS = 200
# A link to a message shows this many of those before it.
PRECEDING = 20
COLOURS = 6


def conversation(request: HttpRequest, thread_id: int) -> HttpResponse:
    thread = get_object_or_404(Thread, id=thread_id)
    if request.method != "POST":
        return render(request, "console/thread.html", _context(request, thread))
    draft = BodyField().to_python(request.POST.get("body"))
    try:
        return _send(request, thread, draft)
    except Refusal as refusal:
        context = {**_context(request, thread), "draft": draft, "refusal": refusal.message}
        return render(request, "console/thread.html", context, status=refusal.status)


def address_of(message: Message, query: str = "") -> str:
    """Where the message stands in its thread, with the hits of a search marked."""
    parameters = urlencode({"at": str(message.id), **({"q": query} if query else {})})
    return f"{reverse('admin:thread', args=[message.thread_id])}?{parameters}#m{message.id}"


def _send(request: HttpRequest, thread: Thread, body: str) -> HttpResponse:
    if not body:
        raise Refusal("VALIDATION_ERROR", "the message is blank: write something first")
    return form_keys.run_once(request, writing.say, {"threadId": thread.id, "body": body}, lambda _: request.path)


def _context(request: HttpRequest, thread: Thread) -> dict[str, Any]:
    members = list(thread.participants.select_related("agent").order_by("position"))
    # Before the page, so that a message which arrives in between does not look like a later page.
    newest = thread.messages.order_by("id").values_list("id", flat=True).last() or 0
    ids = _page_ids(thread, request)
    page = message_facts.to_read(Message.objects.filter(id__in=ids))
    places = {member.agent_id: place for place, member in enumerate(members) if not member.agent.is_operator}
    for message in page:
        place = places.get(message.sender_id or 0)
        message.look = "operator" if place is None else f"voice-{place % COLOURS} {'callee' if place else 'caller'}"
    _note_crossings(page)
    later = ids[-1] if ids and ids[-1] < newest else None
    return {
        "title": f"#{thread.id} {thread.subject}",
        "thread": threads.view(thread.id),
        "members": members,
        "page": page,
        "awaits_you": any(message.needs_answer for message in page),
        "terms": sought_terms(request),
        "earlier": ids[0] if ids and thread.messages.filter(id__lt=ids[0]).exists() else None,
        "later": later,
        "newest": newest,
        "refresh_from": None if later or not ids else _from_here_on(request, ids[0]),
    }


def _from_here_on(request: HttpRequest, first_id: int) -> str:
    return f"{request.path}?{urlencode({'since': str(first_id), 'q': request.GET.get('q', '')})}"


def _page_ids(thread: Thread, request: HttpRequest) -> list[int]:
    """The newest page, or the one `before`, `after`, `at` or `since` a message; oldest first."""
    before, after, at, since = (as_id(request.GET.get(name)) for name in ("before", "after", "at", "since"))
    ids = thread.messages.order_by("id").values_list("id", flat=True)
    if at is not None:
        since = min(ids.filter(id__lt=at).reverse()[:PRECEDING], default=at)
    if since is not None:
        # The reader is at the end of the page and follows it, so the oldest may go.
        window = ids.reverse() if "X-Following" in request.headers else ids
        return sorted(window.filter(id__gte=since)[:LIVE_ROWS])
    if after is not None:
        return list(ids.filter(id__gt=after)[:PAGE_ROWS])
    return sorted((ids if before is None else ids.filter(id__lt=before)).reverse()[:PAGE_ROWS])


def _note_crossings(page: list[Row]) -> None:
    """Of a writer's crossed messages in a row, only the first gets a banner."""
    was_crossed: dict[int | None, bool] = {}
    for message in page:
        message.crossings = [delivery for delivery in message.deliveries.all() if delivery.crossed]
        message.has_banner = bool(message.crossings) and not was_crossed.get(message.sender_id)
        was_crossed[message.sender_id] = bool(message.crossings)
