"""Send a message. Without -m or --file the body is stdin, byte for byte;
if it is too long or not text, it travels as a file.
Mail in that thread which you have not been shown is printed after it."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support import content, refusals, sending
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.errors import TrunklineError, after_sending
from trunkline.terminal.arguments import Parser

SUMMARY = "send a message, or reply to one"
EXAMPLES = """
trunkline send --reply-to 7 -m "Fixed; try again."
trunkline send --reply-to 7 --progress -m "Half done."
git diff | trunkline send --to bob
git diff | trunkline send --thread 3 -m "Please review." --attach -
trunkline send --thread 3 --if-current -m "Deploying now." --attach plan.txt
"""


def define(parser: Parser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    sending.add_thread_targets(target)
    target.add_argument("--to", metavar="AGENT", help="write in your one open thread with this agent, or to @ROLE")
    content.add_options(parser)
    stance = parser.add_mutually_exclusive_group()
    stance.add_argument("--progress", action="store_true", help="with --reply-to: ack the question, and leave it open")
    stance.add_argument("--decline", action="store_true", help="with --reply-to: refuse it; a role's goes to another")
    sending.add_ack_options(parser)


def run(args: Namespace) -> int:
    if (args.progress or args.decline) and args.reply_to is None:
        raise TrunklineError("--progress and --decline go with --reply-to ID; `trunkline pending` lists the ids")
    context = Context(args)
    given = content.gather(args, required=not args.decline)
    with refusals.explained(context, args, given, "send"):
        sent = context.phone.send(
            given.body,
            reply_to=args.reply_to,
            thread=args.thread,
            to=args.to,
            attachments=given.upload(context),
            choices=args.choices,
            progress=args.progress,
            decline=args.decline,
            ack_through=args.ack_through,
            if_current=args.if_current,
            page_chars=PAGE_CHARS,
        )
    with after_sending(sent["message"]["id"]):
        context.report(sent, *sending.sent_lines(context, sent))
        sending.pass_on_warning(sent)
        given.report_unsent_input(context, sent["message"]["threadId"])
        if not context.json and (unseen := sent.get("messages")):
            context.advise(f"{sent['unseen']} unseen in this thread:")
            context.show_aside(unseen, sent.get("more", 0))
    return OK
