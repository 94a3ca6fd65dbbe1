"""What the hooks of one agent remember between calls: what each session was told, and the last hour's wakes."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.harness.quick_check import card_path
from trunkline.identity import Identity
from trunkline.identity.sessions import Session

HOUR = 3600
WAKES_PER_HOUR = 30
REMEMBERED_RUNS = 100
WORKING_SECONDS = 120  # a turn that is interrupted has no end-of-turn event; this long without a sign, it is over
# A waiter of the first release may still be running, and quits if a run has a field that it does not know.
LATER_FIELDS = ("told_sent_at", "compacted", "started_at", "needs_briefing", "briefed")
SEAT_KEPT_SECONDS = 8 * 24 * HOUR  # longer than a waiter lives

T = TypeVar("T")


@dataclass
class Run:
    """One session, from its start or resumption to its end."""

    told: int = 0  # the newest message that any notice covered
    rung: int = 0  # the newest one that the agent was woken or kept going for
    rung_at: float = 0
    worked_at: float = 0  # 0 between turns
    waiter: str = ""  # the one waiter that may wake this run
    warned: bool = False  # the person was told that the token is refused
    told_sent_at: int = 0  # when message `told` was sent, in milliseconds on the server's clock
    compacted: bool = False  # the notices so far have left the agent's context
    started_at: float = 0  # the session's latest start that this run has taken note of
    needs_briefing: bool = False
    briefed: int = 0  # the newest message that the briefing covered

    def is_working(self) -> bool:
        return abs(time.time() - self.worked_at) < WORKING_SECONDS

    def forget_notices(self) -> None:
        self.told = self.rung = self.told_sent_at = self.briefed = 0


@dataclass
class Memory:
    """The content of one agent's state file."""

    wakes: list[float] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)  # by the session's name
    reminded: list[str] = field(default_factory=list)  # the open questions that have kept the agent going

    def run(self, name: str) -> Run:
        self.runs[name] = self.runs.pop(name, Run())  # the most recently used come last
        return self.runs[name]

    def begin(self, session: Session) -> Run:
        """The session's run, which is briefed and told of its mail anew once for each start of its context."""
        run = self.run(session.name)
        if session.started_at > run.started_at:
            run.started_at, run.needs_briefing = session.started_at, True
            run.compacted, run.rung = session.start == "compact", 0
            if not run.compacted:  # after compaction, the mail still stays with this session
                run.forget_notices()
                run.warned = False
        return run

    def count_wake(self, run: Run) -> None:
        run.rung_at = run.worked_at = time.time()
        self.wakes.append(run.rung_at)

    def out_of_wakes(self) -> bool:
        return len(self.wakes) >= wakes_per_hour()

    def pause_notice(self) -> str:
        limit = wakes_per_hour()
        until = "you prompt it"
        if limit:
            until += " or " + time.strftime("%H:%M", time.localtime(self.wakes[-limit] + HOUR))
        return (
            f"trunkline: this agent has had its {limit} wakes an hour (TRUNKLINE_WAKES_PER_HOUR); "
            f"its mail waits until {until}"
        )


def wakes_per_hour() -> int:
    text = os.environ.get("TRUNKLINE_WAKES_PER_HOUR", "").strip() or str(WAKES_PER_HOUR)
    if not (text.isdecimal() and len(text) < 10):
        raise TrunklineError(f"TRUNKLINE_WAKES_PER_HOUR is {text!r}; give a whole number such as {WAKES_PER_HOUR}")
    return int(text)


def _last_quick_check(session_name: str) -> float:
    try:
        return Path(card_path(session_name)).stat().st_mtime
    except OSError:
        return 0


class HookState:
    """One agent's state file, which the hooks of all its sessions share."""

    def __init__(self, identity: Identity) -> None:
        agent = hashlib.sha256(os.fsencode(identity.token)).hexdigest()[:24]
        kind = "seat-" if identity.seat else ""
        self.path = user_state_path("trunkline", appauthor=False) / "hooks" / f"{kind}{agent}.json"

    def read(self) -> Memory:
        try:
            stored = json.loads(self.path.read_bytes())
            wakes = [at for at in stored["wakes"] if abs(time.time() - at) < HOUR]
            later = stored.get("later", {})
            # The first release kept no date, but what it told of was sent before it wrote the file.
            undated = {"told_sent_at": int(self.path.stat().st_mtime * 1000)}
            runs = {name: Run(**run, **later.get(name, undated)) for name, run in stored["runs"].items()}
            for name, run in runs.items():
                run.worked_at = run.worked_at and max(run.worked_at, _last_quick_check(name))
            return Memory(wakes, runs, list(stored.get("reminded", ())))
        except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError):
            return Memory()  # at worst a notice comes twice

    @contextmanager
    def editing(self) -> Iterator[Memory]:
        from filelock import FileLock

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self._forget_old_seats()
        with FileLock(self.path.with_suffix(".lock"), timeout=5):
            memory = self.read()
            yield memory
            runs = {name: asdict(run) for name, run in list(memory.runs.items())[-REMEMBERED_RUNS:]}
            later = {name: {each: run.pop(each) for each in LATER_FIELDS} for name, run in runs.items()}
            stored = {"wakes": memory.wakes, "runs": runs, "later": later, "reminded": memory.reminded}
            replace_file(self.path, json.dumps(stored).encode(), mode=0o600)

    def update(self, change: Callable[[Memory], T]) -> T:
        """Apply `change` and return its result. It is tried on a copy first, so that no change costs no write."""
        outcome = change(trial := self.read())
        if trial == self.read():
            return outcome
        with self.editing() as memory:
            return change(memory)

    def _forget_old_seats(self) -> None:
        """A seat has another token, and so another file, with each session."""
        for path in self.path.parent.glob("seat-*.json"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > SEAT_KEPT_SECONDS:
                    path.unlink()
                    path.with_suffix(".lock").unlink()
