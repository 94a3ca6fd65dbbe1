"""Starting and ending the programs that a benchmark or a test runs."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"
STOP_SECONDS = 30


class StartError(Exception):
    """A program is missing or did not come up."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """The process and its descendants; nothing once it has exited."""
    if process.poll() is not None:
        return []
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def wait_until_ready(process: subprocess.Popen[bytes], ready: Callable[[], bool], log: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            kill_family(process)
            raise StartError(f"{process.args!r} did not come up. Its output:\n{log.read_text(errors='replace')}")
        time.sleep(0.05)


def kill_family(process: subprocess.Popen[bytes]) -> None:
    """SIGKILL, and return when no member holds a port or a file any more."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if process.poll() is None:
            psutil.Process(process.pid).suspend()  # so that it forks no child that we would miss
    members = family(process)
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    wait_for_exit(members)


def wait_for_exit(members: list[psutil.Process]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while any(map(_alive, members)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _alive(member: psutil.Process) -> bool:
    try:
        return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
