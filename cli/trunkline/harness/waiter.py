"""The background hook that wakes an idle agent.

Each turn starts a new one, which replaces the last of its run. If several runs share an agent, one waiter holds the
line and the others stand by to take over.
"""

from __future__ import annotations

import os
import re
import select
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from trunkline.commands import OK
from trunkline.errors import TrunklineError
from trunkline.harness import notices
from trunkline.harness.hook_state import HookState, Memory
from trunkline.phone import Phone
from trunkline.terminal import output

if TYPE_CHECKING:
    from trunkline.identity import Identity
    from trunkline.shapes import Summary

REWAKE = 2  # the exit code by which an `asyncRewake` hook wakes Claude Code
OWN_COMMAND_LINE = re.compile(r"\bhook .*--wait")
TICK_SECONDS = 0.5
CONNECTING_SECONDS = 5  # a session that is woken before its MCP servers are up has no tools to answer with
POLL_SECONDS = 25
OUTAGE_PAUSE_SECONDS = 2
WORKING_SECONDS = 120  # a turn that is interrupted has no end-of-turn event; this long without a sign, it is over


class Waiter:
    def __init__(self, harness: str, run_name: str, identity: Identity) -> None:
        self.harness, self.run_name, self.identity = harness, run_name, identity
        self.phone, self.state = Phone(identity.url, identity.token, retry_seconds=0), HookState(identity)
        self.name, self.started_at = os.urandom(8).hex(), time.time()
        self.ringing = threading.Lock()

    def wait(self, *, at_start: bool) -> int:
        if self.harness == "claude":
            output.say_json({"async": True})  # `claude -p` ignores `asyncRewake`, and would wait for this process
        with self.state.editing() as memory:
            memory.run(self.run_name).waiter = self.name
        threading.Thread(target=self._leave_when_unwanted, daemon=True).start()
        if at_start:
            time.sleep(CONNECTING_SECONDS)
        with self.state.waiter_lock().acquire(poll_interval=TICK_SECONDS):
            while True:
                if mail := self._next_mail():
                    self.ringing.acquire()
                    if self._claim(mail):
                        return self._ring(notices.notice(mail, self.identity))
                    self.ringing.release()
                time.sleep(TICK_SECONDS)

    def _next_mail(self) -> Summary | None:
        memory = self.state.read()
        if self._holds_back(memory):
            return None
        run = memory.run(self.run_name)
        after = max(run.rung, *(other.told if other.rung_at > self.started_at else 0 for other in memory.runs.values()))
        try:
            mail = self.phone.summary(after=after)
            if mail["unacked"] and notices.worth_a_turn(mail, run):
                return mail
            # What ends this poll is looked at a tick later, by when a `listen` or `ask` of the agent's has taken it.
            self.phone.summary(after=max(after, mail["newestId"]) if mail["unacked"] else after, wait=POLL_SECONDS)
        except TrunklineError as error:
            if error.code == "UNAUTHORIZED":
                raise
            time.sleep(OUTAGE_PAUSE_SECONDS)
        return None

    def _holds_back(self, memory: Memory) -> bool:
        """An agent at work hears from the other hooks."""
        return memory.out_of_wakes() or abs(time.time() - memory.run(self.run_name).worked_at) < WORKING_SECONDS

    def _claim(self, mail: Summary) -> bool:
        with self.state.editing() as memory:
            run = memory.run(self.run_name)
            if run.waiter != self.name or self._holds_back(memory) or not notices.worth_a_turn(mail, run):
                return False
            before, may_be_working = run.rung, bool(run.worked_at)
            notices.record_wake(mail, run, memory)
            if may_be_working:  # in a long tool call: a headless harness exits at the turn's end, queue and all
                run.rung = before
            return True

    def _ring(self, notice: str) -> int:
        if self.harness == "claude":
            output.warn(notice)
            return REWAKE
        thread = self.run_name.partition(":")[2]
        command = [shutil.which("codex") or "codex", "queue", "--thread", thread, "--message", notice]
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            with self.state.editing() as memory:
                run = memory.run(self.run_name)
                run.told = run.rung = 0
            raise TrunklineError("`codex queue` failed, so the agent hears of its mail at its next turn") from error
        return OK

    def _leave_when_unwanted(self) -> None:
        harness = _harness_process()
        while not _is_gone(harness):
            with suppress(OSError):  # Windows cannot read a file while it is being replaced
                if self.state.read().run(self.run_name).waiter != self.name:
                    break
            time.sleep(TICK_SECONDS)
        with self.ringing:
            os._exit(OK)  # the main thread is in a long poll


def _harness_process() -> psutil.Process:
    """The nearest ancestor that is not a shell or launcher around this command."""
    process = psutil.Process()
    with suppress(psutil.Error):
        while OWN_COMMAND_LINE.search(" ".join(process.cmdline())) and (parent := process.parent()):
            process = parent
    return process


def _is_gone(harness: psutil.Process) -> bool:
    if sys.platform != "win32":  # a harness that left before we looked for it has still closed our stdout
        stdout = select.poll()
        stdout.register(sys.stdout, select.POLLHUP)
        if stdout.poll(0):
            return True
    return not harness.is_running()
