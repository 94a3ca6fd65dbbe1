"""Makes the database ready for use. `serve` and every admin verb start here."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from django.core.management import CommandError
from django.db import Error, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from trunkline_admin.storage import indexing, schema, sqlite_files
from trunkline_admin.storage.schema import State
from trunkline_core import dialect
from trunkline_core.environment import LOCK_WAIT_SECONDS
from trunkline_core.errors import first_line

OLDEST_SQLITE = (3, 35)  # for RETURNING
ELSEWHERE = "set TRUNKLINE_DB to another path"


def describe(database: BaseDatabaseWrapper | None = None) -> str:
    """Where the data is, without a password."""
    database = database or connection
    where = database.settings_dict
    if database.vendor == "postgresql":
        return f"postgres://{where['HOST']}:{where['PORT'] or 5432}/{where['NAME']}"
    return str(where["NAME"])


def database_file() -> Path:
    """Through links, because SQLite keeps the WAL beside the real file."""
    return Path(os.path.realpath(describe()))


def database_exists() -> bool:
    return dialect.POSTGRES or os.path.lexists(database_file())


def open_database(*, upgrade: bool = True) -> None:
    """Creates, imports or migrates it if need be. Raises CommandError, with one line: the cause and the cure.

    Without `upgrade`, one that any release of ours wrote stays as it is.
    """
    try:
        if not upgrade and _state() in (State.CURRENT, State.BEHIND):
            return
        if dialect.POSTGRES:
            open_postgres(connection, "TRUNKLINE_DB")
        else:
            _open_sqlite(database_file())
        indexing.build()
    except (Error, sqlite3.Error, OSError) as error:
        raise CommandError(explain(error)) from None
    finally:
        connection.close()


def _state() -> State:
    if dialect.POSTGRES:
        reach(connection, "TRUNKLINE_DB")
        return schema.state_of(connection, describe())
    _require_usable(database_file())
    return _sqlite_state(database_file(), timeout=LOCK_WAIT_SECONDS)


def explain(error: BaseException) -> str:
    """A failure of the database or of its file, with the cure."""
    if isinstance(error, OSError):
        return f"cannot write {error.filename or describe()} ({error.strerror}): correct that, or {ELSEWHERE}"
    if dialect.POSTGRES:
        return f"{describe()} failed ({first_line(error)}): check that it runs, has room, and lets this user write"
    cures = {
        "SQLITE_NOTADB": f"it is not Trunkline's, so {ELSEWHERE}",
        "SQLITE_CORRUPT": "restore a backup",
        "SQLITE_BUSY": "another program holds it, so end that or try again",
    }
    code = getattr(error if isinstance(error, sqlite3.Error) else error.__cause__, "sqlite_errorname", "")
    fitting = (cure for prefix, cure in cures.items() if code.startswith(prefix))
    cure = next(fitting, "check that its disk has room and that this user may write there")
    return f"cannot use {describe()} ({first_line(error)}): {cure}"


def open_postgres(database: BaseDatabaseWrapper, source: str) -> None:
    """`source` says where the address came from."""
    reach(database, source)
    if _postgres_is_current(database):
        return
    if schema.querying(database)("SHOW server_encoding") != [("UTF8",)]:
        raise CommandError(f"{describe(database)} is not UTF-8: create it with `createdb -E UTF8 -T template0`")
    with transaction.atomic(database.alias):
        schema.lock_for_migrating(database)
        if not _postgres_is_current(database):
            schema.migrate(database)


def reach(database: BaseDatabaseWrapper, source: str) -> None:
    try:
        database.ensure_connection()
    except Error as error:
        cure = f"start PostgreSQL, create the database with `createdb`, or correct {source}"
        raise CommandError(f"cannot reach {describe(database)} ({first_line(error)}): {cure}") from None


def _postgres_is_current(database: BaseDatabaseWrapper) -> bool:
    state = schema.state_of(database, describe(database))
    if state is State.OF_0_2:
        raise CommandError(f"{describe(database)} has the tables of 0.2: import its SQLite file, then `admin copy-to`")
    return state is State.CURRENT


def _open_sqlite(file: Path) -> None:
    _require_usable(file)
    try:
        if _sqlite_state(_ensured(file), timeout=0) is State.CURRENT:
            return
    except sqlite3.OperationalError as error:
        if not sqlite_files.is_busy(error):  # busy may be another of us, importing: wait for it below
            raise
    from filelock import FileLock

    with FileLock(_ensured(sqlite_files.beside(file, ".lock"))):
        state = _sqlite_state(file, timeout=LOCK_WAIT_SECONDS)
        if state is State.OF_0_2:
            from trunkline_admin.storage.importing import import_0_2

            import_0_2(file)
        if state is not State.CURRENT:
            _use_wal()
            schema.migrate(connection)


def _require_usable(file: Path) -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise CommandError(f"this Python has SQLite {sqlite3.sqlite_version}: use one with 3.35 or later")
    if not file.parent.is_dir():
        raise CommandError(f"there is no folder {file.parent}: create it, or {ELSEWHERE}")
    if file.exists() and not file.is_file():
        raise CommandError(f"{file} is not a file: set TRUNKLINE_DB to one, such as {file.parent / 'trunkline.db'}")
    for path in (file.parent, file):
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise CommandError(f"this user cannot write {path}: run as its owner, or {ELSEWHERE}")


def _ensured(file: Path) -> Path:
    with suppress(FileExistsError):
        sqlite_files.create(file)
    return file


def _sqlite_state(file: Path, timeout: float) -> State:
    """Leaves a stranger's file as it is: a writer would fold its WAL in, and a reader would leave a new WAL behind."""
    if 0 < file.stat().st_size < 512:  # SQLite takes a file of one byte for an empty database
        raise CommandError(f"{file} is not a database: {ELSEWHERE}")
    with sqlite_files.connect(
        file, mode="ro" if sqlite_files.beside(file, "-wal").exists() else "rw", timeout=timeout
    ) as database:
        found = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
        state = schema.recognise([name for (name,) in found], lambda sql: database.execute(sql).fetchall(), str(file))
        # A backup is current but for its journal mode.
        in_wal_mode = database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        return State.BEHIND if state is State.CURRENT and not in_wal_mode else state


def _use_wal() -> None:
    if dialect.rows("PRAGMA journal_mode=WAL") != [("wal",)]:
        raise CommandError(f"the file system of {describe()} cannot hold SQLite's WAL: move it to a local disk")
