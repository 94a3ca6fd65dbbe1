"""The local server's folder. The server imports this module too, so that each file's format is stated once."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError

if TYPE_CHECKING:
    from filelock import BaseFileLock

# Stands in for the local server's URL, whose port is known only while it runs.
URL = "local"
HOST = "127.0.0.1"
# Below the ports that systems give to outgoing connections, so that the one chosen stays free.
PORTS = range(20_000, 32_000)


class Saved(NamedTuple):
    """All that the server runs from."""

    enabled: bool = False
    stopped: bool = False
    # A server leaves once this is no longer the value that it started with.
    generation: str = ""
    python: str = ""
    version: str = ""
    machine: str = ""
    key: str = ""
    port: int = 0
    # What any program needs of its surroundings, as `setup` found it.
    environment: Mapping[str, str] = {}
    # The TRUNKLINE_* settings.
    variables: Mapping[str, str] = {}


class Running(NamedTuple):
    pid: int
    port: int
    version: str
    started_at: float
    generation: str
    # Whether its port for other machines is open.
    shared: bool = False

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def new_key() -> str:
    import secrets

    return f"tlm_{secrets.token_urlsafe(24)}"


class Folder:
    """By default, Trunkline's part of the user's data folder."""

    def __init__(self, path: Path | None = None) -> None:
        if path is None:
            from platformdirs import user_data_path

            path = user_data_path("trunkline", appauthor=False)
        self.path = path
        self.database, self.events = path / "trunkline.db", path / "trunkline.events.jsonl"
        self.settings, self.log = path / "local.json", path / "server.log"
        # Why the last start failed.
        self.failure = path / "failure.txt"
        self.record = path / "running.json"

    def saved(self) -> Saved:
        try:
            stored = json.loads(self.settings.read_bytes())
            saved = Saved(**{name: stored[name] for name in Saved._fields if name in stored.keys()})  # noqa: SIM118
            return saved._replace(variables={name: str(value) for name, value in saved.variables.items()})
        except (FileNotFoundError, NotADirectoryError):
            return Saved()
        except OSError as error:
            raise TrunklineError(f"cannot read {self.settings}: {error.strerror}") from None
        except (ValueError, TypeError, AttributeError):
            cure = "repair it, or delete it and run `trunkline setup`; the mail is kept"
            raise TrunklineError(f"{self.settings} is damaged: {cure}") from None

    @contextmanager
    def editing(self) -> Iterator[Saved]:
        """Gives the settings, and keeps others from changing them until the block has called `save`."""
        from filelock import FileLock

        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.settings.with_suffix(".lock"), mode=0o600):
                yield self.saved()
        except OSError as error:
            raise self.unwritable(error) from None

    def save(self, saved: Saved, **changes: Any) -> Saved:
        changed = saved._replace(**changes)
        if changed != saved:
            replace_file(self.settings, json.dumps(changed._asdict(), indent=2).encode() + b"\n", mode=0o600)
        return changed

    def unwritable(self, error: OSError) -> TrunklineError:
        cure = "in a sandbox, use the MCP tools; else make that folder writable"
        return TrunklineError(f"the local server needs to write in {self.path} ({error.strerror}): {cure}")

    def variables(self) -> dict[str, str]:
        """The settings of the server, and of `admin` on its database."""
        saved = self.saved()
        own = {"TRUNKLINE_DB": str(self.database), "TRUNKLINE_BIND": HOST, "TRUNKLINE_TLS": "off"}
        return {"TRUNKLINE_EVENTS": str(self.events), **saved.variables, **own, "TRUNKLINE_PORT": str(saved.port)}

    def server_lock(self) -> BaseFileLock:
        """Held by the one server, from before it loads until it has exited."""
        from filelock import FileLock

        return FileLock(self.path / "server.lock", mode=0o600)

    def running(self) -> Running | None:
        """The server that holds its port at this moment. What a killed one left behind does not count."""
        try:
            with self.record.open("rb") as file:
                running = Running(*json.load(file)[: len(Running._fields)])
                return running if _is_alive(running, file.fileno()) else None
        except (OSError, ValueError, TypeError, LookupError):
            return None

    def announce(self, running: Running) -> None:
        """For the server, once it listens. The system takes the lock away with the process, and so with the port."""
        replace_file(self.record, json.dumps(running).encode(), mode=0o600)
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(os.open(self.record, os.O_RDONLY), fcntl.LOCK_EX)

    def withdraw(self) -> None:
        """For the server, before it closes its port."""
        with suppress(OSError):
            self.record.unlink()


def _is_alive(running: Running, record: int) -> bool:
    """A lock is the better sign: it is seen from another process namespace, and whatever the clock does."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(running.pid).create_time() <= running.started_at
        return False
    import fcntl

    try:
        fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
