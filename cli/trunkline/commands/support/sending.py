"""What `call`, `send` and `ask` share: their options, and the lines that report a send."""

from argparse import ArgumentParser
from collections.abc import Sequence

from trunkline.shapes import Asked, Called, Message, Peer, Sent
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import OneOf, identifier


def add_thread_targets(target: OneOf) -> None:
    target.add_argument(
        "--reply-to", type=identifier, metavar="ID", help="answer this message, and ack its thread through it"
    )
    target.add_argument("--thread", type=identifier, metavar="ID", help="write in this thread")


def add_ack_options(parser: ArgumentParser) -> None:
    parser.add_argument("--ack-through", type=identifier, metavar="ID", help="also ack shown mail through this id")
    parser.add_argument("--if-current", action="store_true", help="refuse if the thread has mail you have not acked")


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


def pass_on_warning(reply: Called | Sent | Asked) -> None:
    """Print the server's warning, such as that of an endless exchange."""
    if warning := reply.get("warning"):
        output.warn(f"warning: {warning}")
