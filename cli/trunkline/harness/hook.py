"""Answer one event of a harness, read from stdin. `trunkline setup` installs this; you need not run it.

If there is mail that this run of the harness has not been told of, the agent gets a fixed notice with the
count and the senders. Nothing counts as shown. A failure never stops the harness: the exit code is 0.
"""

from __future__ import annotations

import argparse
import json
import queue
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

from trunkline.commands import OK
from trunkline.errors import UNREACHABLE, TrunklineError
from trunkline.harness import notices
from trunkline.harness.dialects import DIALECTS, Moment, enter_project, harness_name, moment_of, run_of, to_agent
from trunkline.identity import Identity, resolve
from trunkline.terminal import output

if TYPE_CHECKING:
    from trunkline.harness.hook_state import Memory, Run
    from trunkline.shapes import Summary

EXAMPLES = """echo '{"hook_event_name": "Stop", "session_id": "1"}' | trunkline hook claude"""
PATIENCE_SECONDS = 1.0


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", type=harness_name, choices=DIALECTS)
    parser.add_argument("--wait", action="store_true", help="stay until mail comes, and wake the agent (claude, codex)")


def run(args: argparse.Namespace) -> int:
    if args.wait and args.harness not in ("claude", "codex"):
        raise TrunklineError(f"{args.harness} has no way to wake an idle agent; leave out --wait")
    try:
        return _handle(args, _read_event())
    except (TrunklineError, OSError) as error:
        output.warn(f"trunkline: {error} (see: trunkline doctor)")
        return OK


def _read_event() -> dict[str, Any]:
    try:
        event = json.loads(sys.stdin.buffer.read()) if sys.stdin and not sys.stdin.isatty() else None
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise TrunklineError("a hook needs the harness's event, a JSON object, on stdin")
    return event


def _handle(args: argparse.Namespace, event: dict[str, Any]) -> int:
    if (moment := moment_of(args.harness, event)) is None:
        return OK
    enter_project(args.harness)
    hook = Hook(args.harness, run_of(args.harness, event), resolve(args.as_name, harness=args.harness))
    if moment is Moment.START and event.get("source") != "compact":
        hook.begin_run()
    elif moment is Moment.END:
        hook.end_run()
    if args.wait:
        from trunkline.harness.waiter import Waiter

        return Waiter(hook.harness, hook.run_name, hook.identity).wait(at_start=moment is Moment.START)
    if moment not in (Moment.START, Moment.END):
        hook.answer(moment)
    return OK


class Hook:
    def __init__(self, harness: str, run_name: str, identity: Identity) -> None:
        from trunkline.harness.hook_state import HookState

        self.harness, self.run_name, self.identity, self.state = harness, run_name, identity, HookState(identity)

    def begin_run(self) -> None:
        """A session that is resumed keeps its id, but is a new run."""
        with self.state.editing() as memory:
            run = memory.run(self.run_name)
            run.told, run.rung, run.warned = 0, 0, False

    def end_run(self) -> None:
        """Its waiter sees this, and leaves."""
        with self.state.editing() as memory:
            memory.runs.pop(self.run_name, None)

    def answer(self, moment: Moment) -> None:
        before = self.state.read().run(self.run_name)
        mail = self._look(after=before.rung if moment is Moment.STOP else before.told)
        with self.state.editing() as memory:
            run = memory.run(self.run_name)
            run.worked_at = 0 if moment is Moment.STOP else time.time()
            if isinstance(mail, TrunklineError):
                self._report(mail, run)
            elif moment is Moment.STOP:
                self._end_turn(mail, run, memory)
            else:
                self._mention(mail, run, memory, moment)

    def _look(self, after: int) -> Summary | TrunklineError:
        """In a thread, because no socket time-out bounds a name lookup."""
        from trunkline.phone import Phone

        phone = Phone(self.identity.url, self.identity.token, retry_seconds=0)
        outcome: queue.SimpleQueue[Summary | TrunklineError] = queue.SimpleQueue()

        def ask() -> None:
            try:
                outcome.put(phone.summary(after=after))
            except TrunklineError as error:
                outcome.put(error)

        threading.Thread(target=ask, daemon=True).start()
        try:
            return outcome.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            return TrunklineError("no answer in time", UNREACHABLE)

    def _end_turn(self, mail: Summary, run: Run, memory: Memory) -> None:
        due = notices.worth_a_turn(mail, run)
        if due and not memory.out_of_wakes():
            notices.record_wake(mail, run, memory)
            output.say_json(to_agent(self.harness, Moment.STOP, notices.notice(mail, self.identity)))
        # A waiter cannot speak to the person, so they hear now that it will hold back.
        elif (due or (run.waiter and memory.wakes)) and memory.out_of_wakes():
            self._tell_person(memory.pause_notice())

    def _mention(self, mail: Summary, run: Run, memory: Memory, moment: Moment) -> None:
        if not notices.worth_a_mention(mail, run):
            return
        # Notices after tools could keep two agents in one endless turn; a person's prompt cannot.
        if moment is Moment.TOOL:
            if memory.out_of_wakes():
                return
            memory.wakes.append(time.time())
        run.told = mail["newestId"]
        output.say_json(to_agent(self.harness, moment, notices.notice(mail, self.identity)))

    def _report(self, error: TrunklineError, run: Run) -> None:
        """An outage passes by itself, but a refused token would leave the phone dead unnoticed."""
        if error.code == "UNAUTHORIZED" and not run.warned:
            run.warned = True
            self._tell_person("trunkline: the server refuses this agent's token; run `trunkline doctor`")

    def _tell_person(self, text: str) -> None:
        if self.harness == "cursor":  # it has no field for this, and shows stderr in its Hooks panel
            output.warn(text)
        else:
            output.say_json({"systemMessage": text})
