"""Send a question, wait, print the answer and ack that answer alone.
With --subject, or at first contact with AGENT, it opens a thread.
Exit 0: answered. Exit 2: not yet; a later `listen` gets the answer.
Exit 3: other mail from a member came first; it is printed and not acked."""

from argparse import Namespace

from trunkline.commands import INTERRUPTED, NOT_YET, OK
from trunkline.commands.support import content, refusals, sending
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.errors import after_sending
from trunkline.shapes import Asked
from trunkline.terminal import output
from trunkline.terminal.arguments import Parser, seconds

SUMMARY = "send a question and wait for its answer"
EXAMPLES = """
trunkline ask bob -m "Is the runner free?"
trunkline ask bob --subject "build 42" --attach build.log -m "Why did it fail?"
trunkline ask --reply-to 7 -m "Which branch?" --wait 300
"""


def define(parser: Parser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("to", nargs="?", metavar="AGENT", help="whom to ask")
    sending.add_thread_targets(target)
    content.add_options(parser)
    parser.add_argument("--subject", metavar="TEXT", help="open a new thread with this subject")
    parser.add_argument("--wait", type=seconds, default=100, metavar="SECONDS", help="how long to wait (default 100)")
    sending.add_ack_options(parser)


def run(args: Namespace) -> int:
    context = Context(args)
    given = content.gather(context, args, required=True)
    with refusals.explained(context, args, given, "ask"):
        asked = context.phone.ask(
            given.body,
            reply_to=args.reply_to,
            thread=args.thread,
            to=args.to,
            subject=args.subject,
            wait=args.wait,
            ack=False,
            attachments=given.attachments,
            ack_through=args.ack_through,
            if_current=args.if_current,
            page_chars=PAGE_CHARS,
            on_sent=lambda sent: _show_sent(context, sent, given),
        )
    with after_sending(asked["message"]["id"]):
        if context.json:
            output.say_json(asked)
        elif asked["answer"]:
            context.show([asked["answer"]])
        if asked["answer"]:
            context.phone.ack_messages([asked["answer"]["id"]])
        if not context.json:
            _show_what_follows(context, asked)
    return OK if asked["answer"] else INTERRUPTED if asked["messages"] else NOT_YET


def _show_sent(context: Context, asked: Asked, given: content.Content) -> None:
    if not context.json:
        output.say(
            sending.sent_line(asked["message"], asked["peers"]),
            *sending.ring_lines(asked["peers"], context.phone.now_ms()),
            *context.skipped(asked["skipped"]),
        )
    sending.pass_on_warning(asked)
    given.report_unsent_input(context, asked["message"]["threadId"])


def _show_what_follows(context: Context, asked: Asked) -> None:
    if answer := asked["answer"]:
        context.advise(
            f"acked #{answer['id']}", *([] if asked["messages"] else context.reply_lines([answer], acked=True))
        )
    else:
        context.advise(f"no answer yet - your question stays; to wait on, run: {context.command('listen')}")
    if asked["messages"]:
        context.advise("other mail came meanwhile:")
        context.show_aside(asked["messages"], asked["more"])
