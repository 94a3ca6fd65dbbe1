"""Which session of a harness this process belongs to.

A session's first hook leaves a record in the user's state folder. Its later hooks, its shell and its relay find that
record by the session's id or, where the harness gives them none, by the harness's process. Only the latter needs
`processes`, which is slow to import.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.harness.kinds import HARNESSES
from trunkline.identity.profiles import current_folder

KEPT_SECONDS = 24 * 3600  # the least age at which the record of a process that has ended is deleted


class Session(NamedTuple):
    harness: str
    id: str
    folder: str  # where it began
    process: str  # the harness's, as `processes` names it
    began_at: float
    profile: str | None = None  # the key of its agent, once it has one
    source: str = ""  # what chose that agent

    @property
    def name(self) -> str:
        return f"{self.harness}:{self.id}"

    def shares_process_with(self, other: "Session") -> bool:
        """Whether one of the two has replaced the other in their process, as `/clear` does."""
        return HARNESSES[self.harness].own_process and (self.harness, self.process) == (other.harness, other.process)

    def save(self) -> None:
        """A failure is left for `doctor` to report: without a record, the current folder chooses the agent."""
        with suppress(OSError):
            path = _path(self.name)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(path, json.dumps(self._asdict()).encode(), mode=0o600)


def named(name: str) -> Session | None:
    return _read(_path(name))


def rekey(keys: dict[str, str]) -> None:
    """Lets sessions keep their agents when a server's address, which is part of a profile's key, has changed."""
    for session in _recorded():
        if session.profile in keys:
            session._replace(profile=keys[session.profile]).save()


def of_hook(harness: str, session_id: str, *, launched: bool = False) -> Session:
    """The session of an event, recorded if it is new. One that was `launched`, also to resume, begins afresh."""
    if not launched and (known := named(f"{harness}:{session_id}")):
        return known
    from trunkline.identity import processes

    session = Session(harness, session_id, str(current_folder()), processes.harness_process(), time.time())
    if not launched and (earlier := of_relay(harness)):
        session = session._replace(profile=earlier.profile, source=earlier.source)
    session.save()
    for old in _recorded():
        if time.time() - old.began_at > KEPT_SECONDS and processes.has_ended(old.process):
            with suppress(OSError):
                _path(old.name).unlink()
    return session


def of_relay(harness: str) -> Session | None:
    """The latest session in this folder of the process that started this one."""
    if not HARNESSES[harness].own_process:
        return None
    from trunkline.identity import processes

    wanted = (harness, processes.harness_process(), str(current_folder()))
    return next((each for each in _recorded() if (each.harness, each.process, each.folder) == wanted), None)


def of_shell() -> dict[str, Session | None]:
    """The harness whose shell this is, with its session if that is on record; empty in a plain terminal.

    A harness that was started from another's shell carries the variables of both. The answer is then the inner one if
    the processes show which that is, and otherwise all of them.
    """
    found = {harness: _by_signs(harness) for harness, kind in HARNESSES.items() if os.environ.get(kind.shell_mark)}
    recorded = [session for session in found.values() if session]
    if len(recorded) == len(found) > 1 and (inner := _nearest(recorded)):
        return {inner.harness: inner}
    return found


def _by_signs(harness: str) -> Session | None:
    kind = HARNESSES[harness]
    if session_id := next(filter(None, map(os.environ.get, kind.id_variables)), None):
        return named(f"{harness}:{session_id}")
    return _nearest([each for each in _recorded() if each.harness == harness]) if kind.own_process else None


def _nearest(candidates: list[Session]) -> Session | None:
    from trunkline.identity import processes

    return next((each for process in processes.ancestors() for each in candidates if each.process == process), None)


def _recorded() -> list[Session]:
    """The latest first."""
    return sorted(filter(None, map(_read, _folder().glob("*.json"))), key=lambda each: each.began_at, reverse=True)


def _read(path: Path) -> Session | None:
    try:
        stored = json.loads(path.read_bytes())
        return Session(*(stored[field] for field in Session._fields))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _folder() -> Path:
    return user_state_path("trunkline", appauthor=False) / "sessions"


def _path(name: str) -> Path:
    return _folder() / f"{hashlib.sha256(ascii(name).encode()).hexdigest()[:24]}.json"
