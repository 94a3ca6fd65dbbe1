"""What a long history costs."""

from benchmarks.agent import Agent
from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import NEEDLE, NEEDLE_ID, OPEN_THREADS, TO_ALICE, TO_BOB
from benchmarks.report import Row, Target, both
from benchmarks.server import BEFORE, Server
from benchmarks.wire import expect

VERBS = {
    "send": "Send",
    "inbox": "Inbox",
    "ack": "Ack",
    "history": "History (100 messages)",
    "threads": f"Open threads ({OPEN_THREADS})",
}
ABSENT = "segfault"
BESIDE_PEER = Target("at most", both(1.2), "peer")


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
    small = f"at {young.messages:,} messages"
    return [
        *(
            Row(f"{VERBS[verb]} {small}", "ms", figures[f"young {verb}"], BESIDE_PEER)
            for verb in ("history", "threads")
        ),
        *(Row(f"{work} {size}", "ms", figures[verb], target, figures[f"young {verb}"]) for verb, work in VERBS.items()),
    ]


async def _time_verbs(alice: Agent, bob: Agent, watch: Stopwatch) -> None:
    """Alice's replies are the same size in every dataset; only what lies behind them grows."""
    question = await watch.time("send", alice.send(TO_BOB))
    await bob.expect_inbox([question])
    await bob.ack(question)
    answer = await bob.send(TO_ALICE)
    await watch.time("inbox", alice.expect_inbox([answer]))
    await watch.time("ack", alice.ack(answer))
    await time_listings(alice, watch)


async def time_listings(alice: Agent, watch: Stopwatch) -> None:
    page = await watch.time("history", alice.history(TO_BOB))
    expect("the ids in history", [message["id"] for message in page], list(range(1, 1000, 10)))
    threads = await watch.time("threads", alice.open_threads())
    expect("the open threads", threads, set(range(1, OPEN_THREADS + 1)))


async def search(bench: Bench) -> list[Row]:
    """0.2 has no search. The one match is the oldest message, so that no search can stop early."""
    small, old = bench.sizes.searched, bench.sizes.old

    async def turn(server: Server) -> dict[str, float]:
        watch = Stopwatch()
        async with server.agent("alice") as alice, small_twin[server].agent("alice") as small_alice:
            # A version without the index takes seconds for each.
            for _ in range(1 if server.side.name == BEFORE else bench.sizes.requests // 4):
                expect("the matches of an absent text", await watch.time("none", alice.search(ABSENT)), [])
                expect("the matches of an absent text", await watch.time("small", small_alice.search(ABSENT)), [])
                expect("the search's matches", await watch.time("one", alice.search(NEEDLE)), [NEEDLE_ID])
        return watch.medians()

    with bench.servers(old, bench.versions) as servers, bench.servers(small, bench.versions) as twins:
        small_twin = dict(zip(servers, twins, strict=True))
        figures = await bench.in_turns(servers, turn)
    work = f"A search that finds nothing in {old.messages:,} messages, against {small.messages:,}"
    return [
        Row(work, "ms", figures["none"], Target("at most", both(3), "baseline"), figures["small"]),
        Row(f"A search that finds the oldest of {old.messages:,} messages", "ms", figures["one"]),
    ]
