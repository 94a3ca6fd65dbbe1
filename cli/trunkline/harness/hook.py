"""Answer one event of a harness, read from stdin. `trunkline setup` installs this; you need not run it.

A session is briefed as it starts, and gets a fixed notice of mail that it has not been told of, with the count and the
senders. Nothing counts as shown. A failure never stops the harness: the exit code is 0.
"""

from __future__ import annotations

import argparse
from contextlib import suppress
from functools import partial
from importlib import import_module

from trunkline import local
from trunkline.commands import OK
from trunkline.errors import BAD_REPLY, CLIENT_ERROR, NO_SEAT, UNREACHABLE, TrunklineError
from trunkline.harness import quick_card
from trunkline.harness.answering import Answerer
from trunkline.harness.base import Event, Harness, Moment
from trunkline.harness.hook_state import HookState
from trunkline.harness.kinds import HARNESSES, harness_name
from trunkline.harness.patience import Patience
from trunkline.harness.quick_check import PATIENCE_SECONDS, read_event
from trunkline.identity import Identity, is_off, lifecycle, resolve
from trunkline.identity.sessions import Session
from trunkline.terminal import output, plain

EXAMPLES = """echo '{"hook_event_name": "Stop", "session_id": "1"}' | trunkline hook claude"""


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", type=harness_name, choices=HARNESSES)
    parser.add_argument("--wait", action="store_true", help="stay until mail comes, and wake the agent")


def run(args: argparse.Namespace) -> int:
    if args.wait and not HARNESSES[args.harness].can_be_woken:
        raise TrunklineError(f"{args.harness} has no way to wake an idle agent; leave out --wait")
    try:
        event = read_event() if args.event is None else args.event
        if "hook_event_name" not in event:
            raise TrunklineError("a hook needs the harness's event on stdin: a JSON object with a hook_event_name")
        return OK if is_off() else handle(HARNESSES[args.harness], event, args.as_name, wait=args.wait)
    except (TrunklineError, OSError) as error:
        output.warn(f"trunkline: {error} (see: trunkline doctor)")
        return OK


def handle(harness: Harness, event: Event, as_name: str | None = None, *, wait: bool = False) -> int:
    if (moment := harness.moment_of(event)) is None:
        return OK
    harness.enter_project()
    if moment is Moment.END:
        if session := lifecycle.note_end(harness.name, harness.session_id_of(event)):
            quick_card.withdraw(session)
            _end(session, as_name, goes_on=event.get("reason") == "clear")
        return OK
    start = {Moment.START: str(event.get("source") or "startup"), Moment.COMPACT: "compact"}.get(moment, "")
    session = lifecycle.note_event(harness.name, harness.session_id_of(event), start, by_waiter=wait)
    if wait:
        from trunkline.harness import waiter

        return waiter.wait(session, as_name, at_start=moment is Moment.START)
    if moment is not Moment.COMPACT and (not start or harness.keeps_context_of(start)):
        _answer(session, moment, as_name)
    if moment not in (Moment.PROMPT, Moment.TOOL):
        quick_card.withdraw(session)
    return OK


def _answer(session: Session, moment: Moment, as_name: str | None) -> None:
    import_module("trunkline.phone")  # the patience is for the server, and on a busy machine this could use it up
    patience, refused = Patience(PATIENCE_SECONDS), None
    while identity := _identify(session, as_name, patience, refused):
        answerer = Answerer(session, identity, moment)
        look = answerer.look(patience)
        if identity.seat and not refused and isinstance(look.news, TrunklineError) and look.news.status == 401:
            refused = identity  # another session has the seat by now
            continue
        was_working = answerer.state.read().run(session.name).is_working()
        answerer.answer(look)
        run = answerer.state.read().run(session.name)
        if moment in (Moment.PROMPT, Moment.TOOL) and not (as_name or isinstance(look.news, TrunklineError)):
            quick_card.leave(session, identity, run)
        if identity.seat and was_working != run.is_working():
            from trunkline.harness import presence

            patience.attempt(partial(presence.report, identity.seat))
        return


def _identify(session: Session, as_name: str | None, patience: Patience, refused: Identity | None) -> Identity | None:
    """None if the session gets no seat now. A refusal would leave the phone dead unnoticed, so the person hears it."""
    try:
        identity = resolve(as_name, session=session, take_seat=False)
        if not identity.seat:
            local.start_if_at(identity.url)
            return identity
    except TrunklineError as error:
        if error.code != NO_SEAT:
            raise
    seated = patience.attempt(lambda: resolve(as_name, session=session.as_recorded(), refused=refused))
    if isinstance(seated, Identity):
        return seated
    if seated.code == CLIENT_ERROR:
        raise seated
    if seated.code not in (UNREACHABLE, BAD_REPLY) and not session.warned:
        session.change(warned=True)
        HARNESSES[session.harness].tell_person(plain.escape(f"trunkline: this session has no seat: {seated.message}"))
    return None


def _end(session: Session, as_name: str | None, *, goes_on: bool) -> None:
    """A session that `goes_on` under a new id keeps its seat, as does one that has done so already."""
    try:
        identity = resolve(as_name, session=session, take_seat=False)
    except TrunklineError as error:
        if error.code == NO_SEAT:
            return
        raise
    with suppress(OSError), HookState(identity).editing() as memory:
        memory.runs.pop(session.name, None)
    if identity.seat and identity.seat.process and not (goes_on or lifecycle.has_successor(session)):
        from trunkline.identity import seats

        Patience(PATIENCE_SECONDS).attempt(partial(seats.leave, identity.seat))
