"""What bounds the rows that miss their targets: the same work, with a part of its cost taken away."""

import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import psutil

from benchmarks.agent import Agent
from benchmarks.bench import Bench, Stopwatch
from benchmarks.dataset import OPEN_THREADS, Dataset
from benchmarks.report import Row
from benchmarks.rows import client, growth, load, ring
from benchmarks.server import PEER, Server, Side
from benchmarks.wire import expect
from trunkline.main import SELDOM_USED

BARE = (sys.executable, "-m", "benchmarks.bare_server")
# It leaves out what a verb does: httpx's command line, the deferred modules, the certificates, and tidying up.
HTTPX_ALONE = f"""
import gc, os, sys
gc.disable()
sys.modules["httpx._main"] = None
from trunkline.deferring import defer
for name in {SELDOM_USED}:
    defer(name)
import httpx
token = dict(Authorization="Bearer " + os.environ["TRUNKLINE_TOKEN"])
print(httpx.get(os.environ["TRUNKLINE_URL"] + "/api/inbox", headers=token, verify=False).status_code, flush=True)
os._exit(0)
"""
MEASURES = {
    "ring": ("the ring", "ms", ring.TARGET),
    "sends": ("sends", "sends a second", load.TARGET),
    "history": ("history of 100 messages", "ms", growth.BESIDE_PEER),
    "threads": (f"{OPEN_THREADS} open threads", "ms", growth.BESIDE_PEER),
}


async def bounds(bench: Bench) -> list[Row]:
    return [*await _httpx_alone(bench), await _cores(bench), *await _servers(bench)]


async def _httpx_alone(bench: Bench) -> list[Row]:
    async def turn(server: Server) -> dict[str, float]:
        watch = Stopwatch()
        for _ in range(bench.sizes.processes):
            said = await watch.time("verb", server.run("bob", "inbox"))
            expect("the verb's output", said.strip(), "no voicemail")
            if server.side.name != PEER:
                said = await watch.time("script", server.run("bob", "-c", HTTPX_ALONE, program=[sys.executable]))
                expect("the script's output", said.strip(), "200")
        return watch.medians()

    with bench.servers(Dataset(), [*bench.peer, *bench.ours]) as servers:
        figures = await bench.in_turns(servers, turn)
    script = "script that only imports httpx and makes one request"
    return [
        Row(f"A {script}, beside the peer's verb", "ms", figures["verb"] | figures["script"], client.TARGET),
        Row(f"A verb, against a {script}", "ms", {**figures["verb"], PEER: []}, None, figures["script"]),
    ]


async def _cores(bench: Bench) -> Row:
    """A Python server that uses a whole core can go faster only by doing less."""

    async def turn(server: Server) -> dict[str, float]:
        started, used = time.perf_counter(), server.cpu_seconds()
        await load.send_rate([server], Agent.send, bench.sizes.load_seconds)
        return {"cores": (server.cpu_seconds() - used) / (time.perf_counter() - started)}

    with bench.servers(Dataset(), bench.ours) as servers:
        figures = await bench.in_turns(servers, turn)
    return Row("The server's use of the processor while it takes sends", "cores", figures["cores"])


async def _servers(bench: Bench) -> list[Row]:
    variants = variants_of_ours(bench)
    variant_of = {side: variant for variant, sides in variants.items() for side in sides}

    async def turn(server: Server) -> dict[str, float]:
        figures = await _measure(bench, server)
        own = [variant_of[server.side]] if server.side in variant_of else variants
        return {f"{variant} {name}": figure for variant in own for name, figure in figures.items()}

    with bench.servers(bench.sizes.young, [*bench.peer, *variant_of]) as servers:
        await load.warm_up(bench, servers, Agent.send)
        figures = await bench.in_turns(servers, turn)
    return [
        Row(f"{variant.capitalize()}: {work}", unit, figures[f"{variant} {name}"], target)
        for variant in variants
        for name, (work, unit, target) in MEASURES.items()
    ]


def variants_of_ours(bench: Bench) -> dict[str, list[Side]]:
    """On one core, a server's threads no longer pass Python's lock and its objects between cores."""
    commands: dict[str, Callable[[Side], tuple[str, ...]]] = {"bare": lambda side: BARE}
    if shutil.which("taskset"):
        core = str(psutil.Process().cpu_affinity()[-1])
        commands["on one core"] = lambda side: ("taskset", "--cpu-list", core, *side.command)
    return {name: [replace(side, command=command(side)) for side in bench.ours] for name, command in commands.items()}


async def _measure(bench: Bench, server: Server) -> dict[str, float]:
    watch = Stopwatch()
    async with server.agent("alice") as alice:
        for _ in range(bench.sizes.requests):
            await growth.time_listings(alice, watch)
    return {
        **watch.medians(),
        "ring": await ring.median_ring(server, server, bench.sizes.requests),
        "sends": await load.send_rate([server], Agent.send, bench.sizes.load_seconds),
    }
