"""PostgreSQL: one server against one on SQLite, and two servers with Redis against that one."""

import asyncio
import contextlib
from collections.abc import Iterator

from benchmarks.agent import Agent
from benchmarks.bench import Bench
from benchmarks.dataset import Dataset
from benchmarks.report import Row, Target, both
from benchmarks.rows.load import LOAD, send_rate
from benchmarks.rows.ring import median_ring
from benchmarks.server import Server, Side
from benchmarks.services import Postgres, Redis


async def cluster(bench: Bench) -> list[Row]:
    async def turn(alone: Server) -> dict[str, float]:
        (on_sqlite, first, second), sizes = others[alone], bench.sizes
        figures = {}
        for name, ends in {"sqlite": [on_sqlite], "one": [alone], "two": [first, second]}.items():
            figures[f"ring {name}"] = await median_ring(ends[0], ends[-1], sizes.requests // 2)
            figures[f"rate {name}"] = await send_rate(ends, Agent.send, min(1, sizes.load_seconds))
        return figures

    with Postgres() as postgres, contextlib.ExitStack() as stack:
        others: dict[Server, tuple[Server, Server, Server]] = {}
        for side in bench.versions:
            own, common = postgres.new_database(), postgres.new_database()
            await asyncio.gather(_seed(bench, side, own), _seed(bench, side, common))
            alone = stack.enter_context(Server(side, stack.enter_context(bench.scratch()), {"TRUNKLINE_DB": own}))
            on_sqlite = stack.enter_context(bench.server(side, Dataset()))
            others[alone] = on_sqlite, *stack.enter_context(_pair(bench, side, common))
        figures = await bench.in_turns(list(others), turn)

    def row(work: str, measure: str, where: str, against: str, target: Target | None) -> Row:
        unit = "ms" if measure == "ring" else "sends a second"
        return Row(f"PostgreSQL: {work}", unit, figures[f"{measure} {where}"], target, figures[f"{measure} {against}"])

    return [
        row("the ring, against SQLite", "ring", "one", "sqlite", Target("at most", both(1.5), "baseline")),
        row(f"{LOAD}, against SQLite", "rate", "one", "sqlite", Target("at least", both(0.5), "baseline")),
        row("the ring across two servers, against one", "ring", "two", "one", Target("at most", both(3), "baseline")),
        row("two servers, against one", "rate", "two", "one", None),
    ]


async def _seed(bench: Bench, side: Side, database: str) -> None:
    with bench.scratch() as folder:
        bench.copy_dataset(side, Dataset(), folder)
        await Server(side, folder).run("operator", "admin", "copy-to", database)


@contextlib.contextmanager
def _pair(bench: Bench, side: Side, database: str) -> Iterator[tuple[Server, Server]]:
    with Redis() as redis, bench.scratch() as one, bench.scratch() as other:
        settings = {"TRUNKLINE_DB": database, "TRUNKLINE_REDIS": redis.url}
        with Server(side, one, settings) as first, Server(side, other, settings) as second:
            yield first, second
