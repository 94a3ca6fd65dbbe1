from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from django.db.backends.sqlite3 import base, schema


class SchemaEditor(schema.DatabaseSchemaEditor):
    """Django alters a table by copying its rows into a new one, which would hand out the ids of pruned rows again."""

    def __enter__(self) -> Self:
        super().__enter__()
        with self.connection.cursor() as cursor:
            is_numbered = cursor.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone()
            self._last_ids = cursor.execute("SELECT name, seq FROM sqlite_sequence").fetchall() if is_numbered else []
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is None and not self.collect_sql:
            with self.connection.cursor() as cursor:
                for table, last_id in self._last_ids:
                    cursor.execute("UPDATE sqlite_sequence SET seq = MAX(seq, %s) WHERE name = %s", [last_id, table])
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    SchemaEditorClass = SchemaEditor

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.is_in_memory_db():
            with suppress(OSError):  # it exists, or SQLite will say what is wrong
                Path(conn_params["database"]).resolve().touch(0o600, exist_ok=False)
        return super().get_new_connection(conn_params)
