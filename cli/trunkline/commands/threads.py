"""List your open threads, latest activity first."""

from argparse import Namespace
from typing import Literal

from trunkline.commands import OK
from trunkline.commands.support import listing
from trunkline.commands.support.context import Context
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser, count

SUMMARY = "list your threads"
EXAMPLES = """
trunkline threads
trunkline threads --all --limit 10
"""


def define(parser: Parser) -> None:
    parser.add_argument("--all", action="store_true", help="ended threads too")
    parser.add_argument("--ended", action="store_true", help="only ended threads")
    parser.add_argument("--limit", type=count, metavar="N", help="at most N")
    listing.add_skip_option(parser)


def run(args: Namespace) -> int:
    context = Context(args)
    status: Literal["open", "ended", "all"] = "all" if args.all else "ended" if args.ended else "open"
    wanted = args.limit or (None if context.json else listing.MORE_THAN_A_PAGE)
    listed = context.phone.threads(status, limit=wanted and args.skip + wanted)
    del listed["threads"][: args.skip]
    if context.json:
        output.say_json(listed)
    elif not listed["threads"] and not args.skip:
        output.warn("no open threads" if status == "open" else "no threads")
    else:
        words = ["threads", *([] if status == "open" else [f"--{status}"])]
        words += ["--limit", args.limit] if args.limit else []
        rows, more = listed["threads"], listed.get("more", 0)
        listing.show_page(context, rows, plain.thread_line, "threads", words=words, skip=args.skip, not_fetched=more)
    return OK
