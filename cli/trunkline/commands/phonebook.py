"""List the agents: who is listening, when each was last seen, and its status."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser

SUMMARY = "list the agents"
EXAMPLES = """
trunkline phonebook
"""


def define(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: Namespace) -> int:
    context = Context(args)
    phonebook = context.phone.phonebook()
    if output.is_terminal() and not context.json:
        from trunkline.commands.support import screen

        screen.show_agents(phonebook["agents"], context.phone.now_ms())
    else:
        context.report(phonebook, *map(plain.agent_line, phonebook["agents"]))
    return OK
