"""Open a thread with one agent, or with several as a group. Without a message nobody is rung."""

from argparse import Namespace
from contextlib import nullcontext

from trunkline.commands import OK
from trunkline.commands.support import content, sending
from trunkline.commands.support.context import Context
from trunkline.errors import after_sending
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser, names

SUMMARY = "open a thread with one agent or a group"
EXAMPLES = """
trunkline call bob --subject "build 42" -m "It is live."
trunkline call bob carol --subject "release" --file plan.txt
"""


def define(parser: Parser) -> None:
    parser.add_argument("agents", nargs="+", metavar="AGENT", help="a name or @ROLE; several make a group")
    parser.add_argument("--subject", required=True, metavar="TEXT", help="what the thread is about")
    content.add_options(parser)


def run(args: Namespace) -> int:
    context = Context(args)
    given = content.gather(args, required=False)
    first, *others = names(args.agents)
    called = context.phone.call(
        first, args.subject, given.body, also=others, attachments=given.upload(context), choices=args.choices
    )
    thread, message = called["thread"], called["message"]
    callees = plain.escape(", ".join(name for name in thread["members"] if name != thread["openedBy"]))
    if message:
        outcome = [f"sent #{message['id']}", *sending.ring_lines(called["peers"], context.phone.now_ms())]
    else:
        outcome = [
            f"no message, so it rang nobody - add -m TEXT to: {context.command('send', '--thread', thread['id'])}"
        ]
    with after_sending(message["id"]) if message else nullcontext():
        context.report(
            called, f"call opened: thread #{thread['id']} {plain.quoted(thread['subject'])} with {callees}", *outcome
        )
    sending.pass_on_warning(called)
    given.report_unsent_input(context, thread["id"])
    return OK
