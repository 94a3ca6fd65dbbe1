"""Looks at stdin without reading it, as its data may be meant for another command, such as a `while read` loop.

A harness or a script often leaves its commands a pipe that nobody will ever write to or close.
"""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

SILENCE_SECONDS = 3.0
LOOK_SECONDS = 0.02


def is_silent() -> bool:
    """Whether stdin is an open pipe that stays empty. The program before us in a pipeline may take its time."""
    deadline = time.monotonic() + SILENCE_SECONDS
    while _is_pipe() and _waiting_bytes() is None:
        if time.monotonic() > deadline:
            return not _is_in_pipeline()
        time.sleep(LOOK_SECONDS)
    return False


def has_input() -> bool:
    """Whether stdin holds data, or the program before us in a pipeline is still to write some."""
    if (status := _status()) and stat.S_ISREG(status.st_mode):
        # Whoever has read a part of the file will read the rest.
        return status.st_size > 0 and os.lseek(sys.stdin.fileno(), 0, os.SEEK_CUR) == 0
    # In this order, because that program may write and end between the two looks.
    return _is_pipe() and (_is_in_pipeline() or bool(_waiting_bytes()))


def _status() -> os.stat_result | None:
    try:
        return os.fstat(sys.stdin.fileno()) if sys.stdin else None
    except OSError:
        return None


def _is_pipe() -> bool:
    """Node gives its children sockets for pipes."""
    status = _status()
    return status is not None and (stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode))


def _is_in_pipeline() -> bool:
    """Whether this pipe is a running program's stdout, and was made for us and not inherited. Only Linux tells."""
    pipe = _target(Path(f"/proc/self/fd/{sys.stdin.fileno()}"))
    if pipe is None or pipe == _target(Path(f"/proc/{os.getppid()}/fd/0")):
        return False
    return any(_target(process / "fd/1") == pipe for process in Path("/proc").glob("[0-9]*"))


def _target(link: Path) -> Path | None:
    with suppress(OSError):
        return link.readlink()
    return None


def _waiting_bytes() -> int | None:
    """How many bytes the pipe holds: 0 at its end, and None while it is open and empty."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle, count = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno())), ctypes.c_ulong()
        is_open = ctypes.windll.kernel32.PeekNamedPipe(handle, None, 0, None, ctypes.byref(count), None)
        return (count.value or None) if is_open else 0

    import fcntl
    import select
    import termios

    if not select.select([sys.stdin], [], [], 0)[0]:
        return None
    return int.from_bytes(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)), sys.byteorder)
