"""Finds out that a hook after a tool call has nothing to say, in little more time than Python needs to start.

The whole hook leaves a card for the rest of a turn (`quick_card`), with the request to make and the files that chose
the agent. Any doubt here means "no", and the whole hook runs. The server is always asked, since a waiter hears of a
message only some time after it was stored.

Imports are nearly all of the cost, so this module does without `typing`, `pathlib`, `contextlib` and httpx.
"""

# ruff: noqa: PTH111, PTH116, PTH118, PTH123
from __future__ import annotations

import _thread
import binascii
import json
import os
import socket
import sys
import time

from trunkline.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, TypeVar

    from trunkline.harness.quick_card import Card

    T = TypeVar("T")

PATIENCE_SECONDS = 1.0
EVENT_SECONDS = 3.0
ID_BYTES = 100


def within(seconds: float, work: Callable[[], T]) -> list[T]:
    """The result, or nothing if it takes longer. It runs in a thread, as no time-out bounds a pipe or a name lookup."""
    results, done = [], _thread.allocate_lock()

    def run() -> None:
        try:
            results.append(work())
        finally:
            done.release()

    done.acquire()
    _thread.start_new_thread(run, ())
    done.acquire(timeout=seconds)
    return results[:]


def read_event() -> dict[str, Any]:
    """Empty if none comes. It reads up to the end of the JSON, since some harnesses never close the pipe."""

    def read() -> object:
        text = bytearray()
        while chunk := os.read(sys.stdin.fileno(), 2**20):
            text += chunk
            if chunk.rstrip().endswith(b"}"):
                try:
                    return json.loads(text)
                except (ValueError, RecursionError):
                    pass
        return None

    events = within(EVENT_SECONDS, read) if sys.stdin and not sys.stdin.isatty() else []
    return events[0] if events and isinstance(events[0], dict) else {}


def is_quiet(harness: str, event: Mapping[str, Any]) -> bool:
    """Whether the whole hook would say nothing. A server that does not answer in time counts as no news there too."""
    path = card_path(f"{harness}:{event.get('conversation_id') or event.get('session_id')}")
    try:
        with open(path, "rb") as file:
            card: Card = json.load(file)
        if not _holds(card, event):
            return False
        os.utime(path)  # the sign that the turn goes on
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return all(within(PATIENCE_SECONDS, lambda: _has_no_news(card)))


def card_path(session_name: str) -> str:
    """It is in the user's state folder. platformdirs, which knows that better, takes as long to import as all this."""
    if sys.platform == "win32":
        state = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
        state = os.environ.get("XDG_STATE_HOME") or usual
    name = session_name.encode(errors="backslashreplace")
    file = f"{name[:ID_BYTES].hex()}-{binascii.crc32(name):x}.json"
    return os.path.join(os.path.expanduser(state), "trunkline", "turns", file)


def surroundings() -> int:
    """A checksum of the version, and of the variables that can choose the agent or the way to its server."""
    names = (name for name in os.environ if name.startswith(("TRUNKLINE_", "XDG_")) or name.lower().endswith("_proxy"))
    return binascii.crc32(ascii([__version__, *((name, os.environ[name]) for name in sorted(names))]).encode())


def stamp(path: str) -> list[int]:
    """It changes when the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_ino, status.st_mtime_ns, status.st_size]


def _holds(card: Card, event: Mapping[str, Any]) -> bool:
    if card["event"] != event.get("hook_event_name") or card["surroundings"] != surroundings():
        return False
    if seat := card["seat"]:
        with open(seat["path"], encoding="utf-8") as file:
            age = abs(time.time() - os.fstat(file.fileno()).st_mtime)
            if age > seat["seconds"] or json.dumps(card["token"]) not in file.read():
                return False
    return all(stamp(path) == then for path, then in card["files"].items())


def _has_no_news(card: Card) -> bool:
    try:
        mail = _summary(card)
        is_known = mail["newestId"] <= card["told"] and mail.get("newestAt", 0) <= card["told_sent_at"]
        return bool(not mail["unseen"] or is_known)
    except Exception:  # the whole hook meets the same failure, and knows what to make of it
        return False


def _summary(card: Card) -> Any:
    token = card["token"] or os.environ["TRUNKLINE_TOKEN"].strip()
    with _connect(card) as line, line.makefile("rb") as reply:
        # HTTP/1.0, so that the body comes in no chunks.
        headers = f"Host: {card['authority']}\r\nAuthorization: Bearer {token}\r\nAccept: application/json"
        line.sendall(f"GET {card['target']} HTTP/1.0\r\n{headers}\r\n\r\n".encode())
        status, length = reply.readline().split()[1], -1
        while header := reply.readline().strip().lower():
            if header.startswith(b"content-length:"):  # a proxy may be slow to close
                length = int(header.partition(b":")[2])
        return json.loads(reply.read(length)) if status == b"200" else None


def _connect(card: Card) -> socket.socket:
    if card["local"]:
        _require_running(*card["local"])
    host: Any = card["host"].encode()  # text would load IDNA
    line = socket.create_connection((host, card["port"]))
    if card["local"]:
        _require_running(*card["local"])
    if not card["trust"]:
        return line
    from trunkline.transport import handshake

    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # the request need not wait for the last ack
    return handshake.checking(card["authority"], **card["trust"]).wrap_socket(line, server_hostname=host)


def _require_running(record: str, then: list[int]) -> None:
    """The local server locks its record while it holds its port, so the token goes to no other program there."""
    import fcntl

    with open(record, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if stamp(record) == then:
                return
    raise ConnectionError("the local server has gone")
