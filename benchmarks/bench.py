"""What all rows share: the sides, the sizes, servers on seeded databases, and taking turns."""

import contextlib
import math
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from benchmarks.dataset import Dataset
from benchmarks.report import Figures
from benchmarks.server import BEFORE, PEER, Server, Side

T = TypeVar("T")
Turn = Callable[[Server], Awaitable[dict[str, float]]]


@dataclass(frozen=True)
class Sizes:
    rounds: int
    requests: int  # timed in one turn
    processes: int  # timed in one turn
    load_seconds: float
    quiet_seconds: float
    crowd: int
    large_crowd: int
    busy: Dataset
    young: Dataset
    old: Dataset
    searched: Dataset
    shared: Dataset


FULL = Sizes(
    rounds=3,
    requests=40,
    processes=5,
    load_seconds=1.5,
    quiet_seconds=5,
    crowd=2_000,
    large_crowd=10_000,
    busy=Dataset(threads=3_000, messages=3_000),
    young=Dataset(messages=1_000),
    old=Dataset(threads=10_000, messages=1_000_000),
    searched=Dataset(threads=100, messages=10_000),
    shared=Dataset(threads=20_000, open=20_000, messages=100_000, crowd=2_000),
)
QUICK = replace(
    FULL,
    rounds=1,
    requests=10,
    processes=1,
    load_seconds=0.5,
    quiet_seconds=2,
    crowd=200,
    large_crowd=500,
    old=Dataset(threads=1_000, messages=20_000),
    searched=Dataset(threads=100, messages=2_000),
    shared=Dataset(threads=1_000, open=1_000, messages=10_000, crowd=200),
)


class Stopwatch:
    """Collects milliseconds by the name of the step."""

    def __init__(self) -> None:
        self._laps: dict[str, list[float]] = defaultdict(list)

    def stop(self, step: str, started: float) -> None:
        self._laps[step].append((time.perf_counter() - started) * 1000)

    async def time(self, step: str, work: Awaitable[T]) -> T:
        started = time.perf_counter()
        result = await work
        self.stop(step, started)
        return result

    def medians(self) -> dict[str, float]:
        return {step: statistics.median(laps) for step, laps in self._laps.items()}

    def percentiles(self, percent: int) -> dict[str, float]:
        return {step: sorted(laps)[math.ceil(len(laps) * percent / 100) - 1] for step, laps in self._laps.items()}


class Bench:
    def __init__(self, sides: Sequence[Side], sizes: Sizes, folder: Path) -> None:
        self.sides, self.sizes, self._folder = sides, sizes, folder
        self.peer = [side for side in sides if side.name == PEER]
        self.ours = [side for side in sides if side.name not in (PEER, BEFORE)]
        # For what 0.2 does not have, and an earlier version of ours has.
        self.versions = [side for side in sides if side.name != PEER]
        self._templates: dict[tuple[Dataset, tuple[str, ...]], Path] = {}

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            yield Path(folder)

    def copy_dataset(self, side: Side, dataset: Dataset, folder: Path) -> None:
        for name in ("trunkline.db", "trunkline.db-wal"):
            if (original := self._template(side, dataset) / name).exists():
                _copy_to_disk(original, folder / name)

    @contextlib.contextmanager
    def server(self, side: Side, dataset: Dataset, under: Sequence[str] = ()) -> Iterator[Server]:
        """A server on its own copy of the dataset. `under` is a command that runs it."""
        with self.scratch() as folder:
            self.copy_dataset(side, dataset, folder)
            with Server(replace(side, command=(*under, *side.command)), folder) as server:
                yield server

    @contextlib.contextmanager
    def servers(self, dataset: Dataset, sides: Sequence[Side] | None = None) -> Iterator[list[Server]]:
        sides = self.sides if sides is None else sides
        with ThreadPoolExecutor() as importers:  # nothing is being timed, so the programs may import at once
            list(importers.map(partial(self._template, dataset=dataset), {it.command: it for it in sides}.values()))
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(self.server(side, dataset)) for side in sides]

    async def in_turns(self, servers: Sequence[Server], turn: Turn, rounds: int = 0) -> dict[str, Figures]:
        """Give each server one turn a round, and gather each named figure by side.

        Another side goes first in each round, so that a drift of the machine favours none.
        """
        figures: dict[str, Figures] = defaultdict(lambda: defaultdict(list))
        for round_ in range(rounds or self.sizes.rounds):
            first = round_ % len(servers)
            for server in [*servers[first:], *servers[:first]]:
                with blaming(server.side):
                    for name, figure in (await turn(server)).items():
                        figures[name][server.side.name].append(figure)
        return figures

    def _template(self, side: Side, dataset: Dataset) -> Path:
        """The dataset as this program leaves it after a first start, so that no measured server has run an import."""
        key = (dataset, side.command)
        if key not in self._templates:
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            dataset.write(folder / "trunkline.db")
            with Server(side, folder):
                self._templates[key] = folder
        return self._templates[key]


@contextlib.contextmanager
def blaming(side: Side) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"That was in a turn of the side {side.name!r}.")
        raise


def _copy_to_disk(original: Path, copy: Path) -> None:
    """Without the sync, the server's first commit would pay for writing the copy."""
    shutil.copyfile(original, copy)
    with copy.open("r+b") as file:
        os.fsync(file.fileno())
