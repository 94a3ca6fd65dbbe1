"""PostgreSQL: one server against one on SQLite, and two servers with Redis against that one."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from benchmarks.agent import Agent
from benchmarks.bench import Bench
from benchmarks.dataset import Dataset
from benchmarks.report import Figures, Row, Target, both
from benchmarks.rows.bounds import variants_of_ours
from benchmarks.rows.indexing import INDEX, cost_of_index
from benchmarks.rows.load import LOAD, send_rate
from benchmarks.rows.ring import median_ring
from benchmarks.server import Server, Side
from benchmarks.services import Postgres, Redis

# The servers of one side, by where they keep their data.
Setup = Mapping[str, Sequence[Server]]
NO_MAIL = Dataset()
RING = Target("at most", both(1.5), "baseline")
RATE = Target("at least", both(0.5), "baseline")


async def cluster(bench: Bench) -> list[Row]:
    with Postgres() as postgres:
        rows = [*await _as_it_is(bench, postgres), await _index(bench, postgres)]
        for name, sides in variants_of_ours(bench).items():
            rows += await _variant(bench, postgres, name, sides)
        return rows


async def _as_it_is(bench: Bench, postgres: Postgres) -> list[Row]:
    with contextlib.ExitStack() as stack:
        setups = []
        for side in bench.versions:
            own, common = await asyncio.gather(_seeded(bench, side, postgres), _seeded(bench, side, postgres))
            setups.append(
                {
                    "one": [stack.enter_context(_server(bench, side, own))],
                    "sqlite": [stack.enter_context(bench.server(side, Dataset()))],
                    "two": stack.enter_context(_pair(bench, side, common)),
                }
            )
        row = partial(_row, await _in_turns(bench, setups))
    return [
        row("the ring, against SQLite", "ring", "one", "sqlite", RING),
        row(f"{LOAD}, against SQLite", "rate", "one", "sqlite", RATE),
        row("the ring across two servers, against one", "ring", "two", "one", Target("at most", both(3), "baseline")),
        row("two servers, against one", "rate", "two", "one", None),
    ]


async def _variant(bench: Bench, postgres: Postgres, name: str, sides: Sequence[Side]) -> list[Row]:
    with contextlib.ExitStack() as stack:
        setups = [
            {
                "one": [stack.enter_context(_server(bench, side, await _seeded(bench, bench.ours[0], postgres)))],
                "sqlite": [stack.enter_context(bench.server(side, Dataset()))],
            }
            for side in sides
        ]
        row = partial(_row, await _in_turns(bench, setups))
    return [
        row(f"the ring, against SQLite, each server {name}", "ring", "one", "sqlite", RING),
        row(f"sends, against SQLite, each server {name}", "rate", "one", "sqlite", RATE),
    ]


async def _index(bench: Bench, postgres: Postgres) -> Row:
    with contextlib.ExitStack() as stack:
        twin_of = {}
        for side in bench.ours:
            databases = [await _seeded(bench, side, postgres, bench.sizes.searched) for _ in range(2)]
            server, twin_of[server] = (stack.enter_context(_server(bench, side, each)) for each in databases)
            postgres.execute(databases[1], f"DROP INDEX {INDEX}")
        return await cost_of_index(bench, "PostgreSQL", twin_of)


async def _in_turns(bench: Bench, setups: Sequence[Setup]) -> dict[str, Figures]:
    setup_of = {setup["one"][0]: setup for setup in setups}

    async def turn(server: Server) -> dict[str, float]:
        figures = {}
        for name, ends in setup_of[server].items():
            figures[f"ring {name}"] = await median_ring(ends[0], ends[-1], bench.sizes.requests // 2)
            figures[f"rate {name}"] = await send_rate(ends, Agent.send, min(1, bench.sizes.load_seconds))
        return figures

    return await bench.in_turns(list(setup_of), turn)


def _row(figures: dict[str, Figures], work: str, measure: str, where: str, against: str, target: Target | None) -> Row:
    unit = "ms" if measure == "ring" else "sends a second"
    return Row(f"PostgreSQL: {work}", unit, figures[f"{measure} {where}"], target, figures[f"{measure} {against}"])


async def _seeded(bench: Bench, side: Side, postgres: Postgres, dataset: Dataset = NO_MAIL) -> str:
    """A new database's URL."""
    database = postgres.new_database()
    with bench.scratch() as folder:
        bench.copy_dataset(side, dataset, folder)
        await Server(side, folder).run("operator", "admin", "copy-to", database)
    return database


@contextlib.contextmanager
def _server(bench: Bench, side: Side, database: str, **settings: str) -> Iterator[Server]:
    with bench.scratch() as folder, Server(side, folder, {"TRUNKLINE_DB": database, **settings}) as server:
        yield server


@contextlib.contextmanager
def _pair(bench: Bench, side: Side, database: str) -> Iterator[list[Server]]:
    with Redis() as redis:
        server = partial(_server, bench, side, database, TRUNKLINE_REDIS=redis.url)
        with server() as first, server() as second:
            yield [first, second]
