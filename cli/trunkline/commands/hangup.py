"""End a thread. A note reaches the others as a [system] message. Any later send reopens the thread."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support.context import Context
from trunkline.terminal import bodies, output, stdin
from trunkline.terminal.arguments import Parser, identifier

SUMMARY = "end a thread"
EXAMPLES = """
trunkline hangup 3
trunkline hangup 3 --note "Merged, thanks."
"""


def define(parser: Parser) -> None:
    parser.add_argument("thread", type=identifier, metavar="ID", help="the thread")
    bodies.add_body_options(parser, ("-m", "--note"), "note")


def run(args: Namespace) -> int:
    context = Context(args)
    note = bodies.read_body(args)
    hung_up = context.phone.hangup(args.thread, bodies.as_text(note, "the note") if note else None)
    context.report(hung_up, f"hung up thread #{hung_up['thread']['id']}")
    if args.message != "-" and args.file not in bodies.STDIN_PATHS and stdin.has_input():
        output.warn("warning: the input on stdin was not sent; --note - reads the note from there")
    return OK
