"""The routes for machines and seats."""

from typing import Any, Literal, Required, TypedDict, Unpack

from trunkline.shapes import MachineJoined, Renewed, Seated, checked
from trunkline.transport.connection import Connection

MACHINE_INVITE_PREFIX = "tl-machine-"
RENEW_SECONDS = 15
BRANCH_CHARS = 255
WORKTREES = 1_000


class State(TypedDict, total=False):
    """How a session is. What is left out, or None, stays as it was."""

    presence: Literal["working", "idle"] | None
    wakeable: bool | None
    branch: str | None
    holdSeconds: int | None


class Wish(State, total=False):
    """Who asks for a seat, and where. docs/api.md explains each field."""

    harness: Required[str]
    folder: Required[str]
    session: str | None
    conversation: str | None
    repository: str | None
    repositoryId: str | None
    worktrees: list[str] | None
    origin: str | None
    name: str | None
    role: str | None
    headless: bool | None


def join_machine(server: Connection, invite: str) -> MachineJoined:
    """Trades a machine's invite for its key, which is given only once: the connection should not retry."""
    return checked(MachineJoined, server.request("POST", "/machines", {"inviteCode": invite.strip()}))


def take(server: Connection, key: str, **wish: Unpack[Wish]) -> Seated:
    """The connection needs no token."""
    return checked(Seated, server.request("POST", "/seats", {"key": key, **_sendable(dict(wish))}))


def renew(seat: Connection, **state: Unpack[State]) -> Renewed:
    return checked(Renewed, seat.request("POST", "/seats/renew", _sendable(dict(state))))


def leave(seat: Connection) -> None:
    seat.request("POST", "/seats/leave")


def _sendable(fields: dict[str, Any]) -> dict[str, Any]:
    """A folder or a branch may be named in bytes that are no text, and that must not keep a session off the phone."""
    sendable = {name: _as_text(value) if isinstance(value, str) else value for name, value in fields.items()}
    if branch := sendable.get("branch"):
        sendable["branch"] = branch[:BRANCH_CHARS]
    if worktrees := sendable.get("worktrees"):
        sendable["worktrees"] = list(map(_as_text, worktrees)) if len(worktrees) <= WORKTREES else None
    return sendable


def _as_text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
