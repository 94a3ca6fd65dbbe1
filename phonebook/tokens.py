"""Tokens, keys and invite codes: shown once, stored only as hashes, and looked up afresh on every request."""

import hashlib
import hmac
import secrets

from phonebook import sql
from phonebook.models import Agent, Machine, Seat
from phonebook.presence import presence
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller

INVITE_PREFIX = "tl-invite-"
MACHINE_INVITE_PREFIX = "tl-machine-"
MACHINE_KEY_PREFIX = "tlm_"
SEAT_PREFIX = "tl_seat_"


def new_token() -> str:
    return f"tl_{secrets.token_urlsafe(24)}"


def new_machine_key() -> str:
    return f"{MACHINE_KEY_PREFIX}{secrets.token_urlsafe(24)}"


def new_invite_code(*, for_machine: bool = False) -> str:
    return f"{MACHINE_INVITE_PREFIX if for_machine else INVITE_PREFIX}{secrets.token_urlsafe(12)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def authenticate(token: str | None, peeking: bool = False) -> Caller:
    """A person who is `peeking` through a browser is no sign that the agent is alive."""
    if not token:
        raise Refusal("UNAUTHORIZED", "no token: send the header `Authorization: Bearer TOKEN`")
    secret, dot, mark = token.partition(".") if token.startswith(SEAT_PREFIX) else (token, "", "")
    caller = sql.caller_with(digest(secret + dot))
    if caller and dot:
        caller.session = mark
        if mark != session_mark(sql.session_hash_of(caller.id)):
            caller.superseded = superseded(caller.name)
            return caller
    if caller is None and dot:
        message = "this seat was revoked, or is not in this database: its session takes a new one within 30 s, so retry"
        raise Refusal("UNAUTHORIZED", message)
    if caller is None and token.startswith(MACHINE_KEY_PREFIX):
        raise Refusal("UNAUTHORIZED", "that is a machine's key, which only takes seats: send a seat's token")
    if caller is None and token.startswith((INVITE_PREFIX, MACHINE_INVITE_PREFIX)):
        raise Refusal(
            "UNAUTHORIZED", "that is an invite, not a token: spend it with `trunkline join URL --invite CODE`"
        )
    if caller is None:
        message = "unknown token; it may have been revoked or rotated: ask the operator for a new one, or for an invite"
        raise Refusal("UNAUTHORIZED", message)
    if not peeking:
        presence.saw(caller.id)
    return caller


def machine_with(key: str) -> Machine:
    if machine := Machine.objects.living().filter(key_hash=digest(key.strip())).first():
        return machine
    cure = "join again with a line from `trunkline admin invite --machine NAME`"
    cure += "; the local server makes a new key after `trunkline local stop`"
    raise Refusal("UNAUTHORIZED", f"this machine's key is unknown or revoked: {cure}")


def issue_for_seat(key: str, seat: Seat) -> str:
    """The same token each time, since a session's hooks, relay and shell ask apart, and only a hash is stored.

    Its secret part comes from the machine's key. Its end marks the session, so that an earlier one can be told.
    """
    signed = hmac.new(key.strip().encode(), f"{seat.agent_id} {seat.agent.created_at}".encode(), "sha256")
    secret = f"{SEAT_PREFIX}{signed.hexdigest()[:40]}."
    if seat.agent.token_hash != digest(secret):
        Agent.objects.living().filter(id=seat.agent_id).update(token_hash=digest(secret))
    return secret + session_mark(seat.session_hash)


def session_mark(session_hash: str) -> str:
    return session_hash[:16] or "0"


def superseded(name: str) -> Refusal:
    return Refusal("UNAUTHORIZED", f"another session has taken the seat {name}: try again, and you get a seat anew")
