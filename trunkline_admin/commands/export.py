"""`admin export`: a whole thread as Markdown or JSON lines."""

import re
from argparse import Namespace
from collections.abc import Iterator

from django.core.management import CommandError

from calls import threads
from calls.models import Message, Thread
from calls.serializers import MessageShape, ThreadShape
from trunkline.common import output, plain
from trunkline_admin.commands import transcript
from trunkline_admin.commands.printing import say


def export(args: Namespace) -> None:
    if not Thread.objects.filter(id=args.thread).exists():
        raise CommandError(f"there is no thread #{args.thread}: `trunkline admin status` lists the open ones")
    if args.format == "md":
        say(*_heading(threads.view(args.thread)))
    for page in _pages(args.thread):
        say(*map(_section if args.format == "md" else output.as_json, page))


def _pages(thread_id: int) -> Iterator[list[MessageShape]]:
    after_id = 0
    while page := transcript.page(Message.objects.filter(thread_id=thread_id, id__gt=after_id)):
        yield page
        after_id = page[-1]["id"]


def _heading(thread: ThreadShape) -> list[str]:
    ending = "" if thread["endedBy"] is None else f" by {_span(thread['endedBy'])}"
    return [
        f"# Thread #{thread['id']}: {_span(thread['subject'])}",
        "",
        f"- Members: {', '.join(map(_span, thread['members']))}",
        f"- Opened: {plain.iso(thread['openedAt'])}",
        f"- Status: {thread['status']}{ending}",
    ]


def _section(message: MessageShape) -> str:
    system = " (system)" if message["kind"] == "system" else ""
    notes = [f"{_span(reader)}: {state}" for reader, state in message["receipts"].items()]
    if bearing := _bearing(message):
        notes.append(bearing)
    if choices := message.get("choices"):
        notes.append(f"Choices: {', '.join(map(_span, choices))}")
    if message["crossed"]:
        notes.append(f"Crossed with #{message['crossed']}")
    for file in message["attachments"]:
        notes.append(f"Attached: {_span(file['name'])} ({plain.size(file['size'])}, SHA-256 {file['sha256']})")
    heading = f"## #{message['id']} from {_span(message['sender'])}{system}, {plain.iso(message['createdAt'])}"
    return "\n".join(["", heading, "", *_block(message["body"]), "", *(f"- {note}" for note in notes)])


def _bearing(message: MessageShape) -> str:
    parts = [f"In reply to #{message['replyTo']}"] if message["replyTo"] else []
    if (about := message.get("questionId")) and message["kind"] == "message":
        effect = "Progress on" if message.get("progress") else "Declines" if message.get("declined") else "Answers"
        parts.append(f"{effect} question #{about}")
    return ". ".join([*parts, *(["A question"] if message["question"] else [])])


def _span(text: str) -> str:
    """Inside code, no renderer makes a tag, an image or a link of it."""
    line = plain.escape(text)
    ticks = _ticks_around(line, least=1)
    padding = " " if line[:1] in ("", "`", " ") or line[-1:] in ("`", " ") else ""
    return f"{ticks}{padding}{line}{padding}{ticks}"


def _block(body: str) -> list[str]:
    fence = _ticks_around(body, least=3)
    return [f"{fence}text", *map(plain.escape, re.split(r"\r?\n", body.removesuffix("\n").removesuffix("\r"))), fence]


def _ticks_around(text: str, least: int) -> str:
    """More backticks than any run in the text, which therefore cannot close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
