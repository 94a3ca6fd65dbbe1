"""Finds the process of the harness that started this one, and tells whether a process still runs."""

import os
import sys
from contextlib import suppress
from pathlib import PurePath

import psutil

SHELLS = {"sh", "ash", "bash", "dash", "zsh", "ksh", "fish", "cmd", "powershell", "pwsh"}


def harness_process() -> str:
    """The nearest ancestor that is not a shell or a launcher around this command."""
    process = psutil.Process()
    with suppress(psutil.Error):
        while parent := process.parent():
            process = parent
            if not is_wrapper(process.cmdline(), sys.argv[1:]):
                break
    return _name(process)


def is_wrapper(command_line: list[str], own_arguments: list[str]) -> bool:
    """A shell runs a line or a script; a launcher, such as `uvx` or `timeout`, ends with our own arguments."""
    if len(command_line) < 2:
        return False
    return PurePath(command_line[0]).stem.lower() in SHELLS or command_line[-len(own_arguments) :] == own_arguments


def ancestors() -> list[str]:
    """Nearest first. A sandbox may hide some or all of them."""
    try:
        return [_name(process) for process in psutil.Process().parents()]
    except psutil.Error:
        return []


def command_line(name: str) -> list[str]:
    try:
        return psutil.Process(int(name.partition("@")[0])).cmdline()
    except (psutil.Error, ValueError):
        return []


def has_ended(name: str) -> bool:
    return _status(name) in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE)


def is_suspended(name: str) -> bool:
    return _status(name) == psutil.STATUS_STOPPED


def is_running(name: str) -> bool:
    return not (has_ended(name) or is_suspended(name))


def namespace() -> str:
    """What the ids of processes are relative to. A sandbox may have its own."""
    try:
        return os.readlink("/proc/self/ns/pid")  # noqa: PTH115
    except OSError:
        return ""


def _status(name: str) -> str:
    try:
        process = psutil.Process(int(name.partition("@")[0]))
        return process.status() if _name(process) == name else psutil.STATUS_DEAD
    except (psutil.Error, ValueError):
        return psutil.STATUS_DEAD


def _name(process: psutil.Process) -> str:
    """The id and the start time, because ids are used again."""
    try:
        # Linux counts from the boot, whose date moves whenever the clock is set.
        return f"{process.pid}@{process.create_time() - (psutil.boot_time() if sys.platform == 'linux' else 0):.2f}"
    except psutil.Error:
        return str(process.pid)
