"""Raw statements, locks, the clock and text matching, each in the form that SQLite or PostgreSQL needs.

SQLite runs one write transaction at a time, so its locks are no-ops. On PostgreSQL, locks are taken in this order:
an idempotency key, a pair of agents, a thread, the members' cursors by id.
"""

import hashlib
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, OperationalError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Lookup, TextField

from trunkline_core import clock
from trunkline_core.environment import LOCK_WAIT_SECONDS
from trunkline_core.stored_text import pack

POSTGRES = "postgresql" in settings.DATABASES["default"]["ENGINE"]


class _Kept(threading.local):
    """This thread's cursor. Django takes longer to make one, and to rewrite placeholders, than SQLite to answer."""

    database: BaseDatabaseWrapper
    cursor: Any = None

    def current(self) -> tuple[BaseDatabaseWrapper, Any]:
        if self.cursor is None or self.cursor.connection is not self.database.connection:
            self.database = connections[DEFAULT_DB_ALIAS]
            self.database.ensure_connection()
            self.cursor = _plain_cursor(self.database.connection)
        return self.database, self.cursor


def _plain_cursor(connection: Any) -> Any:
    """Django's cursors write the values into the statement, so that PostgreSQL would parse and plan it every time."""
    if not POSTGRES:
        return connection.cursor()
    import psycopg

    connection.prepare_threshold = 1
    return psycopg.Cursor(connection)


_kept = _Kept()


def rows(sql: str, parameters: Sequence[object] = ()) -> list[Any]:
    """Runs one statement; the rows that it returns, if any."""
    database, cursor = _kept.current()
    database.validate_no_broken_transaction()
    with database.wrap_database_errors:
        cursor.execute(sql if POSTGRES else sql.replace("%s", "?"), parameters)
        found: list[Any] = cursor.fetchall() if not POSTGRES or cursor.rownumber is not None else []
    return found


def places(count: int) -> str:
    return ", ".join(["%s"] * count)


def locking(table: str) -> str:
    """The end of a SELECT that holds its rows of `table` until the commit."""
    return f" FOR NO KEY UPDATE OF {table}" if POSTGRES else ""


def lock(*name: object) -> None:
    """Holds a name until the commit, for what has no row yet."""
    if POSTGRES:
        digest = hashlib.sha256(repr(name).encode()).digest()
        rows("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(digest[:8], signed=True)])


def database_now() -> int:
    """The one clock that all servers agree on."""
    if POSTGRES:
        return int(rows("SELECT extract(epoch FROM clock_timestamp()) * 1000")[0][0])
    return clock.now()


def change_mark() -> object:
    """Differs from its last value if another process has committed since. Ask on the same connection each time."""
    return rows("SELECT pg_current_snapshot()::text" if POSTGRES else "PRAGMA data_version")[0][0]


def prepare_for_serving(*, writes: bool) -> None:
    """A request waits only so long for a lock, and a frozen server cannot hold one for ever."""
    if POSTGRES:
        rows(f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '10s'")
        if writes:
            # A plan is kept, and one made while a table was small would go on scanning it as it grows.
            rows("SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan")


def require_storage() -> None:
    """SQLite goes on writing to a file that was deleted."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    if not POSTGRES and not Path(database.settings_dict["NAME"]).exists() and not database.is_in_memory_db():
        raise OperationalError("the database file is gone")


@TextField.register_lookup
class Mentions(Lookup):
    """A substring in any case. Neither database folds more than ASCII for certain, so each letter lists its cases."""

    lookup_name = "mentions"
    prepare_rhs = False

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        text = pack(self.rhs)
        escaped = connection.ops.prep_for_like_query(text)
        # LIKE is ten times as fast as GLOB. It takes any letter where it cannot fold, and GLOB looks at what is left.
        rough = "".join(letter if letter.isascii() or len(_cases(letter)) == 1 else "_" for letter in escaped)
        like = f"{column} LIKE %s ESCAPE '\\'", (*parameters, f"%{rough}%")
        if rough == escaped:
            return like
        exact = "".join(f"[{cases}]" if len(cases) > 1 or cases in "*?[" else cases for cases in map(_cases, text))
        return f"({like[0]} AND {column} GLOB %s)", (*like[1], *parameters, f"*{exact}*")

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} ~ %s", (*parameters, in_any_case(pack(self.rhs)))


def in_any_case(text: str) -> str:
    """What `mentions` matches, as a regular expression that Python and PostgreSQL both read."""
    return "".join(f"[{cases}]" if len(cases) > 1 else re.escape(cases) for cases in map(_cases, text))


def _cases(letter: str) -> str:
    # No letter's upper() or lower() leads to these two.
    strays = {stray for stray in "ςẞ" if stray.casefold() == letter.casefold()}
    forms = {letter, letter.lower(), letter.upper(), letter.upper().lower(), *strays}
    return "".join(sorted(form for form in forms if len(form) == 1))
