"""Mark mail as processed, so that it stops coming. An ack covers only mail that you were shown."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.errors import TrunklineError
from trunkline.terminal import output
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "mark mail as processed"
EXAMPLES = """
trunkline ack --through 7
trunkline ack 5 9
trunkline ack --all
"""


def define(parser: Parser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("ids", nargs="*", default=[], type=identifier, metavar="ID", help="just these messages")
    which.add_argument("--through", type=identifier, metavar="ID", help="all shown mail up to this id")
    which.add_argument("--all", action="store_true", help="print a page of the inbox, and ack it")
    parser.add_argument("--discard", action="store_true", help="with --all: also ack the rest, unread")


def run(args: Namespace) -> int:
    if args.discard and not args.all:
        raise TrunklineError("--discard goes with --all (see: trunkline ack --help)")
    context = Context(args)
    if args.all:
        _ack_all(context, discard=args.discard)
    elif args.ids:
        _ack_each(context, sorted(set(args.ids)))
    else:
        acked = context.phone.ack(args.through)
        context.report(acked, f"acked through #{acked['ackedThroughMessageId']}", *context.skipped(acked["skipped"]))
    return OK


def _ack_each(context: Context, ids: list[int]) -> None:
    acked = context.phone.ack_messages(ids)
    names = ", ".join(f"#{number}" for number in ids)
    share = f"{len(ids) - acked['skipped']} of " if acked["skipped"] else ""
    context.report(acked, f"acked {share}{names}", *context.skipped(acked["skipped"]))


def _ack_all(context: Context, *, discard: bool) -> None:
    inbox = context.phone.inbox(page_chars=PAGE_CHARS, brief=True)
    if context.json:
        # One JSON object in two writes: the mail has to be out before it is acked.
        output.say_bytes(output.as_json(inbox).removesuffix("}").encode() + b",")
    else:
        context.show(inbox["messages"])
    discard = discard and inbox["more"] > 0
    acked = context.phone.ack(inbox["newestId"] if discard else inbox["cursor"], discard=discard)
    if context.json:
        output.say(output.as_json(acked).removeprefix("{"))
        return
    left = context.more(inbox["more"], "add --discard to clear them unread, or for the next page run", "ack", "--all")
    context.advise(
        *([f"discarded {inbox['more']} more"] if discard else left), f"acked through #{acked['ackedThroughMessageId']}"
    )
