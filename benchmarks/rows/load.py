"""Sends a second. Each client has an agent, a thread and a recipient of its own, and one request under way."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable, Sequence

from benchmarks.agent import BODY_BYTES, Agent, Line
from benchmarks.bench import Bench, blaming
from benchmarks.dataset import CLIENTS, PAIRS, Dataset
from benchmarks.report import Figures, Row, Target
from benchmarks.server import DAPHNE, PEER, TUNED, Server
from benchmarks.wire import Json

Send = Callable[[Agent, Line], Awaitable[Json]]
LOAD = f"{CLIENTS} clients, {BODY_BYTES}-byte bodies"
WARM_UP_ROUNDS = 3  # not counted: Node's compiler needs seconds of load to reach its speed
TARGET = Target("at least", {DAPHNE: 1.1, TUNED: 1.5}, "peer")


async def sends(bench: Bench) -> list[Row]:
    return [Row(f"HTTP, {LOAD}", "sends a second", await _rates(bench, Agent.send), TARGET)]


async def mcp(bench: Bench) -> list[Row]:
    target = Target("at least", {DAPHNE: 1.5, TUNED: 2}, "peer")
    return [Row(f"MCP, {LOAD}", "sends a second", await _rates(bench, Agent.send_over_mcp), target)]


async def _rates(bench: Bench, send: Send) -> Figures:
    async def turn(server: Server) -> dict[str, float]:
        return {"rate": await send_rate([server], send, bench.sizes.load_seconds)}

    with bench.servers(Dataset()) as servers:
        await warm_up(bench, servers, send)
        return (await bench.in_turns(servers, turn))["rate"]


async def warm_up(bench: Bench, servers: Sequence[Server], send: Send) -> None:
    for server in servers:
        with blaming(server.side):
            for _ in range(WARM_UP_ROUNDS if server.side.name == PEER else 1):
                await send_rate([server], send, bench.sizes.load_seconds)


async def send_rate(servers: Sequence[Server], send: Send, seconds: float) -> float:
    """Spread the clients over the servers. Afterwards, read back every message that was accepted."""

    async def keep_sending(agent: Agent, line: Line) -> list[Json]:
        sent = []
        while time.perf_counter() < started + seconds:
            sent.append(await send(agent, line))
        return sent

    async with contextlib.AsyncExitStack() as connections:
        lines = {}
        for (sender, receiver), server in zip(PAIRS, itertools.cycle(servers)):
            agent = await connections.enter_async_context(server.agent(sender))
            lines[agent] = await agent.call(receiver)
        started = time.perf_counter()
        async with asyncio.TaskGroup() as tasks:
            runs = {agent: tasks.create_task(keep_sending(agent, line)) for agent, line in lines.items()}
        elapsed = time.perf_counter() - started
        for agent, run in runs.items():
            await agent.expect_stored(lines[agent], run.result())
    return sum(len(run.result()) for run in runs.values()) / elapsed
