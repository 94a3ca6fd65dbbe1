"""Show a page of unacked mail, oldest first. It comes again until you ack it."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.terminal.arguments import Parser

SUMMARY = "show unacked mail"
EXAMPLES = """
trunkline inbox
trunkline inbox --json
"""


def define(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: Namespace) -> int:
    context = Context(args)
    inbox = context.phone.inbox(page_chars=PAGE_CHARS)
    if context.json or not inbox["messages"]:
        context.report(inbox, "no voicemail")
    else:
        context.show_inbox(inbox)
    return OK
