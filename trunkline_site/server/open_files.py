"""Each connection is an open file. Parked requests leave some over, and running out is logged."""

import os
import sys
from contextlib import suppress

from trunkline_core.wakeups import switchboard

# For the database, the log, imports, and requests that do not wait.
SPARE = 64


def allow_many() -> None:
    """Raises the soft limit, which is usually 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (hard, 10_240):  # macOS refuses its own hard limit
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                break
        if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            switchboard.room = max(limit - SPARE, limit // 2)


async def check() -> None:
    """Raises OSError if none is left. Both servers then drop new connections without a word."""
    os.close(os.open(os.devnull, os.O_RDONLY))
