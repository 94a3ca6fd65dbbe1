"""End a thread. A note reaches the others as a [system] message. Any later send reopens the thread."""

from argparse import Namespace

from trunkline import bodies
from trunkline.arguments import Parser, identifier
from trunkline.desk import Desk
from trunkline.verbs import OK

EXAMPLES = """
trunkline hangup 3
trunkline hangup 3 --note "Merged, thanks."
"""


def define(parser: Parser) -> None:
    parser.add_argument("thread", type=identifier, metavar="ID", help="the thread")
    bodies.add_body_options(parser, ("-m", "--note"), "note")


def run(args: Namespace) -> int:
    desk = Desk(args)
    note = bodies.read_body(args)
    hung_up = desk.phone.hangup(args.thread, bodies.as_text(note, "the note") if note else None)
    desk.report(hung_up, f"hung up thread #{hung_up['thread']['id']}")
    return OK
