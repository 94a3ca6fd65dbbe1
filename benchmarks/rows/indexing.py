"""What the search index costs sends: the rate with it, against a twin from which it was dropped."""

import contextlib
import random
import sqlite3
import string
from collections.abc import Mapping

from benchmarks.agent import BODY_BYTES, Agent, Line
from benchmarks.bench import Bench
from benchmarks.report import Row, Target, both
from benchmarks.rows.load import send_rate, warm_up
from benchmarks.server import Server
from benchmarks.wire import Json

INDEX = "calls_message_trigrams"
# SQLite's index is fed once a second, so a turn must take in several feeds.
LONGER = 3

_random = random.Random(1)
_WORDS = ["".join(_random.choices(string.ascii_lowercase, k=_random.randint(2, 9))) for _ in range(2_000)]


async def index(bench: Bench) -> list[Row]:
    dataset = bench.sizes.searched
    with bench.servers(dataset, bench.ours) as servers, bench.servers(dataset, bench.ours) as twins:
        for twin in twins:
            with contextlib.closing(sqlite3.connect(twin.folder / "trunkline.db")) as database:
                database.execute(f"DROP TABLE {INDEX}")
        return [await cost_of_index(bench, "SQLite", dict(zip(servers, twins, strict=True)))]


async def cost_of_index(bench: Bench, database: str, twin_of: Mapping[Server, Server]) -> Row:
    pairs = {server: [("with", server), ("without", twin)] for server, twin in twin_of.items()}

    async def turn(server: Server) -> dict[str, float]:
        seconds = LONGER * bench.sizes.load_seconds
        pairs[server].reverse()  # the other goes first in each round
        return {name: await send_rate([each], _send_words, seconds) for name, each in pairs[server]}

    await warm_up(bench, [*twin_of, *twin_of.values()], _send_words)
    figures = await bench.in_turns(list(twin_of), turn)
    work, target = f"{database}: with the search index, against without", Target("at least", both(0.9), "baseline")
    return Row(work, "sends a second", figures["with"], target, figures["without"])


async def _send_words(agent: Agent, line: Line) -> Json:
    """The other rows' bodies are mostly one letter, which would cost the index nothing."""
    return await agent.send(line, " ".join(_random.choices(_WORDS, k=BODY_BYTES // 3))[:BODY_BYTES])
