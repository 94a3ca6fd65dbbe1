"""Show the newest page of a thread, oldest message first. Your own messages say how far they got."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.terminal import output
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "show the messages of a thread"
EXAMPLES = """
trunkline history 3
trunkline history 3 --after 0
"""

MAX_MESSAGES = 500


def define(parser: Parser) -> None:
    parser.add_argument("thread", type=identifier, metavar="ID", help="the thread")
    parser.add_argument("--after", type=identifier, metavar="ID", help="the page after this message; 0 for the first")
    parser.add_argument("--before", type=identifier, metavar="ID", help="the page before this message")


def run(args: Namespace) -> int:
    context = Context(args)
    page = context.phone.history(
        args.thread, after=args.after, before=args.before, limit=MAX_MESSAGES, page_chars=PAGE_CHARS
    )
    messages, more = page["messages"], page.get("more", 0)
    if context.json:
        output.say_json(page)
    elif not messages:
        output.warn("no messages")
    elif args.after is None:
        earlier = ("history", args.thread, "--before", messages[0]["id"])
        context.show(messages, *context.more(more, "for earlier ones, run", *earlier))
    else:
        end = [] if args.before is None else ["--before", args.before]
        context.show(messages, *context.more(more, "run", "history", args.thread, "--after", messages[-1]["id"], *end))
    return OK
