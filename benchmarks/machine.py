"""The machine that the figures come from."""

import os
import platform
import re
import sqlite3
import statistics
import sys
import time
from pathlib import Path

import psutil

from benchmarks.processes import StartError
from benchmarks.report import number


def describe(folder: Path) -> str:
    return (
        f"{_processor()}, {os.cpu_count()} cores shared by servers and load, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; {platform.system()} {platform.release()}; "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}; "
        f"a 4 KiB append with `fsync` takes {number(_sync_milliseconds(folder))} ms"
    )


def allow_open_files(needed: int) -> None:
    """Servers inherit the limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft != resource.RLIM_INFINITY and soft < needed:
            try:
                resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
            except ValueError:
                raise StartError(f"This run needs {needed} open files. Raise `ulimit -Hn`, or use --quick.") from None


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def _sync_milliseconds(folder: Path) -> float:
    laps = []
    with (folder / "probe").open("wb", buffering=0) as probe:
        for _ in range(50):
            started = time.perf_counter()
            probe.write(bytes(4096))
            os.fsync(probe.fileno())
            laps.append((time.perf_counter() - started) * 1000)
    return statistics.median(laps)
