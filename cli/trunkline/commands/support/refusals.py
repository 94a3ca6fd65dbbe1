"""The refusals of `send` and `ask` that need more than the server's words: missed mail, and the command that works."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from trunkline.commands.support.content import Content
from trunkline.commands.support.context import Context, option
from trunkline.errors import TrunklineError
from trunkline.terminal import output, plain

LONGEST_REPEATED_TEXT = 500
SUBJECT_CHARS = 60


@contextmanager
def explained(context: Context, args: Namespace, content: Content, verb: str) -> Iterator[None]:
    try:
        yield
    except TrunklineError as error:
        if error.code == "NOT_CURRENT":
            _show_missed_mail(context, error)
        elif error.code == "AMBIGUOUS_THREAD" and "question" in error.details:
            whom = args.agents if args.batch is None else option("--batch", args.batch)
            words = *whom, *option("--subject", _subject_of(content, "questions")), *_kept_options(args)
            raise error.adding(f"to open new threads, {_repeat(context, args, content, verb, *words)}") from error
        elif error.code == "AMBIGUOUS_THREAD":
            newest = max(error.details["threadIds"])
            cure = _repeat(context, args, content, verb, "--thread", newest, *_kept_options(args))
            raise error.adding(f"to write in #{newest}, {cure}") from error
        elif error.code == "PAYLOAD_TOO_LARGE" and getattr(args, "batch", None):
            message = "the batch is over the 1 MiB of one request, so none of it was sent; split it"
            raise TrunklineError(message, error.code, error.status) from error
        elif error.code == "NOT_FOUND" and verb == "send" and args.to and (peer := _known_name(context, args.to)):
            cure = _repeat(context, args, content, "call", peer, *option("--subject", _subject_of(content, "files")))
            message = f"you have no thread with {plain.quoted(peer)} yet; to open one, {cure}"
            raise TrunklineError(message, error.code, error.status, error.details) from error
        raise


def _show_missed_mail(context: Context, error: TrunklineError) -> None:
    """The mail in this refusal counts as shown, so it is printed like any other."""
    if context.json:
        output.say_json(error.as_reply())
    else:
        context.show_aside(error.details["messages"], error.details.get("more", 0))


def _known_name(context: Context, typed: str) -> str | None:
    """The server has one code for an unknown agent and for a first contact; the phonebook tells them apart."""
    names = [agent["name"] for agent in context.phone.phonebook()["agents"]]
    if typed in names:
        return typed
    return next((name for name in names if name.casefold() == typed.strip().casefold()), None)


def _subject_of(content: Content, otherwise: str) -> str:
    first_line = (content.body or b"").decode(errors="ignore").strip().partition("\n")[0]
    return plain.UNSAFE.sub("", first_line)[:SUBJECT_CHARS].strip() or otherwise


def _kept_options(args: Namespace) -> list[object]:
    words: list[object] = ["--if-current"] if args.if_current else []
    if args.ack_through is not None:
        words += ["--ack-through", args.ack_through]
    for flag in ("wait", "deadline", "pickup"):
        if (length := getattr(args, flag, None)) is not None:
            words += [f"--{flag}", f"{length:f}".rstrip("0").rstrip(".")]
    if getattr(args, "any", False):
        words.append("--any")
    return words


def _repeat(context: Context, args: Namespace, content: Content, *start: object) -> str:
    """How to send the same content with another command. Text that one short line cannot hold is left to add."""
    words, how = list(start), "pipe it again into" if content.took_stdin else "run"
    if args.file is not None:
        words += option("--file", args.file)
    elif args.message is None:
        words += ["-m", "-"] if content.body else []
    elif len(args.message) <= LONGEST_REPEATED_TEXT and not plain.UNSAFE.search(args.message):
        words += option("--message" if args.message.startswith("-") else "-m", args.message)
    else:
        how = f"add your -m TEXT and {how}" if content.took_stdin else "add your -m TEXT to"
    for path in args.attach:
        words += option("--attach", path)
    for choice in args.choices:
        words += option("--choice", choice)
    return f"{how}: {context.command(*words, *(['--json'] if context.json else []))}"
