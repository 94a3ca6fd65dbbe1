"""The verbs that keep the data: backup, prune, check and copy-to."""

import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from django.core.management import CommandError
from django.db import connection

from trunkline.common import plain
from trunkline_admin.commands.printing import ReaderLeft, counted, say, say_json
from trunkline_admin.storage import backups, checking, pruning
from trunkline_admin.storage.opening import describe
from trunkline_core.runner import run_as_operator


def backup(args: Namespace) -> None:
    file = Path(os.path.expanduser(args.file))  # noqa: PTH111 - never raises, unlike Path's
    if args.file.endswith(("/", os.sep)):  # Path drops the slash
        raise CommandError(f"{args.file} names a folder: name a new file, such as {file / 'backup.db'}")
    messages = backups.back_up(file)
    contents = f"{counted(messages, 'message')}, {plain.size(file.stat().st_size)}"
    say(f"backed up to {plain.escape(str(file))} and verified ({contents})")


def prune(args: Namespace) -> None:
    days = args.older_than_days
    pruned = pruning.count(days=days) if args.dry_run else run_as_operator(pruning.prune, {"days": days})
    if args.json:
        say_json({**pruned, "dryRun": args.dry_run})
    else:
        files = f"{counted(pruned['files'], 'file')} ({plain.size(pruned['fileBytes'])})"
        say(f"{'would remove' if args.dry_run else 'removed'} {counted(pruned['messages'], 'message')} and {files}")


def check(args: Namespace) -> None:
    faults = checking.find_faults(connection)
    with suppress(ReaderLeft):  # the exit code still tells
        if args.json:
            say_json({"ok": not faults, "faults": faults})
        else:
            say(*map(plain.escape, faults or [f"ok: {describe()} is sound"]))
    if faults:
        raise CommandError(f"{describe()} has {counted(len(faults), 'fault')}: keep a copy of it, and restore a backup")


def copy_to(args: Namespace) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from trunkline_admin.storage import copying

    terminal = Console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task = bar.add_task("copying and verifying", total=None)

        def report(done: int, total: int) -> None:
            # PostgreSQL checks the foreign keys at the end, which takes a while.
            bar.update(task, completed=done, total=total, description="committing" if done == total else None)

        copied = copying.copy_to(args.url.strip(), report)
    contents = f"{counted(copied.agents, 'agent')} and {counted(copied.messages, 'message')}"
    say(f"copied {contents} to {plain.escape(copied.place)} and verified them; now set TRUNKLINE_DB to that URL")
