"""What `call`, `send` and `ask` share: their options, their content, and the lines that report a send."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trunkline.commands.support.context import Context
from trunkline.errors import TrunklineError
from trunkline.shapes import Message, Peer
from trunkline.terminal import bodies, output, plain
from trunkline.terminal.arguments import OneOf, identifier, local_path

MAX_ATTACHMENTS = 10


def add_thread_targets(target: OneOf) -> None:
    target.add_argument(
        "--reply-to", type=identifier, metavar="ID", help="answer this message, and ack its thread through it"
    )
    target.add_argument("--thread", type=identifier, metavar="ID", help="write in this thread")


def add_content_options(parser: ArgumentParser) -> None:
    bodies.add_body_options(parser)
    parser.add_argument(
        "--attach", action="append", default=[], type=local_path, metavar="PATH", help="attach a file; repeatable"
    )


def add_ack_options(parser: ArgumentParser) -> None:
    parser.add_argument("--ack-through", type=identifier, metavar="ID", help="also ack shown mail through this id")
    parser.add_argument("--if-current", action="store_true", help="refuse if the thread has mail you have not acked")


def content(context: Context, args: Namespace, *, required: bool) -> tuple[bytes | None, list[int]]:
    """The body and the ids of the uploaded files. Nothing is uploaded until all of it has been read."""
    if len(args.attach) > MAX_ATTACHMENTS:
        raise TrunklineError(f"a message takes at most {MAX_ATTACHMENTS} files; pack them into one archive")
    files = [(_name_of(path), bodies.read_path(path)) for path in args.attach]
    files_suffice = bool(files) and (sys.stdin is None or sys.stdin.isatty())
    body = bodies.read_body(args, default_to_stdin=required and not files_suffice)
    if body == b"" and not files:
        raise TrunklineError("the body is empty; give -m TEXT or --file PATH, or pipe it in")
    return body or None, [context.phone.upload(name, data)["id"] for name, data in files]


def sent_line(message: Message, peers: Sequence[Peer]) -> str:
    names = ", ".join(peer["name"] for peer in peers) or message["recipient"]
    return f"sent #{message['id']} to {plain.escape(names)} (thread #{message['threadId']})"


def ring_lines(peers: Sequence[Peer], now_ms: int) -> list[str]:
    return [
        f"rang {plain.escape(peer['name'])} (listening now)"
        if peer["rang"]
        else f"voicemail for {plain.escape(peer['name'])} (last seen {plain.ago(peer['lastSeenAt'], now_ms)})"
        for peer in peers
    ]


@contextmanager
def showing_what_was_missed(context: Context) -> Iterator[None]:
    """The mail in a NOT_CURRENT refusal counts as shown, so it is printed like any other."""
    try:
        yield
    except TrunklineError as error:
        if error.code == "NOT_CURRENT" and context.json:
            output.say_json(error.as_reply())
        elif error.code == "NOT_CURRENT":
            context.show_aside(error.details["messages"], error.details.get("more", 0))
        raise


def _name_of(path: str) -> str:
    return Path(path).name.encode("utf-8", "replace").decode()
