"""`admin say`."""

from argparse import Namespace

from calls import writing
from trunkline.terminal.bodies import as_text, read_body
from trunkline_admin.commands import printing
from trunkline_core.runner import run_as_operator


def say(args: Namespace) -> None:
    body = as_text(read_body(args, default_to_stdin=True) or b"")
    message = run_as_operator(writing.say, {"threadId": args.thread, "body": body})["message"]
    printing.say(f"sent #{message['id']} as operator (thread #{args.thread})")
