"""Makes the database ready for use. `serve` and every admin verb start here."""

import os
from pathlib import Path

from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from trunkline_site.core import dialect


def describe() -> str:
    """Where the data is, without a password."""
    where = connection.settings_dict
    if dialect.POSTGRES:
        return f"postgres://{where['HOST']}:{where['PORT'] or 5432}/{where['NAME']}"
    return str(where["NAME"])


def open_database() -> None:
    """Raises CommandError, with one line that names the cause and the cure."""
    if dialect.POSTGRES:
        dialect.rows("SELECT pg_advisory_lock(4747)")
        _migrate()
    else:
        file = Path(connection.settings_dict["NAME"])
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(file, os.O_RDWR | os.O_CREAT, 0o600))
        except OSError as error:
            raise CommandError(f"cannot write {file}: {error.strerror}; set TRUNKLINE_DB to another path") from None
        with FileLock(f"{file}.lock"):
            dialect.rows("PRAGMA journal_mode=WAL")
            _migrate()
    connection.close()


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, skip_checks=True)
