"""A consistent, verified copy of a SQLite database that is in use."""

import os
import secrets
import sqlite3
from pathlib import Path

from django.core.management import CommandError
from django.db import Error, connection

from trunkline_admin.storage import checking, schema, sqlite_files
from trunkline_core import dialect, environment
from trunkline_core.errors import first_line

FAULTY = ".faulty"


def back_up(file: Path) -> int:
    """Gives the number of messages in the copy, which gets its name only once it is whole and verified."""
    if dialect.POSTGRES:
        raise CommandError("PostgreSQL has its own tool for this: run `pg_dump --format=custom --file=FILE URL`")
    _require_free(file)
    try:
        with sqlite_files.scratch(sqlite_files.beside(file.absolute(), f".partial-{secrets.token_hex(4)}")) as copy:
            # One read transaction, which holds up no writer. It keeps the sequences, and leaves free pages out.
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(copy)])
            messages = _verify(copy, file)
            sqlite_files.publish(copy, file)
    except OSError as error:
        raise CommandError(f"cannot write {file} ({error.strerror}): name a new file in a writable folder") from None
    except (Error, sqlite3.Error, UnicodeError) as error:
        cure = "see that its disk has room, and run `trunkline admin check`"
        raise CommandError(f"cannot back up to {file} ({first_line(error)}): {cure}") from None
    return messages


def _require_free(file: Path) -> None:
    if os.path.isdir(file):  # noqa: PTH112 - never raises, unlike Path's
        raise CommandError(f"{file} is a folder: name a new file, such as {file / 'backup.db'}")
    if file.name.lower().endswith(sqlite_files.COMPANIONS):
        raise CommandError(f"SQLite would take {file} for a file of its own, and delete it: end the name with .db")
    # SQLite would apply a WAL that was left there to the restored copy.
    for taken in (file, *(sqlite_files.beside(file, suffix) for suffix in (*sqlite_files.COMPANIONS, FAULTY))):
        if os.path.lexists(taken):
            raise CommandError(f"{taken} exists, and a backup overwrites nothing: name a new file")


def _verify(copy: Path, file: Path) -> int:
    with schema.other_database(environment.sqlite(copy)) as database:
        faults = checking.find_faults(database)
        messages: int = schema.querying(database)("SELECT COUNT(*) FROM calls_message")[0][0]
    if faults:
        # A database with a fault is still worth a copy, under a name that nobody takes for a good one.
        sqlite_files.publish(copy, kept := sqlite_files.beside(file, FAULTY))
        raise CommandError(f"the copy has a fault ({faults[0]}), and is kept as {kept}: run `trunkline admin check`")
    return messages
