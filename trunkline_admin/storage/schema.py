"""Tells whose database this is, and brings one of ours up to date."""

import pkgutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from importlib import import_module
from typing import Any

from django.core.management import CommandError
from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import ConnectionHandler

APPS = ("phonebook", "calls", "trunkline_admin")
TABLES_OF_0_2 = {"agents", "invites", "threads", "messages", "cursors"}
LEDGER = "django_migrations"
MIGRATION_LOCK = 4747

Query = Callable[[str], list[Any]]


class State(Enum):
    CURRENT = auto()
    # Of an earlier release.
    BEHIND = auto()
    EMPTY = auto()
    OF_0_2 = auto()


def recognise(tables: Collection[str], query: Query, place: str) -> State:
    """Only reads. Raises CommandError for a database that we must not touch."""
    applied = {(app, name) for app, name in query(f"SELECT app, name FROM {LEDGER}")} if LEDGER in tables else set()
    known = _known_migrations()
    if applied & known:
        if any(app in APPS for app, _ in applied - known):  # a settings module may have added apps
            raise CommandError(f"{place} is from a newer release of Trunkline: upgrade, or restore an earlier backup")
        return State.CURRENT if applied >= known else State.BEHIND
    if not applied and TABLES_OF_0_2.issubset(tables):
        return State.OF_0_2
    if applied or set(tables) - {LEDGER}:
        raise CommandError(f"{place} is a database of another program: name a new or empty one")
    return State.EMPTY


def state_of(database: BaseDatabaseWrapper, place: str) -> State:
    return recognise(database.introspection.table_names(), querying(database), place)


def lock_for_migrating(database: BaseDatabaseWrapper) -> None:
    """Until the end of the transaction. On SQLite that itself is the lock."""
    if database.vendor == "postgresql":
        querying(database)(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")


def migrate(database: BaseDatabaseWrapper) -> None:
    """All or nothing: by itself, Django commits a migration before it records it."""
    from django.db.migrations.executor import MigrationExecutor

    # SQLite takes the switch for foreign keys only outside a transaction.
    with database.constraint_checks_disabled(), transaction.atomic(database.alias):
        executor = MigrationExecutor(database)
        executor.migrate([node for node in executor.loader.graph.leaf_nodes() if node[0] in APPS])


@contextmanager
def as_if_migrated(database: BaseDatabaseWrapper) -> Iterator[None]:
    """One of an earlier release has today's tables within the block, and is as it was afterwards."""
    if state_of(database, database.settings_dict["NAME"]) is State.CURRENT:
        yield
        return
    with database.constraint_checks_disabled(), transaction.atomic(database.alias):
        lock_for_migrating(database)
        migrate(database)
        yield
        transaction.set_rollback(True, database.alias)


@contextmanager
def other_database(configuration: dict[str, Any]) -> Iterator[BaseDatabaseWrapper]:
    """A connection to a database that the settings do not name."""
    database = connections["other"] = ConnectionHandler({"default": {}, "other": configuration})["other"]
    try:
        yield database
    finally:
        database.close()
        del connections["other"]


@contextmanager
def short_turn(rest: float = 1) -> Iterator[None]:
    """A transaction, then `rest` times as long a pause: SQLite's lock has no queue, so a server must find it free."""
    with transaction.atomic():
        started = time.monotonic()
        yield
    time.sleep(rest * (time.monotonic() - started))


def querying(database: BaseDatabaseWrapper) -> Query:
    def query(sql: str) -> list[Any]:
        with database.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

    return query


def _known_migrations() -> set[tuple[str, str]]:
    """From the file names: loading them would slow every admin verb."""
    return {
        (app, module.name)
        for app in APPS
        for module in pkgutil.iter_modules(import_module(f"{app}.migrations").__path__)
    }
