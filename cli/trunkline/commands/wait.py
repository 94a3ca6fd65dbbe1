"""Go on waiting for these questions, or for all of yours. Print the answers, and ack just those.
With an ID it gives the answer even if that was acked. Exit codes are those of `ask`."""

from argparse import Namespace

from trunkline.commands.support import waiting
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "go on waiting for answers"
EXAMPLES = """
trunkline wait
trunkline wait 5 6 --any --wait 10m
"""


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="*", type=identifier, metavar="ID", help="your questions (default: all)")
    waiting.add_options(parser)


def run(args: Namespace) -> int:
    context, ids = Context(args), sorted(set(args.ids))
    waited = context.phone.wait(ids, any=args.any, wait=args.wait, ack=False, page_chars=PAGE_CHARS)
    return waiting.conclude(context, waited, ids, first_only=args.any)
