"""Withdraw questions of yours. Whoever has been shown one is told; otherwise it leaves their inbox."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "withdraw a question"
EXAMPLES = """
trunkline cancel 5
"""


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="+", type=identifier, metavar="ID", help="your questions; --json has a line each")


def run(args: Namespace) -> int:
    context = Context(args)
    for number in dict.fromkeys(args.ids):
        done = context.phone.cancel(number)
        if not done["cancelled"]:
            line = f"#{number} had ended already - for its outcome, run: {context.command('wait', number)}"
        elif done["told"]:
            line = plain.escape(f"cancelled #{number}, and told {', '.join(done['told'])}")
        else:
            line = f"cancelled #{number}"
        context.report(done, line)
    return OK
