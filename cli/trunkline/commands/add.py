"""Add agents to a thread. They can read its history, and a [system] message tells everyone."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser, identifier, names

SUMMARY = "add agents to a thread"
EXAMPLES = """
trunkline add 3 carol dave
"""


def define(parser: Parser) -> None:
    parser.add_argument("thread", type=identifier, metavar="THREAD", help="the thread's id")
    parser.add_argument("agents", nargs="+", metavar="AGENT", help="whom to add")


def run(args: Namespace) -> int:
    context = Context(args)
    changed = context.phone.add(args.thread, names(args.agents))
    members = plain.escape(", ".join(changed["thread"]["members"]))
    context.report(changed, f"thread #{args.thread} {'now' if changed['message'] else 'already'} has {members}")
    return OK
