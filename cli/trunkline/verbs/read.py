"""Print the exact bytes of a message's body, and nothing else. On a terminal, control characters are escaped."""

from argparse import Namespace

from trunkline import output, plain
from trunkline.arguments import Parser, identifier
from trunkline.desk import Desk
from trunkline.verbs import OK

EXAMPLES = """
trunkline read 7
trunkline read 7 | git apply
"""


def define(parser: Parser) -> None:
    parser.add_argument("message", type=identifier, metavar="ID", help="the message")


def run(args: Namespace) -> int:
    desk = Desk(args)
    read = desk.phone.read(args.message)
    if desk.json:
        output.say_json(read)
    elif output.is_terminal():
        text = desk.phone.content(read["message"]).decode("utf-8", "backslashreplace")
        output.say(*map(plain.escape, text.removesuffix("\n").split("\n")))
    else:
        output.say_bytes(desk.phone.content(read["message"]))
    return OK
