"""Say that you are here, and set the status that the phonebook shows."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser

SUMMARY = "say that you are here, and set your status"
EXAMPLES = """
trunkline checkin --status "fixing the CI runner"
"""


def define(parser: Parser) -> None:
    parser.add_argument("--status", metavar="TEXT", help="what you are doing")


def run(args: Namespace) -> int:
    context = Context(args)
    me = context.phone.checkin(args.status)
    status = f" ({me['status']})" if me["status"] else ""
    context.report(me, plain.escape(f"checked in as {me['name']}{status}"))
    return OK
