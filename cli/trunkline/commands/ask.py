"""Send a question, wait, print the answer and ack that answer alone.
Several AGENTs are each asked apart, and --batch asks different questions; @ROLE is one agent that has the role.
With --subject, or at first contact with AGENT, it opens a thread.
Exit 0: answered. Exit 2: not yet; `wait` goes on waiting.
Exit 3: other mail came first, and is printed but not acked; or a question closed without an answer."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from trunkline.commands import INTERRUPTED, NOT_YET, OK
from trunkline.commands.support import batch, content, refusals, sending, waiting
from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.errors import TrunklineError, after_sending
from trunkline.shapes import Asked, AskedMany
from trunkline.terminal import bodies, output
from trunkline.terminal.arguments import Parser, local_path, names, period

if TYPE_CHECKING:
    from trunkline.transport.writes import NewQuestion

SUMMARY = "ask one agent, a role or many, and wait for the answers"
EXAMPLES = """
trunkline ask bob -m "Is the runner free?"
trunkline ask @reviewer --attach fix.patch -m "Is this safe?" --deadline 10m
trunkline ask ann ben cy -m "Who has the logs?" --any
trunkline ask --batch jobs.jsonl --wait 300
trunkline ask operator -m "Deploy now?" --choice yes --choice no
"""


def define(parser: Parser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("agents", nargs="*", default=[], metavar="AGENT", help="whom to ask: a name or @ROLE")
    target.add_argument(
        "--batch", type=local_path, metavar="FILE", help="up to 50 JSON lines of {to, body, subject?}; - is stdin"
    )
    sending.add_thread_targets(target)
    content.add_options(parser)
    parser.add_argument("--subject", metavar="TEXT", help="open a new thread with this subject")
    waiting.add_options(parser)
    parser.add_argument("--deadline", type=period, metavar="SECONDS", help="close it if it has no answer by then")
    parser.add_argument(
        "--pickup", type=period, metavar="SECONDS", help="for @ROLE: pass it on if not acked by then (default 300)"
    )
    sending.add_ack_options(parser)


def run(args: Namespace) -> int:
    if args.message is args.file is None and any(len(word.split()) > 1 for word in args.agents[1:]):
        raise TrunklineError(f'{args.agents[-1]!r} is not an agent; give the text as -m "TEXT"')
    args.agents = names(args.agents)
    args.to = args.agents[0] if len(args.agents) == 1 else None
    return _ask_many(args) if args.batch is not None or args.agents[1:] else _ask_one(args)


def _terms(args: Namespace) -> dict[str, Any]:
    """The command acks by itself, once the answers are printed."""
    given = {name: getattr(args, name) for name in ("subject", "wait", "deadline", "pickup")}
    return given | {"ack": False, "page_chars": PAGE_CHARS}


def _ask_one(args: Namespace) -> int:
    context = Context(args)
    given = content.gather(args, required=True)

    def show_sent(asked: Asked) -> None:
        if not context.json:
            output.say(*sending.sent_lines(context, asked))
        sending.pass_on_warning(asked)
        given.report_unsent_input(context, asked["message"]["threadId"])

    with refusals.explained(context, args, given, "ask"):
        asked = context.phone.ask(
            given.body,
            reply_to=args.reply_to,
            thread=args.thread,
            to=args.to,
            attachments=given.upload(context),
            choices=args.choices,
            ack_through=args.ack_through,
            if_current=args.if_current,
            on_sent=show_sent,
            **_terms(args),
        )
    with after_sending(asked["message"]["id"]):
        if context.json:
            output.say_json(asked)
        elif asked["answer"]:
            context.show([asked["answer"]])
        if asked["answer"]:
            context.phone.ack_messages([asked["answer"]["id"]])
        if not context.json:
            context.advise(*_what_follows(context, asked))
            waiting.show_other_mail(context, asked["messages"], asked["more"])
    return OK if asked["answer"] else INTERRUPTED if asked["messages"] or asked.get("closed") else NOT_YET


def _what_follows(context: Context, asked: Asked) -> list[str]:
    if answer := asked["answer"]:
        return [f"acked #{answer['id']}", *([] if asked["messages"] else context.reply_lines([answer], acked=True))]
    if closed := asked.get("closed"):
        return waiting.closed_lines(closed)
    question = asked["message"]
    words = ["wait", question["id"], *["--any"] * ("members" in question)]
    # A server that marks no question has no `wait`.
    command = context.command(*(words if "question" in question else ["listen"]))
    return [f"no answer yet - your question stays; to wait on, run: {command}"]


def _ask_many(args: Namespace) -> int:
    if args.if_current or args.ack_through is not None:
        raise TrunklineError("--if-current and --ack-through go with one question; leave them out, and use `ack`")
    context = Context(args)
    given, questions = _gather_many(context, args)
    for question in questions:
        question["choices"] = args.choices

    def show_sent(asked: AskedMany) -> None:
        if not context.json:
            lines = [sending.sent_line(question, []) for question in asked["questions"]]
            output.say(*lines, *sending.ring_lines(asked["peers"], context.phone.now_ms()))
        sending.pass_on_warning(asked)
        given.report_unsent_input(context, asked["questions"][0]["threadId"])

    with refusals.explained(context, args, given, "ask"):
        asked = context.phone.ask_many(questions, any=args.any, on_sent=show_sent, **_terms(args))
    ids = [question["id"] for question in asked["questions"]]
    with after_sending(*ids):
        return waiting.conclude(context, asked, ids, first_only=args.any)


def _gather_many(context: Context, args: Namespace) -> tuple[content.Content, list[NewQuestion]]:
    if args.batch is None:
        given = content.gather(args, required=True)
        # An upload belongs to one message.
        return given, [{"to": to, "body": given.body, "attachments": given.upload(context)} for to in args.agents]
    if args.message is not None or args.file is not None or args.attach:
        raise TrunklineError("with --batch each line has its own body; leave out -m, --file and --attach")
    return content.Content(None, [], took_stdin=args.batch in bodies.STDIN_PATHS), batch.read(args.batch)
