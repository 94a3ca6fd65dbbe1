"""Listings, printed one page at a time like mail, so that none can flood a model's context."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Literal, TypeVar

from trunkline.commands.support.context import PAGE_CHARS, Context
from trunkline.terminal import output
from trunkline.terminal.arguments import count_or_zero

MORE_THAN_A_PAGE = 1000  # rows
Row = TypeVar("Row")


def add_skip_option(parser: ArgumentParser) -> None:
    parser.add_argument("--skip", type=count_or_zero, default=0, metavar="N", help="leave out the first N")


def fitting(lines: Iterable[str]) -> int:
    """How many of these lines make a page, which holds at least one."""
    return max(1, sum(total <= PAGE_CHARS for total in accumulate(len(line) + 1 for line in lines)))


def show_page(
    context: Context,
    rows: Sequence[Row],
    as_line: Callable[[Row], str],
    table: Literal["agents", "threads", "leases", "questions"],
    *,
    words: Sequence[object],
    skip: int,
    not_fetched: int = 0,
) -> None:
    """Print the first page of `rows`, and the command for the next: `words` with a larger --skip."""
    page = rows[: fitting(map(as_line, rows))]
    if not page and skip:
        output.warn(f"nothing is left after the first {skip}; for the first page, run: {context.command(*words)}")
    elif output.is_terminal():
        from trunkline.commands.support import screen

        screen.TABLES[table](page, context.phone.now_ms())
    else:
        output.say(*map(as_line, page))
    context.advise(*context.more(len(rows) - len(page) + not_fetched, "run", *words, "--skip", skip + len(page)))
