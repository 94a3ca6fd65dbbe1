"""Writes the card with which `quick_check` answers the other hooks of a turn. Its date is that of the last of them."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from trunkline import local
from trunkline.atomic_write import replace_file
from trunkline.harness.base import Moment
from trunkline.harness.kinds import HARNESSES
from trunkline.harness.quick_check import card_path, stamp, surroundings
from trunkline.identity import machine, seats, sessions
from trunkline.identity.profiles import profiles_path
from trunkline.transport.trust import USUAL

if TYPE_CHECKING:
    from trunkline.harness.hook_state import Run
    from trunkline.identity import Identity
    from trunkline.identity.sessions import Session

KEPT_SECONDS = 24 * 3600  # for that of a turn that never ended


class Route(TypedDict):
    host: str
    port: int
    authority: str
    target: str
    trust: dict[str, str]
    local: tuple[str, list[int]] | None  # the local server's record, with its stamp


class HeldSeat(TypedDict):
    path: str
    seconds: float  # after its last renewal, for which it counts as held


class Card(Route):
    event: str
    surroundings: int
    files: dict[str, list[int]]  # those that chose the agent, with their stamps
    seat: HeldSeat | None
    token: str | None  # one that is in a variable stays there
    told: int
    told_sent_at: int


def leave(session: Session, identity: Identity, run: Run) -> None:
    """Only for a session at work that needs to hear of nothing but new mail."""
    is_plain = run.worked_at and not (run.needs_briefing or run.compacted)
    if not (is_plain and len(sessions.recorded(session.name)) == 1 and (route := _route(identity))):
        return
    card: Card = {
        **route,
        "event": HARNESSES[session.harness].events[Moment.TOOL],
        "surroundings": surroundings(),
        "files": {str(file): stamp(str(file)) for file in (session.path, profiles_path(), machine.machine_path())},
        "seat": identity.seat and {"path": str(identity.seat.path), "seconds": seats.TRUSTED_SECONDS},
        "token": identity.token if identity.name else None,
        "told": max(run.told, run.briefed),
        "told_sent_at": run.told_sent_at,
    }
    path, content = Path(card_path(session.name)), json.dumps(card).encode()
    with suppress(OSError):
        is_new = not path.exists()
        if is_new or path.read_bytes() != content:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(path, content, mode=0o600)
        if is_new:
            os.utime(path, (0, 0))  # no quick check has used it yet
            _forget_old(path.parent)


def withdraw(session: Session) -> None:
    with suppress(OSError):
        Path(card_path(session.name)).unlink()


def _route(identity: Identity) -> Route | None:
    """None where it takes httpx to reach the server: through a proxy, or by the public CAs."""
    import httpx

    from trunkline.local.transport import is_local
    from trunkline.transport.network import clean_url, proxy_for

    url, record = clean_url(identity.url), None
    if is_local(url):
        record = (str(local.Folder().record), stamp(str(local.Folder().record)))
        if sys.platform == "win32" or not (running := local.running()):
            return None
        url = running.url
    parsed = httpx.URL(f"{url}/api/inbox/summary")
    if proxy_for(url) or (parsed.scheme == "https" and identity.trust == USUAL):
        return None
    return {
        "host": parsed.raw_host.decode(),
        "port": parsed.port or (443 if parsed.scheme == "https" else 80),
        "authority": parsed.netloc.decode(),
        "target": parsed.raw_path.decode(),
        "trust": identity.trust.stored(),
        "local": record,
    }


def _forget_old(folder: Path) -> None:
    for path in folder.iterdir():
        if time.time() - path.stat().st_ctime > KEPT_SECONDS:
            path.unlink()
