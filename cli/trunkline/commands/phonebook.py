"""List the agents: who is listening, when each was last seen, its status and its roles.
A session also shows whether it is working, idle or away, and its folder and branch."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support import listing
from trunkline.commands.support.context import Context
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser

SUMMARY = "list the agents"
EXAMPLES = """
trunkline phonebook
"""


def define(parser: Parser) -> None:
    listing.add_skip_option(parser)


def run(args: Namespace) -> int:
    context = Context(args)
    phonebook = context.phone.phonebook()
    del phonebook["agents"][: args.skip]
    if context.json:
        output.say_json(phonebook)
    else:
        listing.show_page(context, phonebook["agents"], plain.agent_line, "agents", words=["phonebook"], skip=args.skip)
    return OK
