"""Two servers on one PostgreSQL and one Redis. For the figures of one server, the second gets no requests."""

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
    async def turn(first: Server) -> dict[str, float]:
        second, sizes = partner[first], bench.sizes
        return {
            "ring on one": await median_ring(first, first, sizes.requests),
            "ring across two": await median_ring(first, second, sizes.requests),
            "rate of one": await send_rate([first], Agent.send, sizes.load_seconds),
            "rate of two": await send_rate([first, second], Agent.send, sizes.load_seconds),
        }

    with Postgres() as postgres, contextlib.ExitStack() as stack:
        partner: dict[Server, Server] = {}
        for side in bench.ours:
            database = postgres.new_database()
            await _seed(bench, side, database)
            first, second = stack.enter_context(_pair(bench, side, database))
            partner[first] = second
        figures = await bench.in_turns(list(partner), turn)
    return [
        Row("PostgreSQL: the ring on one server", "ms", figures["ring on one"]),
        Row(
            "PostgreSQL: the ring across two servers, against one",
            "ms",
            figures["ring across two"],
            Target("at most", both(3), "baseline"),
            figures["ring on one"],
        ),
        Row(f"PostgreSQL: one server, {LOAD}", "sends a second", figures["rate of one"]),
        Row(
            "PostgreSQL: two servers, against one",
            "sends a second",
            figures["rate of two"],
            None,
            figures["rate of one"],
        ),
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
