"""Agents' names as people type them. The server is strict, and an imported name may itself have capitals."""

from collections.abc import Callable
from typing import Any, TypeVar

from trunkline.errors import TrunklineError
from trunkline.transport.connection import Fields

T = TypeVar("T")


def in_any_capitals(request: Callable[[Fields], T], fields: Fields, phonebook: Callable[[], list[str]]) -> T:
    """Make a request; if it is refused, and the phonebook writes one of its names differently, make it again."""
    try:
        return request(fields)
    except TrunklineError as error:
        named = [field for field in ("to", "from", "also", "names", "questions") if fields.get(field)]
        if not named or error.code not in ("NOT_FOUND", "VALIDATION_ERROR"):
            raise
        known = {*phonebook(), "operator"}
        corrected = {**fields, **{field: _respell(fields[field], known) for field in named}}
        if corrected == fields:
            raise
    return request(corrected)


def _respell(typed: str | list[Any] | Fields, known: set[str]) -> object:
    if isinstance(typed, list):
        return [_respell(each, known) for each in typed]
    if not isinstance(typed, str):
        return {**typed, "to": _respell(typed["to"], known)}
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    return alike[0] if len(alike) == 1 else typed
