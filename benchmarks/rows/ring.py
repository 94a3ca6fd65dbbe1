"""The ring: from the start of an HTTP send to the reply of the poll that waits for it."""

import asyncio
import time

from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import TO_BOB, Dataset
from benchmarks.report import Row, Target
from benchmarks.server import DAPHNE, TUNED, Server
from benchmarks.wire import expect

PARKING_SECONDS = 0.01
TARGET = Target("at most", {DAPHNE: 1.3, TUNED: 1}, "peer")


async def ring(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        return {"ring": await median_ring(server, server, bench.sizes.requests)}

    with bench.servers(Dataset()) as servers:
        figures = await bench.in_turns(servers, turn)
    work = "From an HTTP send to the parked poll's reply"
    return [Row(work, "ms", figures["ring"], TARGET)]


async def median_ring(sending: Server, listening: Server, times: int) -> float:
    watch = Stopwatch()
    async with sending.agent("alice") as alice, listening.agent("bob") as bob, asyncio.TaskGroup() as tasks:
        for _ in range(times):
            poll = tasks.create_task(bob.listen())
            # Asking the phonebook would disturb the server. A poll that parks late can only lengthen the figure.
            await asyncio.sleep(PARKING_SECONDS)
            started = time.perf_counter()
            send = tasks.create_task(alice.send(TO_BOB))
            heard = await poll
            watch.stop("ring", started)
            expect("the poll's reply", heard, [await send])
            await bob.ack(heard[0])
    return watch.medians()["ring"]
