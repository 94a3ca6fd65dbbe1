"""Takes, renews and leaves seats with this machine's key.

A seat that is held has a file in the user's state folder, with its token. The file's date is that of the last renewal,
so a session's hooks, relay and shell ask the server only when nobody has renewed the seat of late.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Unpack

from platformdirs import user_state_path

from trunkline import local
from trunkline.atomic_write import replace_file
from trunkline.errors import LASTING, TrunklineError
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import machine, repositories, sessions
from trunkline.identity.machine import Machine
from trunkline.identity.profiles import current_folder

if TYPE_CHECKING:
    from trunkline.identity.seating import State, Wish
    from trunkline.identity.sessions import Session
    from trunkline.shapes import Seated
    from trunkline.transport.connection import Connection

SHELL = "shell"
TRUSTED_SECONDS = 30  # of the 45 that a hold lasts
NEGLECTED_SECONDS = 22  # a relay or a waiter would have renewed it by then
ABANDONED_SECONDS = 3600


class Seat(NamedTuple):
    server: Machine
    name: str
    token: str
    roles: tuple[str, ...]
    harness: str
    folder: str
    holder: str = ""
    conversation: str | None = None
    process: str | None = None  # whose end frees it; None if sessions share it
    is_left: bool = False  # the server may not know yet
    namespace: str | None = None  # the one in which `process` can be seen

    def __repr__(self) -> str:
        return f"Seat({self.name!r})"

    @property
    def path(self) -> Path:
        return _path(self.server, self.harness, self.holder)

    def age(self) -> float:
        """Seconds since it was last renewed."""
        try:
            return abs(time.time() - self.path.stat().st_mtime)
        except OSError:
            return float("inf")


def current_server() -> Machine:
    return machine.in_use() or Machine("", local.URL, local.machine_key())


def of(session: Session) -> Seat | None:
    """The seat that this session had last, which it may have lost since."""
    server = current_server()
    seat = _read(server, _path(server, session.harness, session.holder))
    return seat if seat and not seat.is_left else None


def held() -> list[Seat]:
    return [seat for seat in _saved(current_server()) if not seat.is_left]


def take(session: Session | None, *, in_background: bool = False, refused: str | None = None) -> Seat:
    """The seat of a session, or with None that of plain terminals. `refused` is a token that no longer works."""
    server = current_server()
    if server.url == local.URL and not in_background:
        local.start(wait=0)
    if session is None:
        folder = str(current_folder())
        wish = _wish(SHELL, folder, sessions.wanted("TRUNKLINE_NAME"), sessions.wanted("TRUNKLINE_ROLE"))
        seated = _ask_for(server, wish)
        look_after_all()
        seat_latecomers()
        return Seat(server, seated["name"], seated["token"], tuple(seated["roles"]), SHELL, wish["folder"])
    is_shared = HARNESSES[session.harness].shares_seat
    conversation, process = (None, None) if is_shared else (session.id or None, session.process or None)
    known = of(session)
    is_current = known and (known.conversation, known.process) == (conversation, process)
    if known and is_current and known.token != refused and known.age() < TRUSTED_SECONDS:
        look_after_all(but=known.path)
        return known
    wish = _wish(session.harness, session.folder, session.wanted_name, session.wanted_role)
    # What a session has left running behind it is nobody to hand mail to.
    wish["headless"] = session.headless or session.ended
    wish["session"], wish["conversation"] = sessions.digest(session.harness, session.holder), conversation
    # A seat must be free right after its session has crashed, and never while that lives.
    for other in _saved(server):
        if other.path != _path(server, session.harness, session.holder):
            _look_after(other)
    seated = _ask_for(server, wish)
    place = (session.harness, wish["folder"], session.holder, conversation, process)
    seat = Seat(server, seated["name"], seated["token"], tuple(seated["roles"]), *place)
    _save(seat := seat._replace(namespace=_namespace_showing(process, known)))
    return seat


def look_after_all(but: Path | None = None) -> None:
    """Stands in for the relay and the waiter of any session on this machine that has neither."""
    with suppress(TrunklineError):
        for seat in _saved(current_server()):
            if seat.path != but and seat.age() > NEGLECTED_SECONDS:
                _look_after(seat)


def seat_latecomers(process: str | None = None) -> None:
    """Seats the sessions, or those of one process, whose start found the server down and that have been idle since."""
    for session in sessions.recorded():
        is_waiting = session.profile == sessions.SEAT and not (session.went_on or session.ended or session.warned)
        if is_waiting and process in (None, session.process) and not of(session):
            from trunkline.identity import processes

            if processes.is_running(session.process):
                with suppress(TrunklineError):  # its next hook reports a refusal
                    take(session, in_background=True)


def renew(seat: Seat, **state: Unpack[State]) -> None:
    """Keeps the seat, and says how its session is. One that is lost is forgotten, so that it is taken anew."""
    from trunkline.identity import seating

    state["branch"] = repositories.branch(Path(seat.folder))
    try:
        with _connection(seat.server, seat.token) as line:
            is_held = seating.renew(line, **state)["held"]
    except TrunklineError as error:
        if error.code not in LASTING:
            return  # the next renewal may come in time, or else takes it back
        is_held = False
    if not is_held:
        _forget(seat)
    elif _is_saved(seat):
        with suppress(OSError):
            os.utime(seat.path)


def leave(seat: Seat) -> None:
    """If the server cannot be told, the hold runs out, or the next session on this machine tells it."""
    if _is_saved(seat):
        _save(seat._replace(is_left=True))
    if seat.server.url != local.URL or local.running():
        with suppress(TrunklineError):
            _report_left(seat)


def _look_after(seat: Seat) -> None:
    """Leaves it for a session that has died, and renews it for one that runs. To a sandbox, all seem to have died."""
    from trunkline.identity import processes

    can_tell = seat.namespace == processes.namespace() or seat.age() > ABANDONED_SECONDS
    if seat.is_left or (seat.process and can_tell and processes.has_ended(seat.process)):
        _report_left(seat)
    elif seat.process and seat.age() > NEGLECTED_SECONDS and processes.is_running(seat.process):
        renew(seat)


def _namespace_showing(process: str | None, known: Seat | None) -> str | None:
    from trunkline.identity import processes

    if process and not processes.has_ended(process):
        return processes.namespace()
    return known.namespace if known else None


def _report_left(seat: Seat) -> None:
    from trunkline.identity import seating

    try:
        with _connection(seat.server, seat.token) as line:
            seating.leave(line)
    except TrunklineError as error:
        if error.code not in LASTING:
            raise
    _forget(seat)


def _wish(harness: str, folder: str, name: str | None, role: str | None) -> Wish:
    checkout = repositories.checkout_of(Path(folder))
    return {
        "harness": harness,
        "folder": str(checkout.top),
        "repository": str(checkout.repository),
        "repositoryId": checkout.id,
        "worktrees": None if harness == SHELL else [str(top) for top in repositories.worktrees(checkout.top)],
        "origin": checkout.origin and sessions.digest(checkout.origin),
        "branch": repositories.branch(checkout.top),
        "name": name,
        "role": role,
    }


def _ask_for(server: Machine, wish: Wish) -> Seated:
    from trunkline.identity import seating

    with _connection(server, None, retry_seconds=3) as line:
        return seating.take(line, server.key, **wish)


@contextmanager
def _connection(server: Machine, token: str | None, retry_seconds: float = 0) -> Iterator[Connection]:
    from trunkline.transport.connection import Connection

    line = Connection(server.url, token, retry_seconds, server.trust)
    with line.http:
        yield line


def _save(seat: Seat) -> None:
    """Without its file, as in a sandbox, the seat is only asked for more often."""
    with suppress(OSError):
        seat.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(seat.path, json.dumps(seat[1:]).encode(), mode=0o600)


def _is_saved(seat: Seat) -> bool:
    saved = _read(seat.server, seat.path)
    return saved is not None and saved.token == seat.token


def _forget(seat: Seat) -> None:
    if _is_saved(seat):
        with suppress(OSError):
            seat.path.unlink()


def _saved(server: Machine) -> list[Seat]:
    return [seat for path in _folder(server).glob("*.json") if (seat := _read(server, path))]


def _read(server: Machine, path: Path) -> Seat | None:
    try:
        seat = Seat(server, *json.loads(path.read_bytes()))
        return seat._replace(roles=tuple(seat.roles))
    except (OSError, ValueError, TypeError):
        return None


def _folder(server: Machine) -> Path:
    return user_state_path("trunkline", appauthor=False) / "seats" / sessions.digest(server.key)


def _path(server: Machine, harness: str, holder: str) -> Path:
    return _folder(server) / f"{sessions.digest(harness, holder)}.json"
