"""Two servers on one PostgreSQL and one Redis. For the figures of one server, the second gets no requests."""

import contextlib
from collections.abc import Iterator

from benchmarks.agent import Agent
from benchmarks.bench import Bench
from benchmarks.dataset import CAST
from benchmarks.report import Row, Target, both
from benchmarks.rows.load import LOAD, send_rate
from benchmarks.rows.ring import median_ring
from benchmarks.server import Server, Side
from benchmarks.services import Postgres, Redis


async def cluster(bench: Bench) -> list[Row]:
    async def turn(first: Server) -> dict[str, float]:
        second, sizes = partner[first], bench.sizes
        async with first.agent("alice") as alice:
            line = await alice.call("bob")
        return {
            "ring on one": await median_ring(first, first, line, sizes.requests),
            "ring across two": await median_ring(first, second, line, sizes.requests),
            "rate of one": await send_rate([first], Agent.send, sizes.load_seconds),
            "rate of two": await send_rate([first, second], Agent.send, sizes.load_seconds),
        }

    with Postgres() as postgres, contextlib.ExitStack() as stack:
        partner = dict(stack.enter_context(_pair(bench, side, postgres.new_database())) for side in bench.ours)
        for first, second in partner.items():
            for name in CAST:
                first.tokens[name] = second.tokens[name] = (await first.run(name, "admin", "add", name)).split()[-1]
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


@contextlib.contextmanager
def _pair(bench: Bench, side: Side, database: str) -> Iterator[tuple[Server, Server]]:
    with Redis() as redis, bench.scratch() as one, bench.scratch() as other:
        settings = {"TRUNKLINE_DB": database, "TRUNKLINE_REDIS": redis.url}
        with Server(side, one, settings) as first, Server(side, other, settings) as second:
            yield first, second
