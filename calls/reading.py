"""Looking back: a thread's history, and one message."""

from calls import attachments, letter_sql, mailbox, paging, threads
from calls import serializers as s
from calls.models import Attachment, Message
from phonebook import names
from trunkline_core import limits
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation, Write


@Operation("history", "A thread's messages, oldest first; your own have receipts.", s.HistoryInput)
def history(
    caller: Caller,
    *,
    thread_id: int,
    after_id: int = 0,
    before_id: int = limits.LARGEST_ID,
    limit: int = 100,
    newest: bool = False,
    page_chars: int | None = None,
) -> s.Messages:
    below = min(before_id, threads.readable_below(caller, thread_id))
    mailbox.note_reading(caller)
    most = paging.most_on_page(page_chars, limit)
    letters = letter_sql.letters_in(caller.id, thread_id, range(after_id + 1, below), most, newest_first=newest)
    page = paging.show(caller, letters, page_chars)
    reply: s.Messages = {"messages": page[::-1] if newest else page}
    if page_chars is not None:
        in_range = Message.objects.filter(thread_id=thread_id, id__gt=after_id, id__lt=below)
        reply["more"] = (len(letters) if len(letters) < most else in_range.count()) - len(page)
    return reply


@Operation(
    "read",
    "One message, or the text of its attachment (an id). Go on from nextOffset.",
    s.ReadInput,
    writes=False,
    lengthy=True,
)
def read(
    caller: Caller,
    *,
    message_id: int,
    attachment: int | str | None = None,
    offset: int = 0,
    page_chars: int | None = None,
) -> s.Read | Write[s.Read]:
    """A body that comes in parts counts as shown with its last part."""
    if not threads.can_read(caller, message_id):
        raise threads.no_such_message(message_id)
    letters = letter_sql.letters(caller.id, [message_id])
    (message,) = paging.render(caller, letters)
    reply: s.Read
    if attachment is None:
        part, next_offset = _part(message["body"], offset, page_chars)
        reply = {"message": {**message, "body": part, "excerpt": True} if next_offset else {**message, "body": part}}
    else:
        part, next_offset = _part(_text_of(message, attachment), offset, page_chars)
        is_short = len(message["body"]) <= paging.EXCERPT_CHARS
        reply = {"message": message if is_short else paging.excerpt(message), "text": part}
    if next_offset:
        reply["nextOffset"] = next_offset
    return mailbox.after_reading(caller, reply, () if reply["message"].get("excerpt") else letters)


def _part(text: str, offset: int, page_chars: int | None) -> tuple[str, int | None]:
    if offset and offset >= len(text):
        raise invalid("offset", f"is past the end: the text has {len(text)} characters")
    end = (
        len(text)
        if page_chars is None
        else offset + paging.fitting_length(text[offset : offset + page_chars], page_chars)
    )
    return text[offset:end], end if end < len(text) else None


def _text_of(message: s.MessageShape, wanted: int | str) -> str:
    listed = message["attachments"]
    match = ({file["name"]: file for file in listed[::-1]} | {str(file["id"]): file for file in listed}).get(
        str(wanted)
    )
    if match is None:
        there = ", ".join(f"{file['id']} ({names.quoted(file['name'])})" for file in listed) or "none"
        raise Refusal("NOT_FOUND", f"message #{message['id']} has no such attachment: its ids are {there}")
    try:
        return attachments.content_of(Attachment(id=match["id"])).decode()
    except UnicodeDecodeError:
        raise invalid("attachment", f"is not UTF-8 text: get it with `trunkline save {message['id']}`") from None
