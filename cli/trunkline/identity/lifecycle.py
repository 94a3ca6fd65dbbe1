"""Keeps the sessions' records in step with the events of their harnesses.

An event may come twice, since a project and the user may both have our hooks, and a waiter may see one late.
"""

import time
from contextlib import suppress

from trunkline.harness.kinds import HARNESSES
from trunkline.identity import machine, processes, seats, sessions
from trunkline.identity.sessions import Session

KEPT_SECONDS = 24 * 3600  # the least age at which the record of a session that is over is deleted
SAME_START_SECONDS = 10  # how far apart two hooks may see one start
CONTINUING = ("", "clear", "compact")  # the starts that keep a session's agent; "" is any other event


def note_event(harness: str, session_id: str, start: str = "", *, by_waiter: bool = False) -> Session:
    """The session of an event. `start` is the source of an event that starts it, or starts its context anew."""
    process = processes.harness_process()
    known = _find(harness, session_id, process)
    if known and _with_event(known, process, start, by_waiter) == known:
        return known
    with sessions.locked():
        known = _find(harness, session_id, process)
        if known and (start in CONTINUING or _has_seen(known, process, start, by_waiter)):
            session = _with_event(known, process, start, by_waiter)
        else:
            session = _with_event(_begin(harness, session_id, process, start), process, start, by_waiter)
        if session != known:
            _record(session)
    return session


def note_end(harness: str, session_id: str) -> Session | None:
    """The session that has ended, if it is on record."""
    process, found = processes.harness_process(), sessions.recorded(f"{harness}:{session_id}")
    session = next((each for each in found if each.process == process), found[0] if found else None)
    if session:
        session.change(ended=True)
    return session


def has_successor(session: Session) -> bool:
    """Whether another session has taken over its seat, as after `/clear`."""
    alike = (each for each in sessions.recorded() if (each.harness, each.holder) == (session.harness, session.holder))
    return any(each.path != session.path and not each.ended for each in alike)


def note_relay(harness: str, session_id: str | None) -> Session | None:
    """The session of a tool call that came before any hook, as when the hooks are not trusted yet."""
    kind, process = HARNESSES[harness], processes.harness_process()
    if kind.shares_seat:
        return Session.new(harness, "", process)
    if not (session_id or kind.own_process):
        return None
    with sessions.locked():
        if known := sessions.of_relay(harness, session_id):
            return known
        session = _new(harness, session_id or sessions.id_in_variables(harness) or "", process)
        session.save()
    return session


def _new(harness: str, session_id: str, process: str) -> Session:
    """A shell command that came before any hook or tool call has taken the seat by the session's id."""
    session = Session.new(harness, session_id, process)
    by_id = session._replace(holder=session_id)
    seat = seats.of(by_id) if HARNESSES[harness].own_process and machine.seats_are_on() else None
    return by_id if seat and not seat.process else session


def _find(harness: str, session_id: str, process: str) -> Session | None:
    found = sessions.recorded(f"{harness}:{session_id}")
    if own := next((each for each in found if each.process == process), None):
        return own
    if not found or (HARNESSES[harness].own_process and sessions.in_process(harness, process)):
        return None  # the process has turned to a conversation that another one had
    return found[0]


def _has_seen(session: Session, process: str, start: str, by_waiter: bool) -> bool:
    is_recent = abs(time.time() - session.started_at) < SAME_START_SECONDS
    is_same = is_recent and (session.process, session.start) == (process, start)
    return is_same and (by_waiter or not (session.went_on or session.ended))


def _with_event(session: Session, process: str, start: str, by_waiter: bool) -> Session:
    if session.process != process and processes.has_ended(session.process):
        session = session._replace(process=process)
    if not start:
        return session if by_waiter else session._replace(went_on=True, ended=False)
    if _has_seen(session, process, start, by_waiter):
        return session
    started_at = max(time.time(), session.started_at + 0.001)
    return session._replace(start=start, started_at=started_at, went_on=False, ended=False)


def _begin(harness: str, session_id: str, process: str, start: str) -> Session:
    kind, session = HARNESSES[harness], _new(harness, session_id, process)
    if start in CONTINUING and (earlier := _predecessor(session, start)):
        return earlier._replace(id=session_id, began_at=session.began_at, start="", started_at=0, ended=False)
    replaces_any = kind.shares_seat or (kind.own_process and start not in ("startup", *CONTINUING))
    holders = {
        each.holder
        for each in sessions.recorded()
        if each.harness == harness and each.id != session_id and not each.ended and (each.start or each.went_on)
    }
    if session.holder in holders and not replaces_any:
        return session._replace(holder=f"{session.holder}+{session.began_at}")
    return session


def _predecessor(session: Session, start: str) -> Session | None:
    """The session that goes on under a new id. Of several that it might be, none is guessed."""
    earlier = sessions.in_process(session.harness, session.process)
    if HARNESSES[session.harness].own_process:
        return next(iter(earlier), None)
    live = [each for each in earlier if not each.ended]
    return live[0] if start == "clear" and len(live) == 1 else None


def _record(session: Session) -> None:
    """Saves it, ends the session whose place it takes, and forgets those that are long over."""
    kind = HARNESSES[session.harness]
    session.save()
    for other in sessions.recorded():
        if other.path == session.path:
            continue
        is_earlier_run = other.name == session.name and (other.process == session.process or not kind.own_process)
        is_stale = other.name == session.name or time.time() - other.began_at > KEPT_SECONDS
        if is_earlier_run or (is_stale and processes.has_ended(other.process)):
            with suppress(OSError):
                other.path.unlink()
                other.path.with_suffix(".lock").unlink()
        elif (other.harness, other.holder) == (session.harness, session.holder) and not (
            other.ended or session.ended or kind.shares_seat
        ):
            other._replace(ended=True).save()
