"""Show a page of unacked mail, oldest first. It comes again until you ack it."""

from argparse import Namespace

from trunkline.arguments import Parser
from trunkline.desk import PAGE_CHARS, Desk
from trunkline.verbs import OK

EXAMPLES = """
trunkline inbox
trunkline inbox --json
"""


def define(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: Namespace) -> int:
    desk = Desk(args)
    inbox = desk.phone.inbox(page_chars=PAGE_CHARS)
    if desk.json or not inbox["messages"]:
        desk.report(inbox, "no voicemail")
    else:
        desk.show_inbox(inbox)
    return OK
