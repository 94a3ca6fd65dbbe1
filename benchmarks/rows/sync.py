"""Whether a send is on disk before its reply, as strace sees it. No timed server runs under strace."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from benchmarks.bench import Bench, blaming
from benchmarks.dataset import TO_BOB, Dataset
from benchmarks.report import Figures, Row, Target, both
from benchmarks.server import Server

STRACE = ("strace", "--follow-forks", "--seccomp-bpf", "--trace=fsync,fdatasync", "--output")
SUCCEEDED = re.compile(r"sync.*= 0$", re.MULTILINE)


async def sync(bench: Bench) -> list[Row]:
    figures: Figures = {}
    for side in bench.sides if can_trace() else []:
        with bench.scratch() as folder, blaming(side):
            trace = folder / "trace"
            with bench.server(side, Dataset(), under=(*STRACE, str(trace))) as server:
                figures[side.name] = [await _percent_synced(server, trace, bench.sizes.requests)]
    work = "Sends with an `fsync` or `fdatasync` before the reply (needs strace)"
    return [Row(work, "%", figures, Target("at least", both(100), "nothing"))]


def can_trace() -> bool:
    if not shutil.which("strace"):
        return False
    return subprocess.run([*STRACE, os.devnull, "true"], capture_output=True).returncode == 0


async def _percent_synced(server: Server, trace: Path, times: int) -> float:
    """strace writes a call's line before it lets the server go on, so the trace is whole when the reply arrives."""
    synced = 0
    async with server.agent("alice") as alice:
        await alice.send(TO_BOB)  # even without a sync for each commit, a new log's first write has one
        for _ in range(times):
            before = len(trace.read_text())
            await alice.send(TO_BOB)
            synced += bool(SUCCEEDED.search(trace.read_text(), before))
    return 100 * synced / times
