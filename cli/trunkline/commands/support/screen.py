"""Output for a person at a terminal: tables, colour and relative times.

Others' text goes in as `Text`, never as a string, which rich would read as markup.
"""

from __future__ import annotations

import atexit
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from trunkline.terminal import output, plain

if TYPE_CHECKING:
    from rich.progress import Progress

    from trunkline.shapes import Agent, Lease, Message, Question, Thread


def show_messages(messages: Sequence[Message], footer: Iterable[str], now_ms: int) -> None:
    console = Console()
    lines = [line for message in messages for line in _message_lines(console, message, now_ms)]
    _print(*lines, *map(_advice, footer), soft_wrap=True)


def show_agents(agents: Iterable[Agent], now_ms: int) -> None:
    table = _table("Agent", "Line", "Last seen", "Roles", "Where", "Status")
    for agent in agents:
        line = Text("listening", "green") if agent["listening"] else Text("voicemail", "dim")
        if presence := agent.get("presence"):
            wakes = ", can be woken" if agent.get("wakeable") else ""
            line = _cell(presence + wakes, "dim" if presence == "away" else "green")
        table.add_row(
            _cell(agent["name"], "cyan"),
            line,
            plain.ago(agent["lastSeenAt"], now_ms),
            _cell(", ".join(agent.get("roles", []))),
            _cell(" ".join(plain.place(agent).values())),
            _cell(agent["status"]),
        )
    _print(_without_empty_columns(table))


def show_threads(threads: Iterable[Thread], now_ms: int) -> None:
    table = _table("Thread", "Status", "Subject", "Members", "Last activity")
    for thread in threads:
        table.add_row(
            Text(f"#{thread['id']}", "bold"),
            Text(thread["status"], "green" if thread["status"] == "open" else "dim"),
            _cell(thread["subject"]),
            _cell(", ".join(plain.members(thread)), "cyan"),
            plain.ago(thread["lastActivityAt"], now_ms),
        )
    _print(table)


def show_leases(leases: Iterable[Lease], now_ms: int) -> None:
    table = _table("Lease", "Holder", "Expires in", "Fence", "Waiting", "Note")
    for lease in leases:
        left = plain.duration(lease["expiresAt"] - now_ms)
        table.add_row(
            _cell(lease["name"], "bold"),
            _cell(lease["holder"], "cyan"),
            left,
            str(lease["fence"]),
            _cell(", ".join(lease.get("waiting", [])), "cyan"),
            _cell(lease["note"]),
        )
    _print(_without_empty_columns(table))


def show_questions(entries: Iterable[tuple[str, Question]], now_ms: int) -> None:
    table = _table("Question", "With", "State", "Asked", "Time left", "Subject", "Progress")
    for side, row in entries:
        table.add_row(
            Text(f"{side} #{row['messageId']}", "bold yellow" if side == "owed" else "bold"),
            _cell(f"{row['peer']} (@{row['role']})" if row["role"] else row["peer"], "cyan"),
            _cell(row["state"]),
            plain.ago(row["askedAt"], now_ms),
            plain.time_left(row["deadlineAt"], now_ms) if row["deadlineAt"] else "",
            _cell(row["subject"]),
            _cell(row["progress"]),
        )
    _print(_without_empty_columns(table))


TABLES: dict[str, Callable[[Iterable[Any], int], None]] = {
    "agents": show_agents,
    "threads": show_threads,
    "leases": show_leases,
    "questions": show_questions,
}


def show_progress(name: str, done: int, total: int) -> None:
    """A bar on stderr for the file in transit, which goes away with its last byte."""
    bar = _progress_bar()
    task = bar.task_ids[0] if bar.task_ids else bar.add_task("")
    bar.update(task, description=plain.escape(name), completed=done, total=total)
    bar.start()
    if done >= total:
        bar.stop()
        bar.remove_task(task)


@cache
def _progress_bar() -> Progress:
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(binary_units=True)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    atexit.register(bar.stop)  # gives the cursor back after a transfer that failed
    return bar


def _message_lines(console: Console, message: Message, now_ms: int) -> Iterable[Text]:
    yield Text(" ").join(
        [
            Text.assemble((f"#{message['id']}", "bold"), (f" thread={message['threadId']} from=", "dim"))
            + _cell(message["sender"], "bold cyan"),
            *(Text(tag, "yellow") for tag in plain.tags(message)),
            Text(f"({plain.ago(message['createdAt'], now_ms)})", "dim"),
            *([Text(plain.quoted(subject), "italic")] if (subject := message.get("subject")) else []),
        ]
    )
    # Wrapped here, so that the rest of a long line also starts behind the gutter.
    for line in plain.body_lines(message["body"]):
        for part in Text(line.removeprefix(plain.GUTTER)).wrap(console, max(1, console.width - len(plain.GUTTER))):
            yield Text.assemble((plain.GUTTER, "dim"), part)
    for line in plain.choice_lines(message):
        yield Text(line, "yellow")
    for attachment in message.get("attachments", []):
        yield Text(plain.attachment_line(attachment), "magenta")


def _advice(line: str) -> Text:
    text = Text(line)
    text.highlight_regex(r"^.*?: (?=.*trunkline)", "dim")
    text.highlight_regex(r"(?<=: ).*trunkline.*", "bold")
    return text


def _table(*headings: str) -> Table:
    return Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)


def _without_empty_columns(table: Table) -> Table:
    table.columns = [column for column in table.columns if any(column.cells)]
    return table


def _cell(text: str | None, style: str = "") -> Text:
    return Text(plain.escape(text or ""), style)


def _print(*renderables: RenderableType, soft_wrap: bool = False) -> None:
    if renderables:
        with output.flushed():
            Console().print(*renderables, sep="\n", soft_wrap=soft_wrap)
