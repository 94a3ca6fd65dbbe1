"""SQLite databases as files: creating them for their owner only, and having one to ourselves."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from django.core.management import CommandError

COMPANIONS = ("-wal", "-shm", "-journal")
# Long enough for an admin verb to finish; a server never lets go.
EXCLUSIVE_WAIT_SECONDS = 3


def beside(file: Path, suffix: str) -> Path:
    return file.with_name(file.name + suffix)


def create(file: Path) -> None:
    """Raises FileExistsError. SQLite gives the WAL the mode of its database."""
    file.touch(0o600, exist_ok=False)


def make_private(file: Path) -> None:
    """Leaves the database and its companions to their owner, where files have such modes."""
    for each in (beside(file, suffix) for suffix in ("", *COMPANIONS) if os.name == "posix"):
        with suppress(FileNotFoundError):
            if each.stat().st_mode & 0o077:
                each.chmod(0o600)


def connect(file: Path, *, mode: str = "rw", timeout: float = 0) -> closing[sqlite3.Connection]:
    """Never creates the file."""
    return closing(sqlite3.connect(f"{file.as_uri()}?mode={mode}", timeout=timeout, isolation_level=None, uri=True))


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


@contextmanager
def exclusively(file: Path, refusal: str) -> Iterator[sqlite3.Connection]:
    """In WAL mode even an idle connection holds a shared lock, so this notices every process that has the file open."""
    with connect(file, timeout=EXCLUSIVE_WAIT_SECONDS) as database:
        try:
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT; PRAGMA synchronous=FULL")
        except sqlite3.OperationalError as error:
            if is_busy(error):
                raise CommandError(refusal) from None
            raise
        yield database


@contextmanager
def scratch(file: Path) -> Iterator[Path]:
    """An empty database that is gone afterwards. It replaces one that a killed process left behind."""
    _remove(file)
    create(file)
    try:
        yield file
    finally:
        _remove(file)


def publish(finished: Path, name: Path) -> None:
    """Gives a finished file its name, durably. Raises FileExistsError rather than overwrite."""
    with finished.open("rb+") as content:
        os.fsync(content.fileno())
    create(name)
    finished.replace(name)
    if os.name == "posix":
        folder = os.open(name.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _remove(file: Path) -> None:
    for suffix in ("", *COMPANIONS):
        beside(file, suffix).unlink(missing_ok=True)
