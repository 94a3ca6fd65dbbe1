"""The local server: the one that `trunkline setup` switches on, and that whoever needs it starts.

`files` is what it keeps on disk, `control` starts and stops it, `transport` reaches it, and `report` describes it.
"""

from trunkline.local.control import admin, configure, disable, enable, installed, start, start_if_at, stop
from trunkline.local.files import URL, Folder, Running
from trunkline.local.report import describe, left_behind

__all__ = [
    "URL",
    "Folder",
    "Running",
    "admin",
    "configure",
    "describe",
    "disable",
    "enable",
    "enabled",
    "installed",
    "left_behind",
    "machine_key",
    "running",
    "start",
    "start_if_at",
    "stop",
    "stopped",
    "variables",
]


def enabled() -> bool:
    return Folder().saved().enabled


def stopped() -> bool:
    return Folder().saved().stopped


def running() -> Running | None:
    return Folder().running()


def machine_key() -> str:
    return Folder().saved().key


def variables() -> dict[str, str]:
    return dict(Folder().saved().variables)
