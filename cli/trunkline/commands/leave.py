"""Leave a group. A [system] message tells the others, and you get and read nothing newer."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "leave a group"
EXAMPLES = """
trunkline leave 3
"""


def define(parser: Parser) -> None:
    parser.add_argument("thread", type=identifier, metavar="THREAD", help="the thread's id")


def run(args: Namespace) -> int:
    context = Context(args)
    context.report(context.phone.leave(args.thread), f"left thread #{args.thread}")
    return OK
