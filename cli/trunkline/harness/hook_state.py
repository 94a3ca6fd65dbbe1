"""What the hooks of one agent remember between calls: what each run was told, and the last hour's wakes."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from filelock import BaseFileLock, FileLock
from platformdirs import user_state_path

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.identity import Identity

HOUR = 3600
WAKES_PER_HOUR = 30
REMEMBERED_RUNS = 100


@dataclass
class Run:
    told: int = 0  # the newest message that any notice covered
    rung: int = 0  # the newest one that the agent was woken or kept going for
    rung_at: float = 0
    worked_at: float = 0  # 0 between turns
    waiter: str = ""  # the one waiter that may wake this run
    warned: bool = False  # the person was told that the token is refused


@dataclass
class Memory:
    wakes: list[float] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)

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
    def __init__(self, identity: Identity) -> None:
        agent = hashlib.sha256(os.fsencode(identity.token)).hexdigest()[:24]
        self._path = user_state_path("trunkline", appauthor=False) / "hooks" / f"{agent}.json"

    def read(self) -> Memory:
        try:
            stored = json.loads(self._path.read_bytes())
            wakes = [at for at in stored["wakes"] if abs(time.time() - at) < HOUR]
            return Memory(wakes, {name: Run(**run) for name, run in stored["runs"].items()})
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return Memory()  # at worst a notice comes twice

    @contextmanager
    def editing(self) -> Iterator[Memory]:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock"), timeout=5):
            memory = self.read()
            yield memory
            memory.runs = dict(list(memory.runs.items())[-REMEMBERED_RUNS:])
            replace_file(self._path, json.dumps(asdict(memory)).encode(), mode=0o600)

    def waiter_lock(self) -> BaseFileLock:
        return FileLock(self._path.with_suffix(".waiter"))
