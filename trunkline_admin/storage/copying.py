"""Copies the SQLite database into an empty PostgreSQL one: in one transaction, read back before it commits."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.apps import apps
from django.core.management import CommandError
from django.db import Error, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from phonebook.models import Listening, Server
from trunkline_admin.storage import checking, opening, schema, sqlite_files
from trunkline_core import dialect, environment
from trunkline_core.errors import first_line

SOURCE = "the URL"
ROWS_PER_FETCH = 500

Row = tuple[Any, ...]
# Takes the rows done, and the rows in all.
Progress = Callable[[int, int], None]


class Copied(NamedTuple):
    place: str
    agents: int
    messages: int


class Table:
    def __init__(self, model: type[Model]) -> None:
        fields = model._meta.concrete_fields
        kinds = {f'"{field.column}"': field.get_internal_type() for field in fields}
        self.name, self.columns = model._meta.db_table, ", ".join(kinds)
        self.is_numbered = model._meta.auto_field is not None
        self.holds_files = "BinaryField" in kinds.values()
        # SQLite has no booleans, so both sides give numbers.
        values = (f"CAST({column} AS integer)" if kind == "BooleanField" else column for column, kind in kinds.items())
        self.select = f"SELECT {', '.join(values)} FROM {self.name} ORDER BY {model._meta.pk.column}"


@dataclass
class Tally:
    report: Progress
    total: int
    done: int = 0

    def digest(self, table: Table, rows: Iterable[Row]) -> bytes:
        digest = hashlib.sha256()
        for row in rows:
            brief = (
                [hashlib.sha256(v).digest() if isinstance(v, bytes) else v for v in row] if table.holds_files else row
            )
            digest.update(repr(brief).encode())
            self.done += 1
            if self.done % ROWS_PER_FETCH == 0 or table.holds_files:
                self.report(self.done, self.total)
        return digest.digest()


def copy_to(url: str, report: Progress) -> Copied:
    if dialect.POSTGRES:
        raise CommandError("TRUNKLINE_DB is PostgreSQL already: set it to the SQLite file, or move with `pg_dump`")
    configuration = environment.postgres(url, SOURCE)
    import psycopg

    file = opening.database_file()
    connection.close()
    in_use = f"{file} is in use, and what is sent after the copy would be lost: stop the server, then run this again"
    with sqlite_files.exclusively(file, in_use) as source, schema.other_database(configuration) as target:
        place = opening.describe(target)
        opening.reach(target, SOURCE)
        try:
            with transaction.atomic(target.alias):
                opening.open_postgres(target, SOURCE)
                counts = _copy_all(source, target, report)
        except (Error, psycopg.Error) as error:
            cure = "see that it has room and lets this user create tables, and run `trunkline admin check`"
            raise CommandError(f"nothing was copied to {place} ({first_line(error)}): {cure}") from None
    return Copied(place, counts["phonebook_agent"], counts["calls_message"])


def _copy_all(source: sqlite3.Connection, target: BaseDatabaseWrapper, report: Progress) -> dict[str, int]:
    models = (model for app in schema.APPS for model in apps.get_app_config(app).get_models())
    # Presence belongs to the servers that ran on the file.
    tables = [Table(model) for model in models if model not in (Server, Listening)]
    _claim_empty(target, tables)
    counts = {table.name: source.execute(f"SELECT COUNT(*) FROM {table.name}").fetchone()[0] for table in tables}
    tally = Tally(report, total=2 * sum(counts.values()))
    for table in tables:
        written = tally.digest(table, _write(target, table, source.execute(table.select)))
        if tally.digest(table, _read(target, table)) != written:
            raise CommandError(
                f"nothing was copied, because {table.name} came back changed: run `trunkline admin check`"
            )
        _carry_sequence(source, target, table)
        schema.querying(target)(f"ANALYZE {table.name}")
    report(tally.total, tally.total)
    return counts


def _claim_empty(target: BaseDatabaseWrapper, tables: list[Table]) -> None:
    query = schema.querying(target)
    query(f"LOCK TABLE {', '.join(table.name for table in tables)} IN EXCLUSIVE MODE")
    if any(query(f"SELECT 1 FROM {table.name} LIMIT 1") for table in tables):
        raise CommandError(f"{opening.describe(target)} is not empty: create a new database with `createdb`")


def _write(target: BaseDatabaseWrapper, table: Table, rows: Iterable[Row]) -> Iterator[Row]:
    """Gives each row as it is written."""
    with target.connection.cursor() as cursor, cursor.copy(f"COPY {table.name} ({table.columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
            yield row


def _read(target: BaseDatabaseWrapper, table: Table) -> Iterator[Row]:
    with target.connection.cursor(name="copied") as cursor:
        cursor.itersize = 1 if table.holds_files else ROWS_PER_FETCH
        yield from cursor.execute(table.select)


def _carry_sequence(source: sqlite3.Connection, target: BaseDatabaseWrapper, table: Table) -> None:
    """From SQLite's own, not from the rows: the newest may have been pruned."""
    (last_id,) = source.execute(f"SELECT {checking.last_id_given(connection, table.name)}").fetchone()
    if table.is_numbered and last_id:
        schema.querying(target)(f"SELECT setval(pg_get_serial_sequence('{table.name}', 'id'), {int(last_id)})")
