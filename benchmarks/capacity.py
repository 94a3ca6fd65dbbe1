"""The costs behind the estimate in docs/cluster.md: python -m benchmarks.capacity

It measures CPU time and memory, which other work on the machine disturbs far less than it does rates.
"""

import asyncio
import contextlib
import hashlib
import secrets
import sysconfig
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.agent import LONGEST_WAIT_MS, new_body
from benchmarks.dataset import token_of
from benchmarks.machine import allow_open_files, describe
from benchmarks.server import TUNED, Server, Side
from benchmarks.services import Postgres, Redis
from benchmarks.wire import Connection, Json, expect

AGENTS, PARKED, POLLS, MESSAGES = 100_000, 4_000, 2_000, 1_000
AT_ONCE = 40
HOLD_SECONDS = 10
PARK_SECONDS = 0.2
LONGEST_POLL = f"/inbox?waitMs={LONGEST_WAIT_MS}"


class Request(Connection):
    """A connection for each request, as from the proxy, and a key on each write, as from the client."""

    def __init__(self, server: Server, agent: int) -> None:
        super().__init__(server.port, token_of(f"agent-{agent}"))
        self._headers += f"Idempotency-Key: {secrets.token_hex(16)}\r\n"

    async def once(self, method: str, path: str, payload: Json | None = None, status: int = 200) -> Json:
        async with self:
            return await self.request(method, f"/api{path}", payload, status)


class Costs:
    def __init__(self, one: Server, two: Server, postgres: Postgres, redis: Redis, database: str) -> None:
        self.one, self.two, self.database = one, two, database
        self.parts: dict[str, Callable[[], float]] = {
            "servers": lambda: one.cpu_seconds() + two.cpu_seconds(),
            "PostgreSQL": postgres.cpu_seconds,
            "Redis": redis.cpu_seconds,
        }

    def query(self, sql: str) -> Any:
        with psycopg.connect(self.database, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall()[0][0] if cursor.description else None

    def add_agents(self) -> None:
        columns = "name, token_hash, created_at, last_seen_at"
        with psycopg.connect(self.database) as connection:
            with connection.cursor().copy(f"COPY phonebook_agent ({columns}) FROM STDIN") as copy:
                for name in (f"agent-{number}" for number in range(AGENTS)):
                    copy.write_row((name, hashlib.sha256(token_of(name).encode()).hexdigest(), 0, 0))
            connection.execute("INSERT INTO calls_cursor (agent_id, acked_through) SELECT id, 0 FROM phonebook_agent")
        self.query("VACUUM ANALYZE")

    @contextlib.contextmanager
    def cpu(self, what: str, count: int) -> Iterator[None]:
        before = {name: spent() for name, spent in self.parts.items()}
        yield
        each = (f"{name} {(spent() - before[name]) * 1000 / count:.3g}" for name, spent in self.parts.items())
        print(f"{what}, ms of CPU: {', '.join(each)}", flush=True)

    async def empty_polls(self) -> None:
        async def poll(agent: int) -> None:
            inbox = await Request(self.one, agent).once("GET", f"/inbox?waitMs={PARK_SECONDS * 1000:.0f}")
            expect("an empty poll", inbox["messages"], [])

        await _for_each(poll, AT_ONCE)
        with self.cpu("A poll that parks and times out", POLLS):
            await _for_each(poll, POLLS)

    async def messages(self) -> None:
        async def call(agent: int) -> None:
            await Request(self.one, agent).once(
                "POST", "/calls", {"to": f"agent-{PARKED + agent}", "subject": "s"}, 201
            )

        async def exchange(agent: int) -> None:
            reader = PARKED + agent
            poll = asyncio.create_task(Request(self.two, reader).once("GET", LONGEST_POLL))
            await asyncio.sleep(PARK_SECONDS)
            fields = {"to": f"agent-{reader}", "body": new_body()}
            sent = (await Request(self.one, agent).once("POST", "/messages", fields, 201))["message"]
            expect("the inbox", [message["body"] for message in (await poll)["messages"]], [sent["body"]])
            await Request(self.two, reader).once("PUT", "/cursor", {"throughMessageId": sent["id"]})

        def size(*tables: str) -> int:
            return sum(self.query(f"SELECT pg_total_relation_size('calls_{table}')") for table in tables)

        await _for_each(call, MESSAGES)
        self.query("ANALYZE")
        with self.cpu("A message: the poll, the send on the other server, the ring and the ack", MESSAGES):
            await _for_each(exchange, MESSAGES)
        kept, keys = size("message", "delivery") // MESSAGES, size("retrykey") // (2 * MESSAGES)
        print(f"A message, bytes on disk: {kept}, and {keys} for its key", flush=True)

    async def parked_polls(self) -> None:
        idle, polls = self.one.megabytes(), []
        for agent in range(PARKED):
            polls.append(asyncio.create_task(Request(self.one, agent).once("GET", LONGEST_POLL)))
            if agent % AT_ONCE == 0:
                await Request(self.one, 0).once("GET", "/health")
        while not polls[0].done() and self.query("SELECT count(*) FROM phonebook_listening") < PARKED:
            await asyncio.sleep(1)
        await asyncio.sleep(3)
        # Any commit makes the servers look at every parked agent's mailbox.
        with self.cpu(f"Holding {PARKED:,} polls for a second, while the database changes", HOLD_SECONDS):
            until = time.monotonic() + HOLD_SECONDS
            while time.monotonic() < until:
                await Request(self.two, 0).once("PATCH", "/agents/me", {"status": new_body()})
                await asyncio.sleep(0.5)
        expect("polls that ended before the measurement did", sum(not poll.cancel() for poll in polls), 0)
        await asyncio.wait(polls)
        print(f"A server, MB: {idle:.0f} idle, {self.one.megabytes():.0f} with {PARKED:,} polls parked", flush=True)


async def _for_each(work: Callable[[int], Awaitable[None]], count: int) -> None:
    async def share(first: int) -> None:
        for agent in range(first, count, AT_ONCE):
            await work(agent)

    await asyncio.gather(*map(share, range(AT_ONCE)))


def main() -> None:
    allow_open_files(PARKED + 1_000)
    side = Side(TUNED, (str(Path(sysconfig.get_path("scripts"), "trunkline")),))
    with Postgres() as postgres, Redis() as redis, contextlib.ExitStack() as stack:
        settings = {"TRUNKLINE_DB": postgres.new_database(), "TRUNKLINE_REDIS": redis.url}
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        print(describe(folders[0]), flush=True)
        one, two = (stack.enter_context(Server(side, folder, settings)) for folder in folders)
        costs = Costs(one, two, postgres, redis, settings["TRUNKLINE_DB"])
        costs.add_agents()
        for measure in (costs.empty_polls, costs.messages, costs.parked_polls):
            asyncio.run(measure())


if __name__ == "__main__":
    main()
