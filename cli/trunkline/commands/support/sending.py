"""What `call`, `send` and `ask` share: their options, and the lines that report a send."""

from argparse import ArgumentParser
from collections.abc import Sequence

from trunkline.commands.support.context import Context
from trunkline.shapes import Asked, AskedMany, Called, Message, Peer, Sent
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


def sent_lines(context: Context, reply: Sent | Asked) -> list[str]:
    message = reply["message"]
    return [
        sent_line(message, reply["peers"]),
        *ring_lines(reply["peers"], context.phone.now_ms()),
        *_effect_lines(context, message),
        *context.skipped(reply["skipped"]),
    ]


def sent_line(message: Message, peers: Sequence[Peer]) -> str:
    names = ", ".join(peer["name"] for peer in peers) or message["recipient"]
    return f"sent #{message['id']} to {plain.escape(names)} (thread #{message['threadId']})"


def ring_lines(peers: Sequence[Peer], now_ms: int) -> list[str]:
    lines = []
    for peer in peers:
        name, seen = peer["name"], plain.ago(peer["lastSeenAt"], now_ms)
        lines.append(f"rang {name} (listening now)" if peer["rang"] else f"voicemail for {name} (last seen {seen})")
        if peer.get("away"):
            others = (
                f"Live in its role: {', '.join(live)}" if (live := peer.get("live")) else "Nobody in its role is live"
            )
            lines.append(f"note: {name} is away; its mail waits. {others}")
    return [plain.escape(line) for line in lines]


def _effect_lines(context: Context, message: Message) -> list[str]:
    """What the message did to a question. A role's question has another id here than for its asker."""
    if "questionId" not in message:
        return []
    if message.get("progress"):
        answer = context.command("send", "--reply-to", message["replyTo"])
        return [f"the question stays open - to answer it, add -m TEXT to: {answer}"]
    number = message.get("replyTo") or message["questionId"]
    return [f"that {'declines' if message.get('declined') else 'answers'} #{number}"]


def pass_on_warning(reply: Called | Sent | Asked | AskedMany) -> None:
    """Print the server's warning, such as that of an endless exchange."""
    if warning := reply.get("warning"):
        output.warn(f"warning: {warning}")
