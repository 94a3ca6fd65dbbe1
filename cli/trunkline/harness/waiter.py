"""The background hook that wakes an idle agent.

Each turn starts a new one, which replaces the last of its session. If several sessions share an agent, the waiters of
all of them listen, so that none depends on another, and the first to record the wake has the mail.
"""

from __future__ import annotations

import os
import select
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from trunkline.commands import OK
from trunkline.errors import BAD_REPLY, CLIENT_ERROR, LASTING, UNREACHABLE, TrunklineError
from trunkline.harness.hook_state import HookState, Memory
from trunkline.harness.kinds import HARNESSES
from trunkline.harness.news import News
from trunkline.harness.notices import notice
from trunkline.identity import processes, resolve

if TYPE_CHECKING:
    from trunkline.identity import Identity
    from trunkline.identity.seats import Seat
    from trunkline.identity.sessions import Session
    from trunkline.shapes import Summary

TICK_SECONDS = 0.5
CONNECTING_SECONDS = 5  # a session that is woken before its MCP servers are up has no tools to answer with
POLL_SECONDS = 25
STANDBY_SECONDS = 5  # the poll while another session has the mail: if that one stops, the server says nothing
OUTAGE_PAUSE_SECONDS = 2


def wait(session: Session, as_name: str | None, *, at_start: bool) -> int:
    """Stays until the agent is woken or this waiter is not wanted any more, and gives the exit code."""
    HARNESSES[session.harness].begin_waiting()
    identity = _identify(session, as_name)
    return Waiter(session, identity).wait(at_start=at_start) if identity else OK


def _identify(session: Session, as_name: str | None) -> Identity | None:
    """Through an outage, one waiter of the session keeps trying for a seat. A refusal is another hook's to report."""
    from filelock import FileLock, Timeout

    turn = FileLock(session.path.with_suffix(".lock"))
    while not (session := session.as_recorded()).ended and not processes.has_ended(session.process):
        try:
            return resolve(as_name, session=session, in_background=True)
        except TrunklineError as error:
            if error.code == CLIENT_ERROR:
                raise
            if error.code not in (UNREACHABLE, BAD_REPLY):
                return None
        try:
            turn.acquire(blocking=False)
        except Timeout:
            return None
        time.sleep(OUTAGE_PAUSE_SECONDS)
    return None


class Waiter:
    def __init__(self, session: Session, identity: Identity) -> None:
        self.session, self.identity = session, identity
        self.phone, self.state = identity.phone(retry_seconds=0), HookState(identity)
        self.name, self.harness_process = os.urandom(8).hex(), processes.harness_process()
        self.ringing = threading.Lock()

    def wait(self, *, at_start: bool) -> int:
        with self.state.editing() as memory:
            memory.begin(self.session).waiter = self.name
        threading.Thread(target=self._leave_when_unwanted, daemon=True).start()
        if self.identity.seat:
            threading.Thread(target=self._keep, args=[self.identity.seat], daemon=True).start()
        if at_start:
            time.sleep(CONNECTING_SECONDS)
        while True:
            if news := self._next_news():
                self.ringing.acquire()
                if mail := self._claim(news):
                    return self._ring(notice(mail, self.identity))
                self.ringing.release()
            time.sleep(TICK_SECONDS)

    def _next_news(self) -> News | None:
        memory = self.state.read()
        if self._holds_back(memory):
            return None
        try:
            news = News.look(self.session, memory, lambda after: self.phone.summary(after=after), for_turn=True)
            if news.due_for_turn(memory):
                return news
            newest = news.unacked["newestId"]
            left_to_others = newest > memory.run(self.session.name).told
            # What ends this poll is looked at a tick later, by when a `listen` or `ask` of the agent's has taken it.
            self.phone.summary(after=newest, wait=STANDBY_SECONDS if left_to_others else POLL_SECONDS)
        except TrunklineError as error:
            if error.code in LASTING:
                raise
            time.sleep(OUTAGE_PAUSE_SECONDS)
        return None

    def _holds_back(self, memory: Memory) -> bool:
        """An agent at work hears from the other hooks, and a suspended one would keep the mail from other sessions."""
        working = memory.run(self.session.name).is_working()
        return working or memory.out_of_wakes() or processes.is_suspended(self.harness_process)

    def _claim(self, news: News) -> Summary | None:
        with self.state.editing() as memory:
            run = memory.run(self.session.name)
            if run.waiter != self.name or self._holds_back(memory) or not (mail := news.due_for_turn(memory)):
                return None
            before, may_be_working = run.rung, bool(run.worked_at)
            news.record_wake(mail, memory)
            if may_be_working:  # in a long tool call: a headless harness exits at the turn's end, queue and all
                run.rung = before
            return mail

    def _ring(self, text: str) -> int:
        try:
            return HARNESSES[self.session.harness].wake(self.session.id, text)
        except TrunklineError:
            with self.state.editing() as memory:
                run = memory.run(self.session.name)
                run.forget_notices()
                run.worked_at = 0
            raise

    def _keep(self, seat: Seat) -> None:
        from trunkline.harness import presence
        from trunkline.identity.seating import RENEW_SECONDS

        while True:
            if not processes.is_suspended(self.harness_process):
                with suppress(TrunklineError, OSError):
                    presence.report(seat, by_waiter=True)
            time.sleep(RENEW_SECONDS)

    def _leave_when_unwanted(self) -> None:
        while not self._harness_is_gone():
            with suppress(OSError):  # Windows cannot read a file while it is being replaced
                if self.state.read().run(self.session.name).waiter != self.name or self.session.as_recorded().ended:
                    break
            time.sleep(TICK_SECONDS)
        else:
            self._give_up_seat()
        with self.ringing:
            os._exit(OK)  # the main thread is in a long poll

    def _give_up_seat(self) -> None:
        """Its hold would run out anyway, but whoever waits on this agent need not wait that long."""
        if (seat := self.identity.seat) and seat.process:
            from trunkline.identity import seats

            time.sleep(TICK_SECONDS)  # a process closes its pipes before it has ended
            if processes.has_ended(seat.process) and seats.of(self.session) == seat:
                seats.leave(seat)

    def _harness_is_gone(self) -> bool:
        if sys.platform != "win32":  # a harness that left before we looked for it has still closed our stdout
            stdout = select.poll()
            stdout.register(sys.stdout, select.POLLHUP)
            if stdout.poll(0):
                return True
        return processes.has_ended(self.harness_process)
