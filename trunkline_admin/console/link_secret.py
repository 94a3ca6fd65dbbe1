"""Lets a second `admin console` make a sign-in link for the console that is running.

That console keeps the secret behind its links in a file that only its user can read, and holds a lock while it runs.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path

LOCK_WAIT_SECONDS = 5


@contextmanager
def shared(console: str, secret: str) -> Iterator[None]:
    """Offers the secret while the block runs. The console also serves where the file cannot be written."""
    file = _file(console)
    with ExitStack() as cleanup:
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)
            cleanup.callback(file.unlink, missing_ok=True)
            file.write_text(secret)
            cleanup.enter_context(_lock(file).acquire(LOCK_WAIT_SECONDS))
        except OSError as error:
            print(f"warning: cannot write {file} ({error.strerror}): a new link will need a restart", file=sys.stderr)
        yield


def of_running(console: str) -> str | None:
    """The secret of that console, or None if it does not run as this user."""
    file = _file(console)
    try:
        secret = file.read_text()
        with _lock(file).acquire(blocking=False):
            return None  # a console that was killed left the file
    except Timeout:
        return secret
    except OSError:
        return None


def _file(console: str) -> Path:
    return user_state_path("trunkline", appauthor=False) / "consoles" / console


def _lock(file: Path) -> FileLock:
    return FileLock(file.with_suffix(".lock"))
