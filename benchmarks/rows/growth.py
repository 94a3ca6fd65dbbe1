"""What a long history costs."""

import asyncio

from benchmarks.agent import Agent
from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import NEEDLE, NEEDLE_ID, OPEN_THREADS, TO_ALICE, TO_BOB
from benchmarks.report import Row, Target, both
from benchmarks.server import Server
from benchmarks.wire import expect

VERBS = {
    "send": "Send",
    "inbox": "Inbox",
    "ack": "Ack",
    "history": "History (100 messages)",
    "threads": f"Open threads ({OPEN_THREADS})",
}
PAUSE_SECONDS = 0.005


async def by_name(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        watch = Stopwatch()
        async with server.agent("alice") as alice:
            for _ in range(bench.sizes.requests):
                await watch.time("send", alice.send_by_name(TO_BOB))
        return watch.medians()

    with bench.servers(bench.sizes.busy) as servers:
        figures = await bench.in_turns(servers, turn)
    work = f"Send by name, from an agent with {bench.sizes.busy.threads:,} threads"
    return [Row(work, "ms", figures["send"], Target("at most", both(0.6), "peer"))]


async def history(bench: Bench) -> list[Row]:
    young, old = bench.sizes.young, bench.sizes.old

    async def turn(server: Server) -> dict[str, float]:
        watch, twin_watch, twin = Stopwatch(), Stopwatch(), young_twin[server]
        async with (
            server.agent("alice") as alice,
            server.agent("bob") as bob,
            twin.agent("alice") as young_alice,
            twin.agent("bob") as young_bob,
        ):
            for _ in range(bench.sizes.requests):  # alternating, so that noise hits both alike
                await _time_verbs(alice, bob, watch)
                await _time_verbs(young_alice, young_bob, twin_watch)
        return watch.medians() | {f"young {verb}": figure for verb, figure in twin_watch.medians().items()}

    with bench.servers(old) as servers, bench.servers(young) as twins:
        young_twin = dict(zip(servers, twins, strict=True))
        figures = await bench.in_turns(servers, turn)
    size = f"at {old.messages:,} messages and {old.threads:,} threads, against {young.messages:,} messages"
    target = Target("at most", both(1.5), "baseline")
    return [
        Row(f"{work} {size}", "ms", figures[verb], target, figures[f"young {verb}"]) for verb, work in VERBS.items()
    ]


async def _time_verbs(alice: Agent, bob: Agent, watch: Stopwatch) -> None:
    """Alice's replies are the same size in every dataset; only what lies behind them grows."""
    question = await watch.time("send", alice.send(TO_BOB))
    await bob.expect_inbox([question])
    await bob.ack(question)
    answer = await bob.send(TO_ALICE)
    await watch.time("inbox", alice.expect_inbox([answer]))
    await watch.time("ack", alice.ack(answer))
    page = await watch.time("history", alice.history(TO_BOB))
    expect("the ids in history", [message["id"] for message in page], list(range(1, 1000, 10)))
    threads = await watch.time("threads", alice.open_threads())
    expect("the open threads", threads, set(range(1, OPEN_THREADS + 1)))


async def search(bench: Bench) -> list[Row]:
    """Ours only, as 0.2 has no search. The one match is the oldest message, so no search can stop early."""

    async def turn(server: Server) -> dict[str, float]:
        watch = Stopwatch()
        async with server.agent("alice") as alice, server.agent("bob") as bob, asyncio.TaskGroup() as tasks:
            await _paced_sends(bob, watch, "alone", bench.sizes.requests)
            sending = tasks.create_task(_paced_sends(bob, watch, "during", bench.sizes.requests))
            while not sending.done():
                expect("the search's matches", await watch.time("search", alice.search(NEEDLE)), [NEEDLE_ID])
        return watch.medians()

    with bench.servers(bench.sizes.searched, bench.ours) as servers:
        figures = await bench.in_turns(servers, turn)
    work = f"Search in {bench.sizes.searched.messages:,} messages"
    return [
        Row(work, "ms", figures["search"], Target("under", both(500), "nothing")),
        Row("A send during such searches, against none", "ms", figures["during"], baseline=figures["alone"]),
    ]


async def _paced_sends(bob: Agent, watch: Stopwatch, step: str, times: int) -> None:
    """The pause keeps a burst of sends from slipping through between two searches."""
    for _ in range(times):
        await asyncio.sleep(PAUSE_SECONDS)
        await watch.time(step, bob.send(TO_ALICE))
