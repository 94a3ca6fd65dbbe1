"""The command line, as whole processes."""

import asyncio
import re
import time

from benchmarks.agent import new_body
from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import TO_BOB, Dataset
from benchmarks.report import Row, Target, both
from benchmarks.server import Server
from benchmarks.wire import WrongReply, expect

TARGET = Target("at most", both(0.35), "peer")


async def verb(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        return {"inbox": await median_verb(server, bench.sizes.processes)}

    with bench.servers(Dataset()) as servers:
        figures = await bench.in_turns(servers, turn)
    work = "One client verb, whole process (`inbox`)"
    return [Row(work, "ms", figures["inbox"], TARGET)]


async def median_verb(server: Server, times: int) -> float:
    watch = Stopwatch()
    async with server.agent("alice") as alice, server.agent("bob") as bob:
        message = await alice.send(TO_BOB)
        for _ in range(times):
            output = await watch.time("inbox", server.run("bob", "inbox"))
            expect_printed(output, message["id"], message["body"])
        await bob.ack(message)
    return watch.medians()["inbox"]


async def exchange(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        watch = Stopwatch()
        for _ in range(bench.sizes.processes):
            await _send_to_listener(server, watch)
        return watch.medians()

    with bench.servers(Dataset()) as servers:
        figures = await bench.in_turns(servers, turn)
    work = "From starting `send` to the exit of the other agent's `listen`"
    return [Row(work, "ms", figures["exchange"], TARGET)]


async def _send_to_listener(server: Server, watch: Stopwatch) -> None:
    body = new_body()
    async with server.agent("bob") as bob, server.background("bob", "listen", "--wait", "60") as listening:
        while "bob" not in await bob.listeners():
            if listening.done():
                raise WrongReply(f"`listen` did not wait: {await listening!r}")
            await asyncio.sleep(0.02)
        started = time.perf_counter()
        async with server.background("alice", "send", "--thread", str(TO_BOB.thread), "-m", body) as sending:
            await asyncio.wait([listening, sending], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                sending.result()  # a failed send would leave us waiting for the listener
            heard = await listening
            watch.stop("exchange", started)
            receipt = await sending
        if not (sent := re.match(rf"sent #(\d+) to bob \(thread #{TO_BOB.thread}\)", receipt)):
            raise WrongReply(f"`send` printed {receipt!r}")
        expect_printed(heard, int(sent[1]), body)
        await bob.ack({"id": int(sent[1])})


def expect_printed(output: str, message_id: int, body: str) -> None:
    headers = re.findall(r"^#\d+ thread=\d+ from=\S+", output, re.MULTILINE)
    expect("the printed headers", headers, [f"#{message_id} thread={TO_BOB.thread} from=alice"])
    if body not in output:
        raise WrongReply(f"the body of #{message_id} is not in {output!r}")
