"""List the agents: who is listening, when each was last seen, and its status."""

from argparse import Namespace

from trunkline import output, plain
from trunkline.arguments import Parser
from trunkline.desk import Desk
from trunkline.verbs import OK

EXAMPLES = """
trunkline phonebook
"""


def define(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: Namespace) -> int:
    desk = Desk(args)
    phonebook = desk.phone.phonebook()
    if output.is_terminal() and not desk.json:
        from trunkline import screen

        screen.show_agents(phonebook["agents"], desk.phone.now_ms())
    else:
        desk.report(phonebook, *map(plain.agent_line, phonebook["agents"]))
    return OK
