"""Turns a database of trunkline 0.2 into ours, in place and all or nothing. import_0_2.sql moves the rows."""

import filecmp
import itertools
import os
import sqlite3
from importlib.resources import files as package_files
from pathlib import Path

from django.core.management import CommandError
from django.db import Error

from trunkline.common import output
from trunkline_admin.storage import schema, sqlite_files
from trunkline_core import clock, environment
from trunkline_core.errors import first_line
from trunkline_core.stored_text import pack

END_OF_9999 = 253_402_300_799_999


def import_0_2(file: Path) -> None:
    still_open = f"{file} is a database of trunkline 0.2, which still has it open: stop 0.2, then run this again"
    with sqlite_files.exclusively(file, still_open) as original:
        try:
            backup = _replace(original, file)
        except (Error, sqlite3.Error) as error:
            cure = "it needs free space of four times the file's size, and a file that 0.2 can read"
            raise CommandError(f"cannot import {file} ({first_line(error)}), so it is still 0.2's: {cure}") from None
        (messages,) = original.execute("SELECT COUNT(*) FROM calls_message").fetchone()
    output.warn(f"imported the database of trunkline 0.2 (messages: {messages}); the original is kept as {backup}")


def _replace(original: sqlite3.Connection, file: Path) -> Path:
    """The original is written once, in one transaction, and only when its backup is on disk."""
    with (
        sqlite_files.scratch(sqlite_files.beside(file, ".import-old")) as old,
        sqlite_files.scratch(sqlite_files.beside(file, ".import-new")) as new,
    ):
        with sqlite_files.connect(old) as copy:
            original.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
        _build(new, old, page_size=original.execute("PRAGMA page_size").fetchone()[0])
        backup = _keep(old, file)
        with sqlite_files.connect(new) as built:
            built.backup(original)
    return backup


def _keep(copy: Path, file: Path) -> Path:
    """Overwrites no earlier backup, and adds none when a failed try left the same one."""
    names = (
        sqlite_files.beside(file, f".0.2-backup{f'-{number}' if number > 1 else ''}") for number in itertools.count(1)
    )
    backup = next(name for name in names if not os.path.lexists(name) or filecmp.cmp(name, copy, shallow=False))
    if not backup.exists():
        sqlite_files.publish(copy, backup)
    return backup


def _build(new: Path, old: Path, page_size: int) -> None:
    configuration = environment.sqlite(new)
    # A database in WAL mode takes a copy only with its own page size.
    configuration["OPTIONS"]["init_command"] = f"PRAGMA page_size={page_size}; PRAGMA synchronous=OFF"
    with schema.other_database(configuration) as database:
        schema.migrate(database)
    with sqlite_files.connect(new) as database:
        database.create_function("stored_text", 1, _stored_text, deterministic=True)
        database.create_function("moment", 1, _moment, deterministic=True)
        database.execute("ATTACH ? AS old", [str(old)])
        database.execute("CREATE TEMP TABLE import AS SELECT ? AS now, ? AS hour", [clock.now(), clock.HOUR])
        database.executescript((package_files(__package__) / "import_0_2.sql").read_text(encoding="utf-8"))


def _stored_text(raw: bytes | None) -> str | None:
    """A JavaScript string may hold half a surrogate pair, which is no UTF-8."""
    return None if raw is None else pack(raw.decode(errors="replace"))


def _moment(time: object) -> int:
    """`--ttl-hours` could make an expiry fractional, negative or infinite."""
    return int(min(max(time, 0), END_OF_9999)) if isinstance(time, int | float) else 0
