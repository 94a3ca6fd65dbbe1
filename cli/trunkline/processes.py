"""Stopping a command with all that it started. Run as a script, this is the guard of `tied_to_us`."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

GRACE_SECONDS = 5.0


def stop_tree(pid: int, grace: float) -> None:
    """Ask a process and its descendants to end, and kill those that are left after `grace` seconds."""
    tree = _family(pid)
    for process in tree:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + grace
    while any(map(_is_alive, tree)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for survivor in filter(_is_alive, tree):
        for process in _family(survivor.pid):
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def tied_to_us(child: "subprocess.Popen[bytes]") -> Iterator[None]:
    """If this process is killed outright, a guard sees its pipe close and stops the child."""
    arguments = [sys.executable, "-P", __file__, str(child.pid)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as guard:
        yield
        guard.kill()


def _family(pid: int) -> list[psutil.Process]:
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(int(sys.argv[1]))
        sys.stdin.buffer.read()
        if watched.is_running():  # false too if its id has passed to another process
            stop_tree(watched.pid, GRACE_SECONDS)
