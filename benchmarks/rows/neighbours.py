"""What one agent's heavy requests cost another. Ours only."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from benchmarks.agent import Agent, Line
from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import PAIRS
from benchmarks.report import Row, Target, both
from benchmarks.server import Server
from benchmarks.wire import WrongReply, expect

PAUSE_SECONDS = 0.005
UPLOAD_BYTES = 25 * 2**20
# Every message has all its trigrams and none has the text, so the index cannot spare the scan.
UNHELPED = "runner, so is missing"
STEPS = {"send": "send", "summary": "`inbox/summary`"}
Load = Callable[[Agent], Awaitable[object]]


async def _snapshot(alice: Agent) -> None:
    """Parsing megabytes here would hold up the timing of the other agent."""
    if not (await alice.exchange("GET", "/api/snapshot")).startswith(b'{"agents":[{'):
        raise WrongReply("the snapshot lists no agents")


async def _search(alice: Agent) -> None:
    expect("the search's matches", await alice.search(UNHELPED), [])


async def _upload(alice: Agent) -> None:
    expect("the upload's size", (await alice.upload(UPLOAD_BYTES))["size"], UPLOAD_BYTES)


# The request, how many run at once, and whether each is repeated for as long as the other agent is timed.
LOADS: dict[str, tuple[Load, int, bool]] = {
    "snapshots": (_snapshot, 1, True),
    "8 searches at once": (_search, 8, True),
    "20 uploads of 25 MiB": (_upload, 20, False),
    "8 health checks at once": (Agent.expect_health, 8, True),
    "the first `/api/schema`": (lambda alice: alice.exchange("GET", "/api/schema"), 1, False),
}


async def neighbours(bench: Bench) -> list[Row]:
    dataset, seconds, (sender, receiver) = bench.sizes.shared, bench.sizes.load_seconds, PAIRS[0]

    async def turn(server: Server) -> dict[str, float]:
        async with server.agent(sender) as other:
            line = await other.call(receiver)
            times = {"at rest": await _time_until(other, line, [asyncio.create_task(asyncio.sleep(2 * seconds))])}
            for work, (load, at_once, repeated) in LOADS.items():
                end = time.monotonic() + 2 * seconds * repeated
                async with asyncio.TaskGroup() as tasks:
                    pressing = [tasks.create_task(_press(server, load, end)) for _ in range(at_once)]
                    times[work] = await _time_until(other, line, pressing)
        laps = {f"{step} {work}": by_step[step] for work, by_step in times.items() for step in STEPS}
        return laps | {"peak": server.peak_megabytes()}

    with bench.servers(dataset, bench.ours) as servers:
        figures = await bench.in_turns(servers, turn, 1)
    target = Target("at most", both(5), "baseline")
    rows = [
        Row(
            f"Beside {work}: another's {name}, p95", "ms", figures[f"{step} {work}"], target, figures[f"{step} at rest"]
        )
        for work in LOADS
        for step, name in STEPS.items()
    ]
    size = f"{dataset.messages:,} messages, {dataset.threads:,} open threads and {dataset.crowd:,} agents"
    memory = Target("under", both(300), "nothing")
    return [*rows, Row(f"Peak memory under those loads, at {size}", "MB", figures["peak"], memory)]


async def _press(server: Server, load: Load, end: float) -> None:
    async with server.agent("alice") as alice:
        await load(alice)
        while time.monotonic() < end:
            await load(alice)


async def _time_until(other: Agent, line: Line, tasks: list[asyncio.Task[None]]) -> dict[str, float]:
    watch = Stopwatch()
    while not all(task.done() for task in tasks):
        await asyncio.sleep(PAUSE_SECONDS)
        await watch.time("send", other.send(line))
        await asyncio.sleep(PAUSE_SECONDS)
        summary = await watch.time("summary", other.request("GET", "/api/inbox/summary"))
        expect("the unacked mail of an agent that got none", summary.get("unacked"), 0)
    return watch.percentiles(95)
