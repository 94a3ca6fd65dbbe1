"""List the open questions: first those that you owe an answer, then those that you wait for, oldest first.
A question stays here until it is answered or closed, however often it is acked."""

from argparse import Namespace

from trunkline.commands import OK
from trunkline.commands.support import listing
from trunkline.commands.support.context import Context
from trunkline.terminal import plain
from trunkline.terminal.arguments import Parser

SUMMARY = "list what you owe and what you wait for"
EXAMPLES = """
trunkline pending
"""


def define(parser: Parser) -> None:
    listing.add_skip_option(parser)


def run(args: Namespace) -> int:
    context = Context(args)
    pending = context.phone.pending(limit=None if context.json else args.skip + listing.MORE_THAN_A_PAGE)
    owed, awaited = pending["owed"], pending["waitingFor"]
    del awaited[: max(0, args.skip - len(owed))], owed[: args.skip]
    if context.json or not (owed or awaited or args.skip):
        context.report(pending, "no open questions")
        return OK
    now_ms = context.phone.now_ms()
    listing.show_page(
        context,
        [*(("owed", row) for row in owed), *(("waiting", row) for row in awaited)],
        lambda entry: plain.pending_line(*entry, now_ms),
        "questions",
        words=["pending"],
        skip=args.skip,
        not_fetched=pending.get("moreOwed", 0) + pending.get("moreWaitingFor", 0),
    )
    if owed:
        oldest = owed[0]["messageId"]
        context.advise(
            f"for the whole of #{oldest}, run: {context.command('read', oldest)}",
            f"to answer it, add -m TEXT to: {context.command('send', '--reply-to', oldest)}",
        )
    if awaited:
        context.advise(f"to wait for the answers, run: {context.command('wait')}")
    return OK
