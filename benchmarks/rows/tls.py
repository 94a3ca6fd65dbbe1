"""What TLS adds: a server with its own key and a pinned client, against the same server in plain HTTP."""

import contextlib

from benchmarks.bench import Bench
from benchmarks.dataset import Dataset
from benchmarks.report import Row
from benchmarks.rows.client import median_verb
from benchmarks.rows.ring import median_ring
from benchmarks.server import Server

WORK = {
    "verb": "One client verb with TLS and a pin, against plain HTTP",
    "ring": "The ring with TLS, against plain HTTP",
}


async def tls(bench: Bench) -> list[Row]:
    async def turn(plain: Server) -> dict[str, float]:
        figures = {}
        twins[plain].reverse()  # so that neither always goes first
        for kind, server in twins[plain]:
            figures[f"{kind} verb"] = await median_verb(server, bench.sizes.processes)
            figures[f"{kind} ring"] = await median_ring(server, server, bench.sizes.requests)
        return figures

    with contextlib.ExitStack() as stack:
        twins = {}
        for plain in stack.enter_context(bench.servers(Dataset(), bench.ours)):
            folder = stack.enter_context(bench.scratch())
            bench.copy_dataset(plain.side, Dataset(), folder)
            encrypted = stack.enter_context(Server(plain.side, folder, {"TRUNKLINE_TLS": "auto"}))
            twins[plain] = [("plain", plain), ("TLS", encrypted)]
        figures = await bench.in_turns(list(twins), turn)
    return [Row(work, "ms", figures[f"TLS {name}"], None, figures[f"plain {name}"]) for name, work in WORK.items()]
