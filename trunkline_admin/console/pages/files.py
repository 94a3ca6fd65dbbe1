"""A message's files: downloading one, and reading a body that travelled as one."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from calls import attachments
from calls.models import Attachment, Message
from calls.views import as_download
from trunkline_admin.console import long_bodies
from trunkline_admin.console.listing import sought_terms
from trunkline_admin.console.pages.conversation import address_of

PART_CHARS = 200_000


def download(request: HttpRequest, attachment_id: int) -> HttpResponse:
    attachment = get_object_or_404(Attachment, id=attachment_id, message__isnull=False)
    return as_download(attachment.name, attachments.content_of(attachment))


def long_body(request: HttpRequest, message_id: int) -> HttpResponse:
    """Shows the text in parts that a browser can lay out. After a search it opens at the part with the first hit."""
    message = get_object_or_404(Message, id=message_id)
    file = get_object_or_404(Attachment, message=message, is_body=True)
    text, terms = long_bodies.text_of(file), sought_terms(request)
    first_hit = min((hit.start() for term in terms if (hit := term.pattern.search(text))), default=0)
    part = Paginator(text, PART_CHARS).get_page(request.GET.get("part", first_hit // PART_CHARS + 1))
    context = {
        "title": f"Message #{message.id}",
        "message": message,
        "file": file,
        "part": part,
        "terms": terms,
        "in_thread": address_of(message, request.GET.get("q", "")),
    }
    return render(request, "console/long_body.html", context)
