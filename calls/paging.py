"""Messages as one reader gets them, cut to a page. Putting mail into a reply, and only that, marks it as shown."""

import json
import re
from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from calls import letter_sql, mailbox_sql, threads
from calls.letter_sql import Letter
from calls.models import Attachment, Delivery, Effect
from calls.serializers import AttachmentShape, Kind, MessageShape, Page, Receipt
from calls.sql import Links
from phonebook.names import OPERATOR
from trunkline_core import clock, limits
from trunkline_core.operations import Caller
from trunkline_core.stored_text import unpack

EXCERPT_CHARS = 160
BRIEF_CHARS = 60
# A message's header line, or its JSON keys, and one attachment's line.
FRAME_CHARS = 200
ATTACHMENT_CHARS = 120
LINK_CHARS = 40
_PRINTED_AS_ESCAPE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def most_on_page(page_chars: int | None, limit: int = limits.BATCH_MESSAGES) -> int:
    return limit if page_chars is None else min(limit, page_chars // FRAME_CHARS + 1)


def show(
    caller: Caller, letters: Sequence[Letter], page_chars: int | None = None, brief: bool = False
) -> list[MessageShape]:
    """The first of `letters` that fit the page, and at least one. `brief` cuts those that were shown before."""
    page = render(caller, letters)
    if brief:
        page = [
            view if letter.shown_at is None else excerpt(view, 0, BRIEF_CHARS)
            for letter, view in zip(letters, page, strict=True)
        ]
    page = _fit(page, page_chars)
    mark_shown(caller, letters[: len(page)])
    return page


def show_deliveries(caller: Caller, deliveries: QuerySet[Delivery], page_chars: int | None) -> Page:
    most = most_on_page(page_chars)
    ids = list(deliveries.order_by("message_id").values_list("message_id", flat=True)[:most])
    total = deliveries.count() if len(ids) == most else len(ids)
    messages = show_ids(caller, ids, page_chars)["messages"]
    return {"messages": messages, "more": total - len(messages)}


def show_ids(caller: Caller, ids: Sequence[int], page_chars: int | None, beside: Sequence[MessageShape] = ()) -> Page:
    """A page of them, and a count of the rest. `beside` are messages that are on the page already."""
    letters = letter_sql.letters(caller.id, ids[: most_on_page(page_chars)])
    messages = _fit([*beside, *render(caller, letters)], page_chars)[len(beside) :]
    mark_shown(caller, letters[: len(messages)])
    return {"messages": messages, "more": len(ids) - len(messages)}


def mark_shown(caller: Caller, letters: Iterable[Letter]) -> None:
    if ids := newly_shown(caller, letters):
        mailbox_sql.mark_shown(caller.id, ids, clock.now())


def newly_shown(caller: Caller, letters: Iterable[Letter]) -> list[int]:
    return [] if caller.peeking else [it.id for it in letters if it.shown_at is None and it.sender_id != caller.id]


def excerpt(view: MessageShape, start: int = 0, length: int = EXCERPT_CHARS) -> MessageShape:
    return {**view, "body": cut(view["body"], length, start), "excerpt": True}


def cut(text: str, length: int, start: int = 0) -> str:
    return f"{'…' if start else ''}{text[start : start + length]}{'…' if start + length < len(text) else ''}"


def render(caller: Caller, letters: Sequence[Letter]) -> list[MessageShape]:
    """Marks nothing. Plain mail between two agents needs no further query."""
    views = {letter.id: _view(letter, caller.name) for letter in letters}
    if needy := [letter for letter in letters if letter.is_group or letter.sender_id == caller.id]:
        _add_members(caller, needy, views)
    if with_files := [letter.id for letter in letters if letter.has_files]:
        for attachment in Attachment.objects.filter(message_id__in=with_files).order_by("id"):
            add_attachment(views[attachment.message_id or 0], attachment)
    return list(views.values())


def message_view(
    message_id: int,
    thread_id: int,
    subject: str,
    sender: str,
    recipient: str,
    body: str,
    kind: Kind,
    at: int,
    crossed: int | None,
    links: Links,
) -> MessageShape:
    view: MessageShape = {
        "id": message_id,
        "threadId": thread_id,
        "subject": subject,
        "sender": sender,
        "recipient": recipient,
        "body": body,
        "kind": kind,
        "createdAt": at,
        "crossed": crossed,
        "attachments": [],
        "replyTo": links.reply_to,
        "question": bool(links.is_question),
    }
    if links.choices:
        view["choices"] = links.choices.split("\n")
    if links.question_id:
        view["questionId"] = links.question_id
    if links.effect and links.effect == Effect.PROGRESS:
        view["progress"] = True
    elif links.effect and links.effect in (Effect.DECLINE, Effect.PASS):
        view["declined"] = True
    return view


def attachment_view(attachment: Attachment) -> AttachmentShape:
    return {"id": attachment.id, "name": attachment.name, "size": attachment.size, "sha256": attachment.sha256}


def add_attachment(view: MessageShape, attachment: Attachment) -> None:
    view["attachments"].append(attachment_view(attachment))
    if attachment.is_body:
        view["bodyFile"] = attachment.id


def receipt(shown_at: int | None, acked_at: int | None) -> Receipt:
    return "acked" if acked_at is not None else "shown" if shown_at is not None else "queued"


def _view(letter: Letter, reader: str) -> MessageShape:
    sender, body = OPERATOR if letter.sender is None else letter.sender, unpack(letter.stored_body)
    choices = letter.stored_choices and unpack(letter.stored_choices)
    links = Links(letter.reply_to, letter.question_id, letter.effect, letter.is_question, choices)
    subject, at = unpack(letter.stored_subject), letter.created_at
    return message_view(
        letter.id, letter.thread_id, subject, sender, reader, body, letter.kind, at, letter.crossed, links
    )


def _add_members(caller: Caller, letters: Sequence[Letter], views: dict[int, MessageShape]) -> None:
    """A group's members and, on the reader's own messages, the recipient and the receipts."""
    members = threads.members_of({letter.thread_id for letter in letters})
    own = []
    for letter in letters:
        view, names = views[letter.id], members[letter.thread_id]
        if letter.is_group:
            view["members"] = names.present
        if letter.sender_id == caller.id:
            view["recipient"] = next((name for agent_id, name in names.items() if agent_id != caller.id), caller.name)
            view["receipts"] = {}
            own.append(letter.id)
    for message_id, agent_id, crossed, shown_at, acked_at in letter_sql.receipts(own) if own else ():
        view = views[message_id]
        reader = members[view["threadId"]][agent_id]
        view["receipts"][reader] = receipt(shown_at, acked_at)
        if reader == view["recipient"]:
            view["crossed"] = crossed


def _fit(views: list[MessageShape], page_chars: int | None) -> list[MessageShape]:
    if page_chars is None or len(views) < 2:
        return views
    used = 0
    for count, view in enumerate(views):
        used += _printed_length(view)
        if count and used > page_chars:
            return views[:count]
    return views


def fitting_length(text: str, page_chars: int) -> int:
    """How much of `text` fits a page; at least one character."""
    length = len(text)
    while length > 1 and (printed := _text_length(text[:length])) > page_chars:
        length = max(1, length * page_chars // printed)
    return length


def _text_length(text: str) -> int:
    """No less than either form takes: JSON for MCP, or lines behind "| " for the command line."""
    as_json = len(json.dumps(text, ensure_ascii=False)) - len('""')
    return as_json + text.count("\n") + 5 * len(_PRINTED_AS_ESCAPE.findall(text))


def _printed_length(view: MessageShape) -> int:
    files = sum(ATTACHMENT_CHARS + len(attachment["name"]) for attachment in view["attachments"])
    names = sum(
        len(name) + 12 for name in (*view.get("members", ()), *view.get("receipts", ()), *view.get("choices", ()))
    )
    links = LINK_CHARS if view["replyTo"] or view["question"] or "questionId" in view else 0
    return FRAME_CHARS + _text_length(view["subject"]) + _text_length(view["body"]) + files + names + links
