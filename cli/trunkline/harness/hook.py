"""Answer one event of a harness, read from stdin. `trunkline setup` installs this; you need not run it.

If there is mail that this session has not been told of, the agent gets a fixed notice with the
count and the senders. Nothing counts as shown. A failure never stops the harness: the exit code is 0.
"""

from __future__ import annotations

import argparse
import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from trunkline.commands import OK
from trunkline.errors import LASTING, UNREACHABLE, TrunklineError
from trunkline.harness.base import Moment
from trunkline.harness.hook_state import HookState, Memory
from trunkline.harness.kinds import HARNESSES, harness_name
from trunkline.harness.news import News
from trunkline.harness.notices import notice
from trunkline.identity import Identity, resolve, sessions
from trunkline.terminal import output

EXAMPLES = """echo '{"hook_event_name": "Stop", "session_id": "1"}' | trunkline hook claude"""
PATIENCE_SECONDS = 1.0
EVENT_SECONDS = 3.0
SIGN_OF_WORK_SECONDS = 10  # how often a turn that goes on is noted; each note is a synced write

T = TypeVar("T")
Answer = dict[str, Any] | str | None  # for the agent in its harness's format, or a line for the person


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", type=harness_name, choices=HARNESSES)
    parser.add_argument("--wait", action="store_true", help="stay until mail comes, and wake the agent")


def run(args: argparse.Namespace) -> int:
    if args.wait and not HARNESSES[args.harness].can_be_woken:
        raise TrunklineError(f"{args.harness} has no way to wake an idle agent; leave out --wait")
    try:
        event = _within(EVENT_SECONDS, _read_event) if sys.stdin and not sys.stdin.isatty() else None
        if not isinstance(event, dict) or "hook_event_name" not in event:
            raise TrunklineError("a hook needs the harness's event on stdin: a JSON object with a hook_event_name")
        return handle(args.harness, event, args.as_name, wait=args.wait)
    except (TrunklineError, OSError) as error:
        output.warn(f"trunkline: {error} (see: trunkline doctor)")
        return OK


def _read_event() -> object:
    """Reads up to the end of the JSON, since some harnesses never close the pipe."""
    text = bytearray()
    while chunk := os.read(sys.stdin.fileno(), 2**20):
        text += chunk
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError, RecursionError):
                return json.loads(text)
    return None


def _within(seconds: float, work: Callable[[], T]) -> T | TrunklineError:
    """The result of `work`, or its error. It runs in a thread, as no time-out bounds a pipe or a name lookup."""
    outcome: queue.SimpleQueue[T | TrunklineError] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            outcome.put(work())
        except TrunklineError as error:
            outcome.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return outcome.get(timeout=seconds)
    except queue.Empty:
        return TrunklineError("no answer in time", UNREACHABLE)


def handle(harness: str, event: dict[str, Any], as_name: str | None = None, *, wait: bool = False) -> int:
    kind = HARNESSES[harness]
    if (moment := kind.moment_of(event)) is None:
        return OK
    kind.enter_project()
    source = event.get("source")
    launched = moment is Moment.START and source not in ("compact", "clear")
    session = sessions.of_hook(harness, kind.session_id_of(event), launched=launched)
    hook = Hook(session, resolve(as_name, session=session))
    if moment is Moment.START:
        hook.begin_run(compacted=source == "compact")
    elif moment is Moment.END:
        hook.end_run()
    if wait:
        from trunkline.harness.waiter import Waiter

        return Waiter(session, hook.identity).wait(at_start=moment is Moment.START)
    if moment not in (Moment.START, Moment.END):
        hook.answer(moment)
    return OK


class Hook:
    def __init__(self, session: sessions.Session, identity: Identity) -> None:
        self.session, self.identity, self.state = session, identity, HookState(identity)
        self.harness = HARNESSES[session.harness]

    def begin_run(self, *, compacted: bool) -> None:
        """The agent is told of its mail anew. After compaction, that mail still stays with this session."""
        with self.state.editing() as memory:
            run = memory.run(self.session.name)
            run.compacted, run.rung = compacted, 0
            if not compacted:
                run.forget_notices()
                run.warned = False

    def end_run(self) -> None:
        """Its waiter sees this, and leaves."""
        with self.state.editing() as memory:
            memory.runs.pop(self.session.name, None)

    def answer(self, moment: Moment) -> None:
        """Nothing is said before it is on disk, or it would be said at every event."""
        news = self._look(moment)
        try:
            answer = self.state.update(lambda memory: self._decide(moment, news, memory))
        except OSError as error:
            answer = self._without_state(moment, news, error)
        if isinstance(answer, dict):
            output.say_json(answer)
        elif answer:
            self.harness.tell_person(answer)

    def _look(self, moment: Moment) -> News | TrunklineError:
        phone, memory = self.identity.phone(retry_seconds=0), self.state.read()
        for_turn = moment is Moment.STOP
        return _within(
            PATIENCE_SECONDS,
            lambda: News.look(self.session, memory, lambda after: phone.summary(after=after), for_turn=for_turn),
        )

    def _decide(self, moment: Moment, news: News | TrunklineError, memory: Memory) -> Answer:
        run = memory.run(self.session.name)
        if moment is Moment.STOP:
            run.worked_at = 0
        elif abs(time.time() - run.worked_at) > SIGN_OF_WORK_SECONDS:
            run.worked_at = time.time()
        if isinstance(news, News):
            return self._end_turn(news, memory) if moment is Moment.STOP else self._mention(moment, news, memory)
        # An outage passes by itself, but a refused token or key would leave the phone dead unnoticed.
        if news.code in LASTING and not run.warned:
            run.warned = True
            return f"trunkline: {LASTING[news.code]}; run `trunkline doctor`"
        return None

    def _end_turn(self, news: News, memory: Memory) -> Answer:
        mail = news.due_for_turn(memory)
        if mail and not memory.out_of_wakes():
            news.record_wake(mail, memory)
            return self.harness.to_agent(Moment.STOP, notice(mail, self.identity))
        # A waiter cannot speak to the person, so they hear now that it will hold back.
        if (mail or (memory.run(self.session.name).waiter and memory.wakes)) and memory.out_of_wakes():
            return memory.pause_notice()
        return None

    def _mention(self, moment: Moment, news: News, memory: Memory) -> Answer:
        if not (mail := news.due_for_mention(memory)):
            return None
        # Notices after tools could keep two agents in one endless turn; a person's prompt cannot.
        if moment is Moment.TOOL:
            if memory.out_of_wakes():
                return None
            memory.wakes.append(time.time())
        news.record_mention(mail, memory)
        return self.harness.to_agent(moment, notice(mail, self.identity))

    def _without_state(self, moment: Moment, news: News | TrunklineError, error: OSError) -> Answer:
        """Wakes cannot be counted, so only the person's own prompt brings the notice."""
        if moment is Moment.PROMPT:
            return self._decide(moment, news, self.state.read())
        if moment is Moment.STOP:
            return (
                f"trunkline: cannot write in {self.state.path.parent} ({error.strerror or 'it is locked'}); "
                "until that is mended, this agent hears of its mail only with a prompt of yours"
            )
        return None
