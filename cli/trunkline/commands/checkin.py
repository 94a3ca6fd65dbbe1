"""Say that you are here, and set the status and the roles that the phonebook shows."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser, names

SUMMARY = "say that you are here, and set your status and roles"
EXAMPLES = """
trunkline checkin --status "fixing the CI runner"
trunkline checkin --role reviewer --role tester
"""


def define(parser: Parser) -> None:
    parser.add_argument("--status", metavar="TEXT", help="what you are doing")
    roles = parser.add_mutually_exclusive_group()
    roles.add_argument("--role", action="append", help="answer to @ROLE; repeatable, and replaces your roles")
    roles.add_argument("--no-roles", action="store_true", help="give up all roles")


def run(args: Namespace) -> int:
    context = Context(args)
    me = context.phone.checkin(args.status, roles=[] if args.no_roles else args.role and names(args.role))
    status = f" ({me['status']})" if me["status"] else ""
    lines = [f"checked in as {me['name']}{status}"]
    if roles := me.get("roles"):
        lines.append(f"roles: {', '.join(roles)}")
    if me.get("paused"):
        reason = f": {plain.quoted(me['pauseReason'])}" if me.get("pauseReason") else ""
        lines.append(f"the operator has paused your sends{reason}")
    context.report(me, *map(plain.escape, lines))
    return OK
