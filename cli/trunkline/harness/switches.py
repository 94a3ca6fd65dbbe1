"""A setting of a harness, in the project or the user's own, that can switch our hooks or our MCP server off."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

HOOKS, SERVER = "the hooks", "the MCP server"


class Switch(NamedTuple):
    files: Sequence[Path]  # the one that outranks the others comes first
    keys: Sequence[str]
    is_off: Callable[[Any], bool]
    affects: str
    adds_up: bool = False  # the harness joins the values of all files, and does not just take the first


def equals(off: object) -> Callable[[Any], bool]:
    return lambda value: bool(value == off)


def lists(*entries: object) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and any(entry in value for entry in entries)


def leaves_out(entry: object) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and bool(value) and entry not in value
