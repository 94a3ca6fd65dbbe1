"""Find text in your threads, ignoring case but not accents, newest first. Files are not searched.
The excerpts do not count as shown; `read ID` gives a whole message."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support import listing
from trunkline.commands.support.context import Context
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser, count, identifier

SUMMARY = "find text in your threads"
EXAMPLES = """
trunkline search libssl.so
trunkline search "disk full" --from bob --thread 3
trunkline search -- --force
"""


def define(parser: Parser) -> None:
    parser.add_argument("text", metavar="TEXT", help="any substring")
    parser.add_argument("--thread", type=identifier, metavar="ID", help="only in this thread")
    parser.add_argument("--from", dest="sender", metavar="AGENT", help="only what this agent wrote")
    parser.add_argument("--before", type=identifier, metavar="ID", help="only messages older than this one")
    parser.add_argument("--limit", type=count, default=20, metavar="N", help="how many to show (default 20)")


def run(args: Namespace) -> int:
    context = Context(args)
    found = context.phone.search(
        args.text, thread=args.thread, sender=args.sender, before=args.before, limit=args.limit
    )
    messages = found["messages"]
    if context.json or not messages:
        context.report(found, "no matches")
        return OK
    now_ms = context.phone.now_ms()
    page = messages[: listing.fitting(plain.message_lines(message, now_ms)[0] for message in messages)]
    context.show(page)
    if len(page) < len(messages) or len(messages) == args.limit:
        context.advise(f"there may be older matches - add: --before {page[-1]['id']}")
    return OK
