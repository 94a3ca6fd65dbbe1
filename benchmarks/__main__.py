"""Measure trunkline from outside, in turns with a peer, and print a Markdown table.

Progress goes to stderr. A wrong reply ends the run with exit code 1; a missed target does not.
The databases are in a temporary folder: set TMPDIR to choose the disk.
"""

import argparse
import asyncio
import dataclasses
import shlex
import shutil
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path

from benchmarks import machine, report
from benchmarks.bench import FULL, QUICK, Bench
from benchmarks.processes import StartError
from benchmarks.report import Row
from benchmarks.rows import (
    bounds,
    client,
    cluster,
    growth,
    hook,
    indexing,
    load,
    neighbours,
    parked,
    questions,
    ring,
    sync,
    tls,
)
from benchmarks.server import BEFORE, DAPHNE, PEER, TUNED, Side
from benchmarks.wire import WrongReply

ROWS: dict[str, Callable[[Bench], Coroutine[None, None, list[Row]]]] = {
    "hook": hook.hook,
    "verb": client.verb,
    "exchange": client.exchange,
    "ring": ring.ring,
    "tls": tls.tls,
    "crowded": parked.crowded,
    "sends": load.sends,
    "mcp": load.mcp,
    "questions": questions.questions,
    "sync": sync.sync,
    "by-name": growth.by_name,
    "history": growth.history,
    "search": growth.search,
    "index": indexing.index,
    "neighbours": neighbours.neighbours,
    "memory": parked.memory,
    "quiet": parked.quiet,
    "bounds": bounds.bounds,
    "cluster": cluster.cluster,
}
SPARE_FILES = 1_000


def command(text: str) -> tuple[str, ...]:
    """An empty text is no command, so that make can pass an unset variable."""
    words = tuple(str(Path(word).expanduser()) if word.startswith("~") else word for word in shlex.split(text))
    if words and not shutil.which(words[0]):
        raise argparse.ArgumentTypeError(f"{words[0]!r} is not a program; give the command that runs trunkline")
    return words


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    installed = shlex.quote(shutil.which("trunkline", path=sysconfig.get_path("scripts")) or "trunkline")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--peer", type=command, default=(), metavar="COMMAND", help="the trunkline to compare with, such as 0.2")
    add("--before", type=command, default=(), metavar="COMMAND", help="an earlier version, which ours must not trail")
    add("--ours", type=command, default=installed, metavar="COMMAND", help="default: the one installed here")
    add("--side", choices=[DAPHNE, TUNED], help="measure only this server of ours")
    add("--only", nargs="+", action="extend", choices=ROWS, metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    add("--rounds", type=positive, metavar="N", help=f"turns for each side (default: {FULL.rounds})")
    add("--quick", action="store_true", help="one round at small sizes: checks the replies, proves no target")
    add("--cluster", action="store_true", help="add the row `cluster`, which needs PostgreSQL and Redis")
    return parser.parse_args(argv)


def chosen_rows(options: argparse.Namespace) -> list[str]:
    chosen = {*(options.only or ROWS.keys() - {"cluster"}), *(["cluster"] if options.cluster else [])}
    return [name for name in ROWS if name in chosen]


def run(options: argparse.Namespace, folder: Path) -> str:
    sizes = QUICK if options.quick else FULL
    sizes = dataclasses.replace(sizes, rounds=options.rounds or sizes.rounds)
    sides = [Side(PEER, options.peer)] if options.peer else []
    sides += [Side(BEFORE, options.before, like=options.side or DAPHNE)] if options.before else []
    sides += [Side(name, options.ours) for name in ([options.side] if options.side else [DAPHNE, TUNED])]
    chosen, columns = chosen_rows(options), [side.name for side in sides]
    machine.allow_open_files((sizes.large_crowd if "quiet" in chosen else sizes.crowd) + SPARE_FILES)
    bench, hardware = Bench(sides, sizes, folder), machine.describe(folder)
    rows: list[Row] = []
    for name in chosen:
        print(f"{name} ...", end=" ", file=sys.stderr, flush=True)
        started = time.monotonic()
        measured = asyncio.run(ROWS[name](bench))
        lines = [report.line(row, columns) for row in measured]
        print(f"{time.monotonic() - started:.0f} s", *lines, sep="\n", file=sys.stderr)
        rows += measured
    notes = [
        "Each figure is the median of the rounds, with the lowest and the highest in brackets. "
        "A time within a round is a median too. Every reply was checked.",
        *([] if "sync" in chosen else ["Which side synced each commit was not measured."]),
        *(["This was a quick run at small sizes: it proves no target."] if options.quick else []),
        f"Hardware: {hardware}.",
    ]
    return "\n".join([report.table(rows, columns), "", *notes])


def explain(error: BaseException) -> str:
    """The first fault, which the others follow from, with the notes that were added on its way up."""
    text = explain(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error)
    return "\n".join([text, *getattr(error, "__notes__", [])])


def main(argv: Sequence[str] | None = None) -> int:
    options, status = parse(argv), 0
    try:
        with tempfile.TemporaryDirectory(prefix="trunkline-bench-") as folder:
            print(run(options, Path(folder)))
    except* (WrongReply, StartError, OSError) as failure:
        print(f"\nThe run failed: {explain(failure)}", file=sys.stderr)
        status = 1
    except* KeyboardInterrupt:
        status = 130
    return status


if __name__ == "__main__":
    sys.exit(main())
