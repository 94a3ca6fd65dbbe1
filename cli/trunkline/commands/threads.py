"""List your open threads, latest activity first."""

from argparse import Namespace

from trunkline.commands import OK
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
    parser.add_argument("--limit", type=count, metavar="N", help="only the latest N")


def run(args: Namespace) -> int:
    context = Context(args)
    listed = context.phone.threads("all" if args.all else "ended" if args.ended else "open", limit=args.limit)
    if context.json:
        output.say_json(listed)
        return OK
    if not listed["threads"]:
        output.warn("no threads" if args.all or args.ended else "no open threads")
    elif output.is_terminal():
        from trunkline.commands.support import screen

        screen.show_threads(listed["threads"], context.phone.now_ms())
    else:
        output.say(*map(plain.thread_line, listed["threads"]))
    if more := listed.get("more"):
        context.advise(f"{more} more - raise --limit, or leave it out")
    return OK
