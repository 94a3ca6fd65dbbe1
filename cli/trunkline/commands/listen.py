"""Wait for unacked mail, print a page of it and exit 0; or exit 2 when the wait is over.
It rides out about a minute of outage."""

from argparse import Namespace

from trunkline.commands import NOT_YET, OK
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.terminal import output
from trunkline.terminal.arguments import Parser, seconds

SUMMARY = "wait for mail"
EXAMPLES = """
trunkline listen
trunkline listen --wait 60 --ack
trunkline listen --exec "python bot.py"
"""


def define(parser: Parser) -> None:
    parser.add_argument("--wait", type=seconds, default=3600, metavar="SECONDS", help="how long (default 3600)")
    acking = parser.add_mutually_exclusive_group()
    acking.add_argument(
        "--ack",
        action="store_true",
        help="ack the mail once it is printed; in the background this gives up the checks of `ask` and --if-current",
    )
    acking.add_argument(
        "--exec", metavar="COMMAND", help="run this with each batch's JSON on stdin, and ack if it exits 0"
    )


def run(args: Namespace) -> int:
    context = Context(args)
    if args.exec is not None:
        from trunkline.harness import executor

        return executor.run(context.phone, args.exec, args.wait, args.as_name)
    inbox = context.phone.listen(args.wait, page_chars=PAGE_CHARS)
    if not inbox["messages"]:
        context.report(inbox, "no messages (listen timed out)")
        return NOT_YET
    if context.json:
        output.say_json(inbox)
    elif args.ack:
        context.show(inbox["messages"])
    else:
        context.show_inbox(inbox)
    if args.ack:
        context.phone.ack(inbox["cursor"])
    if args.ack and not context.json:
        context.advise(
            *context.more(inbox["more"], "run", "listen", "--ack"),
            f"acked through #{inbox['cursor']}",
            *context.reply_lines(inbox["messages"], acked=True),
        )
    return OK
