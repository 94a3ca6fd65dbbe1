"""Say that you are here, and set the status that the phonebook shows."""

from argparse import Namespace

from trunkline import plain
from trunkline.arguments import Parser
from trunkline.desk import Desk
from trunkline.verbs import OK

EXAMPLES = """
trunkline checkin --status "fixing the CI runner"
"""


def define(parser: Parser) -> None:
    parser.add_argument("--status", metavar="TEXT", help="what you are doing")


def run(args: Namespace) -> int:
    desk = Desk(args)
    me = desk.phone.checkin(args.status)
    status = f" ({me['status']})" if me["status"] else ""
    desk.report(me, plain.escape(f"checked in as {me['name']}{status}"))
    return OK
