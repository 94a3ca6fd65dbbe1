"""Builds the search indexes where the database can have them.

It follows the migrations and is not one of them: it holds no lock for long, so a running server works on beside it,
and if it is stopped, or an extension is installed later, the next start takes it up.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from django.db import DatabaseError, OperationalError, connection, transaction

from calls.search_index import BODIES, SUBJECTS, Index, PostgresIndex, SqliteIndex
from trunkline.common import output
from trunkline_admin.storage import schema
from trunkline_core.dialect import rows
from trunkline_core.errors import first_line

# Fewer are left to the watcher, and are not worth a word.
MANY_ROWS = 2_000
INDEXING_LOCK = 4748
LOOK_SECONDS = 0.5


class Progress:
    """A line on stderr for each tenth."""

    def __init__(self, index: Index) -> None:
        self._what, self._said = f"indexing the {index.column} of each {index.table.removeprefix('calls_')}", -1

    def tell(self, done: int, total: int) -> None:
        if (tenths := 10 * done // total) > self._said:
            self._said = tenths
            output.warn(f"{self._what} for search: {10 * tenths}%")


def build() -> None:
    for index in (BODIES, SUBJECTS):
        if isinstance(index, SqliteIndex):
            _build_on_sqlite(index)
        elif isinstance(index, PostgresIndex) and not index.exists():
            _build_on_postgres(index)


def _build_on_sqlite(index: SqliteIndex) -> None:
    if index.highest_id() is None:
        # Without FTS5 the scan serves, and a database that is locked or full is for the next start.
        with suppress(OperationalError), transaction.atomic():
            index.create()
    if (total := index.behind()) < MANY_ROWS:
        return
    progress = Progress(index)
    try:
        while (left := index.behind()) > 0:
            progress.tell(total - left, total)
            with schema.short_turn(rest=0.25):
                index.add_batch(MANY_ROWS)
    except OperationalError as error:
        output.warn(f"indexing stopped ({first_line(error)}): a search is slower until a later start has finished it")
    else:
        progress.tell(total, total)


def _build_on_postgres(index: PostgresIndex) -> None:
    """Of several that start at once, one builds it. Closing the connection frees the lock."""
    if not rows(f"SELECT pg_try_advisory_lock({INDEXING_LOCK})")[0][0] or index.exists():
        return
    try:
        rows("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        ((home,),) = rows("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'")
        method = f"USING gin ({index.column} {home}.gin_trgm_ops)"
        if rows(f"SELECT 1 FROM {index.table} OFFSET {MANY_ROWS} LIMIT 1"):
            rows(f"DROP INDEX CONCURRENTLY IF EXISTS {index.name}")  # what a stopped build left
            _run_with_progress(index, f"CREATE INDEX CONCURRENTLY {index.name} ON {index.table} {method}")
        else:
            rows(f"DROP INDEX IF EXISTS {index.name}; CREATE INDEX {index.name} ON {index.table} {method}")
    except DatabaseError:
        rows("SELECT 1")  # if the database works, it lacks the extension or this user a right, and the scan serves


def _run_with_progress(index: Index, statement: str) -> None:
    def run() -> None:
        try:
            rows(statement)
        finally:
            connection.close()

    progress = Progress(index)
    progress.tell(0, 1)
    with ThreadPoolExecutor(1) as builder:
        built = builder.submit(run)
        while wait([built], LOOK_SECONDS).not_done:
            for done, total in rows(
                "SELECT blocks_done, blocks_total + 1 FROM pg_stat_progress_create_index"
                " WHERE datname = current_database() AND relid = to_regclass(%s) AND phase = 'building index'",
                [index.table],
            ):
                progress.tell(done, total)
        built.result()
    progress.tell(1, 1)
