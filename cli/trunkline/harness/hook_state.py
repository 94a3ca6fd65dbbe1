"""What the hooks of one agent remember between calls: what each session was told, and the last hour's wakes."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.identity import Identity

HOUR = 3600
WAKES_PER_HOUR = 30
REMEMBERED_RUNS = 100
WORKING_SECONDS = 120  # a turn that is interrupted has no end-of-turn event; this long without a sign, it is over
# A waiter of the first release may still be running, and quits if a run has a field that it does not know.
LATER_FIELDS = ("told_sent_at", "compacted")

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

    def is_working(self) -> bool:
        return abs(time.time() - self.worked_at) < WORKING_SECONDS

    def forget_notices(self) -> None:
        self.told = self.rung = self.told_sent_at = 0


@dataclass
class Memory:
    """The content of one agent's state file."""

    wakes: list[float] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)  # by the session's name

    def run(self, name: str) -> Run:
        self.runs[name] = self.runs.pop(name, Run())  # the most recently used come last
        return self.runs[name]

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


class HookState:
    """One agent's state file, which the hooks of all its sessions share."""

    def __init__(self, identity: Identity) -> None:
        agent = hashlib.sha256(os.fsencode(identity.token)).hexdigest()[:24]
        self.path = user_state_path("trunkline", appauthor=False) / "hooks" / f"{agent}.json"

    def read(self) -> Memory:
        try:
            stored = json.loads(self.path.read_bytes())
            wakes = [at for at in stored["wakes"] if abs(time.time() - at) < HOUR]
            later = stored.get("later", {})
            # The first release kept no date, but what it told of was sent before it wrote the file.
            undated = {"told_sent_at": int(self.path.stat().st_mtime * 1000)}
            return Memory(wakes, {name: Run(**run, **later.get(name, undated)) for name, run in stored["runs"].items()})
        except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError):
            return Memory()  # at worst a notice comes twice

    @contextmanager
    def editing(self) -> Iterator[Memory]:
        from filelock import FileLock

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), timeout=5):
            memory = self.read()
            yield memory
            runs = {name: asdict(run) for name, run in list(memory.runs.items())[-REMEMBERED_RUNS:]}
            later = {name: {each: run.pop(each) for each in LATER_FIELDS} for name, run in runs.items()}
            stored = {"wakes": memory.wakes, "runs": runs, "later": later}
            replace_file(self.path, json.dumps(stored).encode(), mode=0o600)

    def update(self, change: Callable[[Memory], T]) -> T:
        """Apply `change` and return its result. It is tried on a copy first, so that no change costs no write."""
        outcome = change(trial := self.read())
        if trial == self.read():
            return outcome
        with self.editing() as memory:
            return change(memory)
