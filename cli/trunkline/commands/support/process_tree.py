"""Stopping a command with all that it started. Run as a script, this is the guard of `tied_to_us`."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

GRACE_SECONDS = 5.0
LOOK_SECONDS = 1.0


class Tree:
    """A process and its descendants, also those that have lost their parent since a `look`."""

    def __init__(self, pid: int) -> None:
        self._members = _family(pid)
        self._root = self._members[:1]
        self._looked_at = time.monotonic()

    def look(self) -> None:
        """Note who has joined. This reads the whole process table, so most calls do nothing."""
        if time.monotonic() > self._looked_at + LOOK_SECONDS:
            self._add_descendants_of(self._root)
            self._looked_at = time.monotonic()

    def stop(self, grace: float) -> None:
        """Ask them all to end, and kill those that are left after `grace` seconds."""
        self._add_descendants_of(self._members)
        for process in self._members:
            with suppress(psutil.Error):
                process.terminate()
        deadline = time.monotonic() + grace
        while any(map(_is_alive, self._members)) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._add_descendants_of(self._members)
        for process in self._members:
            with suppress(psutil.Error):
                process.kill()

    def _add_descendants_of(self, parents: list[psutil.Process]) -> None:
        found: list[psutil.Process] = []
        for parent in parents:
            if parent not in found and _is_alive(parent):
                found += _family(parent.pid)
        self._members = list(filter(_is_alive, dict.fromkeys([*self._members, *found])))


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
        # `is_running` is false too if its id has passed to another process.
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    watched = Tree(int(sys.argv[1]))
    sys.stdin.buffer.read()
    watched.stop(GRACE_SECONDS)
