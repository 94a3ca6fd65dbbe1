from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db.backends.sqlite3 import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.is_in_memory_db():
            with suppress(OSError):  # it exists, or SQLite will say what is wrong
                Path(conn_params["database"]).resolve().touch(0o600, exist_ok=False)
        return super().get_new_connection(conn_params)
