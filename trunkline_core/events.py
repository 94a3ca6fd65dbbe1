"""The event log: one JSON line for each operation, never with a body or a secret."""

import asyncio
import json
import logging
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from django.conf import settings

from trunkline_core import clock
from trunkline_core.errors import Refusal

log = logging.getLogger(__name__)

Event = dict[str, Any]
observers: list[Callable[[Event], None]] = []

_encode = json.JSONEncoder(separators=(",", ":")).encode
_pending: list[str] = []
_failing = False


def describe(
    name: str, surface: str, arguments: Mapping[str, Any], result: Mapping[str, Any] | Refusal, started: float
) -> Event:
    duration = round((time.monotonic() - started) * 1000)
    event: Event = {"ts": clock.now() - duration, "op": name, "surface": surface, "agent": None, "outcome": "ok"}
    event["durationMs"] = duration
    if "thread_id" in arguments:
        event["threadId"] = arguments["thread_id"]
    if isinstance(result, Refusal):
        return {**event, "outcome": "error", "errorCode": result.code}
    # Whom `register` or an admin verb was about. From the reply: the input could be a secret in the wrong place.
    event["agent"] = result.get("name")
    if thread := result.get("thread"):
        event["threadId"] = thread["id"]
    if message := result.get("message"):
        event["threadId"], event["messageId"] = message["threadId"], message["id"]
    if "ackedThroughMessageId" in result:
        event["ackedThrough"] = result["ackedThroughMessageId"]
    return event


def record(event: Event) -> None:
    _append([_encode(event)])


def record_soon(event: Event) -> None:
    """On the event loop: all the events of one turn share one write."""
    for observe in observers:
        observe(event)
    if not _pending:
        asyncio.get_running_loop().call_soon(flush)
    _pending.append(_encode(event))


def flush() -> None:
    if _pending:
        _append(_pending)
        _pending.clear()


def _append(lines: list[str]) -> None:
    """Opening the file anew each time follows logrotate. A log that cannot be written fails no operation."""
    global _failing
    try:
        with open(settings.EVENTS, "ab", buffering=0, opener=_owner_only) as file:
            file.write("\n".join([*lines, ""]).encode())
    except OSError as error:
        if not _failing:
            log.warning("events are dropped until %s can be written: %s", settings.EVENTS, error.strerror)
        _failing = True
    else:
        _failing = False


def _owner_only(path: str, flags: int) -> int:
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return os.open(path, flags, 0o600)
