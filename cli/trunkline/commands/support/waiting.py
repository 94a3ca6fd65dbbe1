"""How a wait for questions ends: print the answers, ack just those, and say what is left."""

from argparse import ArgumentParser
from collections.abc import Sequence

from trunkline.commands import INTERRUPTED, NOT_YET, OK
from trunkline.commands.support.context import Context
from trunkline.shapes import Closed, Message, Waited
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import seconds

MAX_NAMED = 50
MOST_ROWS = 100  # of `waitingFor`, as the server gives it
ENDINGS = {
    "cancelled": "you cancelled it",
    "expired": "its deadline passed",
    "revoked": "that agent was revoked",
    "hungup": "its thread was hung up",
    "left": "one of you left its thread",
    "declined": "it was declined",
    "unclaimed": "no holder of the role took it",
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--any", action="store_true", help="return at the first answer")
    parser.add_argument("--wait", type=seconds, default=100, metavar="SECONDS", help="how long to wait (default 100)")


def conclude(context: Context, waited: Waited, ids: Sequence[int], *, first_only: bool) -> int:
    """Returns the exit code. `ids` are the questions that were named, if any were."""
    answers = waited["answers"]
    if context.json:
        output.say_json(waited)
    else:
        context.show(answers)
    if answers:
        context.phone.ack_messages([answer["id"] for answer in answers])
    if not context.json:
        context.advise(
            *([f"acked {', '.join(plain.numbers(answers))}"] if answers else []),
            *closed_lines(waited["closed"]),
            *_what_is_left(context, waited, ids, first_only),
        )
        show_other_mail(context, waited["messages"], waited["more"])
    if (first_only and answers) or not (waited["waitingFor"] or waited["closed"]):
        return OK
    return INTERRUPTED if waited["messages"] or waited["more"] or not waited["waitingFor"] else NOT_YET


def closed_lines(closed: Sequence[Closed]) -> list[str]:
    lines = [
        f"#{row['messageId']} to {row['peer']} is closed without an answer: {ENDINGS.get(row['state'], row['state'])}"
        for row in closed
    ]
    rest = [f"and {len(lines) - MAX_NAMED} more are closed"] if len(lines) > MAX_NAMED else []
    return [*map(plain.escape, lines[:MAX_NAMED]), *rest]


def show_other_mail(context: Context, messages: Sequence[Message], more: int) -> None:
    if messages:
        context.advise("other mail came meanwhile:")
        context.show_aside(messages, more)
    elif more:
        context.advise(f"other mail came meanwhile - run: {context.command('inbox')}")


def _what_is_left(context: Context, waited: Waited, ids: Sequence[int], first_only: bool) -> list[str]:
    rows, now_ms = waited["waitingFor"], context.phone.now_ms()
    still_open = {row["messageId"] for row in rows}
    answered = {answer["questionId"] for answer in waited["answers"]}
    reported = answered | {row["messageId"] for row in waited["closed"]}
    left = [each for each in ids if each in still_open or each not in reported]
    # A group's question can be both answered and open. Named again, it would give the same answer.
    command = context.command("wait", *([] if answered & still_open else left), *["--any"] * first_only)
    lines = [plain.pending_line("waiting", row, now_ms, brief=True) for row in rows[:MAX_NAMED]]
    if rows[MAX_NAMED:]:
        lines.append(f"more are open - run: {context.command('pending')}")
    # The server counts only the unacked answers that did not fit.
    if more := max(waited["moreAnswers"], len(set(left) - still_open) if len(rows) < MOST_ROWS else 0):
        return [*lines, f"{more} more answered - run: {command}"]
    if rows:
        return [*lines, f"not all have answered yet - to wait on, run: {command}"]
    return [] if reported else ["nothing to wait for: no question of yours is open"]
