"""Print the exact bytes of a message's body, and nothing else. On a terminal, control characters are escaped."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "print the exact bytes of a message"
EXAMPLES = """
trunkline read 7
trunkline read 7 | git apply
"""


def define(parser: Parser) -> None:
    parser.add_argument("message", type=identifier, metavar="ID", help="the message")


def run(args: Namespace) -> int:
    context = Context(args)
    read = context.phone.read(args.message)
    if context.json:
        output.say_json(read)
    elif output.is_terminal():
        text = context.phone.content(read["message"]).decode("utf-8", "backslashreplace")
        output.say(*map(plain.escape, text.removesuffix("\n").split("\n")))
    else:
        output.say_bytes(context.phone.content(read["message"]))
    return OK
