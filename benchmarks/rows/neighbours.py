"""What one agent's heavy requests cost another. Ours only: each load gets a new server, for its peak of memory."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable

from benchmarks.agent import Agent, Line
from benchmarks.bench import Bench, Stopwatch, blaming
from benchmarks.dataset import NEEDLE, NEEDLE_ID, PAIRS
from benchmarks.report import Figures, Row, Target, both
from benchmarks.server import Server
from benchmarks.wire import WrongReply, expect

PAUSE_SECONDS = 0.005
UPLOAD_BYTES = 25 * 2**20
STEPS = {"send": "send", "summary": "`inbox/summary`"}
Load = Callable[[Agent], Awaitable[object]]


async def _snapshot(alice: Agent) -> None:
    """Parsing megabytes here would hold up the timing of the other agent."""
    if not (await alice.exchange("GET", "/api/snapshot")).startswith(b'{"agents":[{'):
        raise WrongReply("the snapshot lists no agents")


async def _search(alice: Agent) -> None:
    expect("the search's matches", await alice.search(NEEDLE), [NEEDLE_ID])
    expect("the matches of a text too short for an index", await alice.search("zq"), [])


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
    dataset, rows = bench.sizes.shared, []
    peaks: Figures = defaultdict(list)
    for work, load in LOADS.items():
        figures: dict[str, Figures] = defaultdict(dict)
        for side in bench.ours:
            with bench.server(side, dataset) as server, blaming(side):
                for name, figure in (await _beside(server, *load, bench.sizes.load_seconds)).items():
                    figures[name][side.name] = [figure]
            peaks[side.name] = [max(peaks[side.name] + figures["megabytes"][side.name])]
        target = Target("at most", both(5), "baseline")
        rows += [
            Row(f"Beside {work}: another's {name}, p95", "ms", figures[step], target, figures[f"{step} at rest"])
            for step, name in STEPS.items()
        ]
    size = f"{dataset.messages:,} messages, {dataset.threads:,} open threads and {dataset.crowd:,} agents"
    return [*rows, Row(f"Peak memory under those loads, at {size}", "MB", peaks, Target("under", both(300), "nothing"))]


async def _beside(server: Server, load: Load, at_once: int, repeated: bool, seconds: float) -> dict[str, float]:
    async def press() -> None:
        async with server.agent("alice") as alice:
            await load(alice)
            while repeated and loop.time() < end:
                await load(alice)

    loop, (sender, receiver) = asyncio.get_running_loop(), PAIRS[0]
    async with server.agent(sender) as other, asyncio.TaskGroup() as tasks:
        line = await other.call(receiver)
        at_rest = await _time_until(other, line, [tasks.create_task(asyncio.sleep(seconds))])
        end = loop.time() + 2 * seconds
        loaded = await _time_until(other, line, [tasks.create_task(press()) for _ in range(at_once)])
    return loaded | {f"{step} at rest": at_rest[step] for step in STEPS} | {"megabytes": server.peak_megabytes()}


async def _time_until(other: Agent, line: Line, tasks: list[asyncio.Task[None]]) -> dict[str, float]:
    watch = Stopwatch()
    while not all(task.done() for task in tasks):
        await asyncio.sleep(PAUSE_SECONDS)
        await watch.time("send", other.send(line))
        await asyncio.sleep(PAUSE_SECONDS)
        summary = await watch.time("summary", other.request("GET", "/api/inbox/summary"))
        expect("the unacked mail of an agent that got none", summary.get("unacked"), 0)
    return watch.percentiles(95)
