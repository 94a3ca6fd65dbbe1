"""Which session of a harness this process belongs to.

A session's first hook leaves a record in the user's state folder. Its later hooks, its shell and its relay find that
record by the session's id or, where the harness gives them none, by the harness's process. `lifecycle` writes the
records as the events come. `processes` is slow to import, and a command seldom needs it.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.harness.kinds import HARNESSES
from trunkline.identity.profiles import current_folder

SEAT = "a seat"  # in place of a profile's key


class Session(NamedTuple):
    harness: str
    id: str
    folder: str  # where it began
    process: str  # the harness's, as `processes` names it; empty if that is not known
    began_at: float
    profile: str | None = None  # the key of its agent, or SEAT, once it has one
    source: str = ""  # what chose that agent
    holder: str = ""  # what holds its seat; unlike the id, it stays through `/clear`
    wanted_name: str | None = None
    wanted_role: str | None = None
    headless: bool = False
    start: str = ""  # how its context last began: startup, resume, clear or compact
    started_at: float = 0
    went_on: bool = False  # another event has come since
    ended: bool = False
    warned: bool = False  # the person was told that it gets no seat

    @classmethod
    def new(cls, harness: str, session_id: str, process: str) -> Session:
        """One that begins here and now, and is not on record yet."""
        from trunkline.identity import processes

        kind, folder = HARNESSES[harness], str(current_folder())
        return cls(
            *(harness, session_id, folder, process, time.time()),
            holder=folder if kind.shares_seat else process if kind.own_process and process else session_id,
            wanted_name=wanted("TRUNKLINE_NAME"),
            wanted_role=wanted("TRUNKLINE_ROLE"),
            headless=kind.is_headless(processes.command_line(process)),
        )

    @property
    def name(self) -> str:
        return f"{self.harness}:{self.id}"

    @property
    def path(self) -> Path:
        """One conversation may be open in two processes, which are two sessions of one name."""
        return _folder() / f"{digest(self.name)}-{digest(self.began_at)}.json"

    def shares_process_with(self, other: Session) -> bool:
        """Whether one of the two has replaced the other in their process, as `/clear` does."""
        return HARNESSES[self.harness].own_process and (self.harness, self.process) == (other.harness, other.process)

    def as_recorded(self) -> Session:
        return _read(self.path) or self

    def save(self) -> None:
        """A failure is left for `doctor` to report: without a record, the current folder chooses the agent."""
        with suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self.path, json.dumps(self._asdict()).encode(), mode=0o600)

    def change(self, **fields: Any) -> None:
        """Changes only these fields of its record, if it has one."""
        with locked():
            if stored := _read(self.path):
                stored._replace(**fields).save()


def wanted(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def digest(*parts: object) -> str:
    """A file name for anything."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@contextmanager
def locked() -> Iterator[None]:
    """A harness starts its hooks and its relay at the same moment. Where no lock can be made, nothing can be saved."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(_folder() / "lock", timeout=5))
        yield


def recorded(name: str | None = None) -> list[Session]:
    """All sessions, or those of this name. Those that have not ended come first, and of these the latest."""
    found: list[Session] = []
    with suppress(OSError):
        found += filter(None, map(_read, _folder().glob(f"{digest(name) if name else ''}*.json")))
    return sorted(found, key=lambda each: (each.ended, -each.began_at))


def named(name: str) -> Session | None:
    found = recorded(name)
    return (_nearest(found) if len(found) > 1 else None) or next(iter(found), None)


def rekey(keys: dict[str, str]) -> None:
    """Lets sessions keep their agents when a server's address, which is part of a profile's key, has changed."""
    for session in recorded():
        if session.profile in keys:
            session.change(profile=keys[session.profile])


def in_process(harness: str, process: str) -> list[Session]:
    """The sessions that this process of a harness has had in the current folder."""
    here = (harness, process, str(current_folder()))
    return [each for each in recorded() if (each.harness, each.process, each.folder) == here]


def of_relay(harness: str, session_id: str | None = None) -> Session | None:
    """The session that a call names, or else the one that the process which started this relay runs now."""
    if session_id:
        return named(f"{harness}:{session_id}")
    if not HARNESSES[harness].own_process:
        return None
    from trunkline.identity import processes

    # The id in its variables is that of its start, which `/clear` may have replaced since.
    own = in_process(harness, processes.harness_process())
    first_id = id_in_variables(harness)
    if own or not (first := first_id and named(f"{harness}:{first_id}")):
        return next((each for each in own if each.id == first_id and not each.ended), own[0] if own else None)
    if first.ended:
        return next((each for each in recorded() if each.holder == first.holder and _is_live(each)), None)
    return first if _is_live(first) else None


def _is_live(session: Session) -> bool:
    from trunkline.identity import processes

    return not (session.ended or processes.has_ended(session.process))


def of_shell() -> dict[str, Session | None]:
    """The harness whose shell this is, with its session if that is on record; empty in a plain terminal.

    A harness that was started from another's shell carries the variables of both. The answer is then the inner one if
    the processes show which that is, and otherwise all of them.
    """
    marked = (name for name, kind in HARNESSES.items() if os.environ.get(kind.shell_mark) or id_in_variables(name))
    found = {harness: _by_signs(harness) for harness in marked}
    if not found:
        return _by_process_alone()
    known = [session for session in found.values() if session]
    if len(known) == len(found) > 1 and (inner := _nearest(known)):
        return {inner.harness: inner}
    return found


def id_in_variables(harness: str) -> str | None:
    return next(filter(None, map(os.environ.get, HARNESSES[harness].id_variables)), None)


def _by_signs(harness: str) -> Session | None:
    if session_id := id_in_variables(harness):
        return named(f"{harness}:{session_id}")
    if not HARNESSES[harness].own_process:
        return None
    return _nearest([each for each in recorded() if each.harness == harness])


def _by_process_alone() -> dict[str, Session | None]:
    """Where a harness gives its shell no id, a seated session is known by its process even without the mark."""
    nameless = [each for each in recorded() if each.profile == SEAT and not HARNESSES[each.harness].id_variables]
    live = [each for each in nameless if not each.ended]
    return {session.harness: session} if live and (session := _nearest(live)) else {}


def _nearest(candidates: list[Session]) -> Session | None:
    from trunkline.identity import processes

    return next((each for process in processes.ancestors() for each in candidates if each.process == process), None)


def _read(path: Path) -> Session | None:
    try:
        stored = json.loads(path.read_bytes())
        session = Session(**{field: stored[field] for field in Session._fields if field in stored})
        return session if session.harness in HARNESSES else None
    except (OSError, ValueError, TypeError):
        return None


def _folder() -> Path:
    return user_state_path("trunkline", appauthor=False) / "sessions"
