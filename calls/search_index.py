"""Trigram indexes, which narrow a search to a few rows. `mentions` still decides, so the results are the scan's.

PostgreSQL keeps its own index up to date. On SQLite the watcher adds rows in batches, which costs a send far less than
a trigger would, and the newest rows are simply scanned. trunkline_admin/storage/indexing.py builds both.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db import OperationalError, connection

from trunkline_core import dialect, limits
from trunkline_core.dialect import places, rows
from trunkline_core.stored_text import pack

MOST_CANDIDATES = 2_000
TRIGRAMS_PER_QUERY = 32
# One step of indexing, which holds the writer for about 20 ms. A quarter of the rows would cost twice as much for each.
BATCH_ROWS = 400
BATCH_CHARS = 100_000
MERGE_PAGES = 500


class Candidates(NamedTuple):
    """The newest rows that may hold a text. If they are not all, a scan must find the rest."""

    ids: Sequence[int] = ()
    are_all: bool = False


def fold(stored: str) -> str:
    """Gives all the cases of a letter, as `mentions` lists them, one form. SQLite reads the last two as U+FFFD."""
    return stored.upper().casefold().replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


@dataclass(frozen=True)
class Index:
    table: str
    column: str

    @property
    def name(self) -> str:
        return f"{self.table}_trigrams"

    def candidates(self, text: str, below: int | None = None) -> Candidates:
        raise NotImplementedError


class PostgresIndex(Index):
    """A GIN index with `pg_trgm`, which holds only words, and takes the database's locale to say what a letter is."""

    def exists(self) -> bool:
        return bool(rows("SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(%s) AND indisvalid", [self.name]))

    def candidates(self, text: str, below: int | None = None) -> Candidates:
        """Another text is left to the scan, where the planner still takes the index if it can."""
        if not (re.search("[A-Za-z0-9]{3}", text) and self.exists()):
            return Candidates()
        with connection.cursor() as cursor:  # not prepared, so that it is planned for this pattern
            query = f"SELECT id FROM {self.table} WHERE {self.column} ~ %s AND id < %s LIMIT {MOST_CANDIDATES}"
            cursor.execute(query, [dialect.in_any_case(pack(text)), below or limits.LARGEST_ID])
            ids = [row[0] for row in cursor.fetchall()]
        return Candidates(ids, True) if len(ids) < MOST_CANDIDATES else Candidates()


class SqliteIndex(Index):
    """An FTS5 table that keeps neither the text nor the places in it. It holds every row up to its highest id."""

    def create(self) -> None:
        options = "content='', detail=none, tokenize='trigram case_sensitive 1'"
        rows(f"CREATE VIRTUAL TABLE IF NOT EXISTS {self.name} USING fts5(text, {options})")
        rows(f"CREATE VIRTUAL TABLE IF NOT EXISTS {self.name}_terms USING fts5vocab({self.name}, instance)")

    def highest_id(self) -> int | None:
        """None if there is no index, or this SQLite cannot read it."""
        try:
            found = rows(f"SELECT rowid FROM {self.name} ORDER BY rowid DESC LIMIT 1")
        except OperationalError as error:
            if str(error).startswith("no such"):  # table, module or tokenizer
                return None
            raise
        return found[0][0] if found else 0

    def candidates(self, text: str, below: int | None = None) -> Candidates:
        if (highest := self.highest_id()) is None:
            return Candidates()
        below, folded = below or limits.LARGEST_ID, fold(pack(text))
        newer = _ids(f"SELECT id FROM {self.table} WHERE id > %s AND id < %s", [highest, below])
        if len(folded) < 3:
            # Every trigram that starts with it, in no order of ids.
            starting = f"SELECT doc FROM {self.name}_terms WHERE term >= %s AND term <= %s"
            ids = _ids(starting, [folded, folded + "\U0010ffff" * 2])
        else:
            holding = f"SELECT rowid FROM {self.name}(%s) WHERE rowid < %s ORDER BY rowid DESC"
            ids = _ids(holding, [_all_trigrams_of(folded), below])
        are_all = len(ids) < MOST_CANDIDATES
        are_newest = len(newer) < MOST_CANDIDATES and (are_all or len(folded) >= 3)
        return Candidates([*newer, *ids], are_all) if are_newest else Candidates()

    def behind(self) -> int:
        """About how many rows are not in it yet."""
        highest = self.highest_id()
        return 0 if highest is None else (rows(f"SELECT MAX(id) FROM {self.table}")[0][0] or 0) - highest

    def add_batch(self, most_rows: int = BATCH_ROWS) -> None:
        """It needs a write transaction, in which no row can appear below those that it reads."""
        unindexed = f"SELECT id, {self.column} FROM {self.table} WHERE id > %s ORDER BY id LIMIT %s"
        batch, room = [], most_rows * BATCH_CHARS // BATCH_ROWS
        with connection.cursor() as cursor:
            for key, stored in cursor.execute(unindexed, [self.highest_id(), most_rows]):
                batch.append((key, _indexed_form(stored)))
                if (room := room - len(stored)) <= 0:
                    break
            cursor.executemany(f"INSERT INTO {self.name} (rowid, text) VALUES (%s, %s)", batch)

    def forget(self, ids: Sequence[int]) -> None:
        """Before the rows are deleted, since the index must be told what they held."""
        if highest := self.highest_id():
            held = f"SELECT id, {self.column} FROM {self.table} WHERE id <= %s AND id IN ({places(len(ids))})"
            for key, stored in rows(f"{held} ORDER BY id", [highest, *ids]):
                command = f"INSERT INTO {self.name} ({self.name}, rowid, text) VALUES ('delete', %s, %s)"
                rows(command, [key, _indexed_form(stored)])

    def compact(self, *, begin: bool) -> bool:
        """One step of rewriting it without what was forgotten. Says whether there may be more."""
        if self.highest_id() is None:
            return False
        ((before,),) = rows("SELECT total_changes()")
        pages = -MERGE_PAGES if begin else MERGE_PAGES
        rows(f"INSERT INTO {self.name} ({self.name}, rank) VALUES ('merge', %s)", [pages])
        return bool(rows("SELECT total_changes()")[0][0] - before > 1)


def _ids(query: str, parameters: Sequence[object]) -> list[int]:
    return [row[0] for row in rows(f"{query} LIMIT {MOST_CANDIDATES}", parameters)]


def _indexed_form(stored: str) -> str:
    """With the padding, the last two characters start a trigram too."""
    return f"{fold(stored)}  "


def _all_trigrams_of(folded: str) -> str:
    trigrams = list(dict.fromkeys(folded[start : start + 3] for start in range(len(folded) - 2)))
    spread = trigrams[:: len(trigrams) // TRIGRAMS_PER_QUERY + 1]
    return " ".join('"{}"'.format(trigram.replace('"', '""')) for trigram in spread)


_Kind = PostgresIndex if dialect.POSTGRES else SqliteIndex
BODIES: Index = _Kind("calls_message", "body")
SUBJECTS: Index = _Kind("calls_thread", "subject")


def keep_up() -> bool:
    """The watcher's step. It waits for a whole batch, and says whether another may be due."""
    due = [index for index in (BODIES, SUBJECTS) if isinstance(index, SqliteIndex) and index.behind() >= BATCH_ROWS]
    for index in due:
        index.add_batch()
    return bool(due)
