"""What parked polls cost. Each belongs to an agent of its own."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator

from benchmarks.agent import Agent, Line
from benchmarks.bench import Bench, blaming
from benchmarks.dataset import CLIENTS, TO_BOB, Dataset
from benchmarks.report import Figures, Row, Target, both
from benchmarks.rows.ring import median_ring
from benchmarks.server import DAPHNE, TUNED, Server
from benchmarks.wire import Json, WrongReply, expect

Polls = dict[Line, asyncio.Task[list[Json]]]
BATCH = 40  # fits a listen backlog of 50; past it, the kernel retries a connection only after a second
SETTLE_SECONDS = 30
BOOKKEEPING_SECONDS = 2  # a server may record the last arrivals a second late, which is a cost of parking


async def crowded(bench: Bench) -> list[Row]:
    dataset = Dataset(crowd=bench.sizes.crowd)

    async def turn(server: Server) -> dict[str, float]:
        alone = await median_ring(server, server, 2 * bench.sizes.requests)
        async with parked(server, dataset):
            among_others = await median_ring(server, server, 2 * bench.sizes.requests)
        await _until_idle(server)
        return {"alone": alone, "crowded": among_others}

    with bench.servers(dataset) as servers:
        figures = await bench.in_turns(servers, turn, 1)  # parking a crowd takes seconds
    work = f"That ring with {dataset.crowd:,} other polls parked, against none"
    return [Row(work, "ms", figures["crowded"], Target("at most", both(1.25), "baseline"), figures["alone"])]


async def memory(bench: Bench) -> list[Row]:
    dataset = Dataset(crowd=bench.sizes.crowd)
    idle: Figures = {}
    greeted: Figures = {}
    full: Figures = {}
    for side in bench.sides:
        with bench.server(side, dataset) as server, blaming(side):
            async with server.agent("alice") as alice:  # so that whatever loads on first use is counted
                await alice.send(TO_BOB)
                await alice.send_over_mcp(TO_BOB)
                idle[side.name] = [server.megabytes()]
                await alice.shake_hands_over_mcp()
            greeted[side.name] = [server.megabytes()]
            async with parked(server, dataset):
                full[side.name] = [server.megabytes()]
    target = Target("at most", {DAPHNE: 1, TUNED: 0.9}, "peer")
    return [
        Row("Resident memory, idle after an HTTP and an MCP send", "MB", idle, target),
        Row("Resident memory, idle after an MCP handshake too", "MB", greeted, target),
        Row(f"Resident memory with {dataset.crowd:,} polls parked", "MB", full, Target("at most", both(1), "peer")),
    ]


async def quiet(bench: Bench) -> list[Row]:
    dataset = Dataset(crowd=bench.sizes.large_crowd)
    figures: Figures = {}
    for side in bench.ours:
        with bench.server(side, dataset) as server, blaming(side):
            async with parked(server, dataset) as polls:
                await asyncio.sleep(BOOKKEEPING_SECONDS)
                figures[side.name] = [await _cpu_percent(server, bench.sizes.quiet_seconds)]
                await _answer(server, polls)
    work = f"{dataset.crowd:,} polls held, then all answered: CPU over {bench.sizes.quiet_seconds:g} quiet seconds"
    return [Row(work, "% of a core", figures, Target("under", both(2), "nothing"))]


@contextlib.asynccontextmanager
async def parked(server: Server, dataset: Dataset) -> AsyncIterator[Polls]:
    """Hold a poll for each of the crowd. The block starts when the phonebook shows them all as listening."""
    polls: Polls = {}
    async with contextlib.AsyncExitStack() as connections, asyncio.TaskGroup() as tasks:
        for line in dataset.crowd_lines():
            agent = await connections.enter_async_context(server.agent(line.peer))
            polls[line] = tasks.create_task(agent.listen())
            if len(polls) % BATCH == 0:
                async with server.agent("operator") as last_in_queue:
                    await last_in_queue.expect_health()
        await _until_listening(server, {line.peer for line in polls})
        await _until_idle(server)
        yield polls
        for line, poll in polls.items():
            if not poll.cancel():
                raise WrongReply(f"{line.peer} got mail that nobody sent: {poll.result()!r:.500}")


async def _answer(server: Server, polls: Polls) -> None:
    async def ring_each(operator: Agent, lines: Iterator[Line]) -> None:
        async with operator:
            for line in lines:
                message = await operator.send(line)
                # A lost ring would otherwise be made good by the next poll, a minute later.
                await asyncio.wait([poll := polls.pop(line)], timeout=SETTLE_SECONDS)
                expect(f"the poll of {line.peer}", poll.result() if poll.done() else "no reply", [message])

    lines = iter(list(polls))
    async with asyncio.TaskGroup() as tasks:
        for _ in range(CLIENTS):
            tasks.create_task(ring_each(server.agent("operator"), lines))


async def _until_listening(server: Server, names: set[str]) -> None:
    deadline = time.monotonic() + SETTLE_SECONDS
    async with server.agent("operator") as operator:
        while missing := names - await operator.listeners():
            if time.monotonic() > deadline:
                raise WrongReply(f"{len(missing)} of {len(names)} parked agents are not shown as listening")
            await asyncio.sleep(0.2)


async def _until_idle(server: Server) -> None:
    """Let the server finish with connections that came or went. One that never rests is measured as it is."""
    for _ in range(25):
        if await _cpu_percent(server, 0.2) < 15:
            return


async def _cpu_percent(server: Server, seconds: float) -> float:
    before, started = server.cpu_seconds(), time.monotonic()
    await asyncio.sleep(seconds)
    return 100 * (server.cpu_seconds() - before) / (time.monotonic() - started)
