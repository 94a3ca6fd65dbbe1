"""Tokens and invite codes: shown once, stored only as hashes, and looked up afresh on every request."""

import hashlib
import secrets

from phonebook import sql
from phonebook.presence import presence
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller

INVITE_PREFIX = "tl-invite-"


def new_token() -> str:
    return f"tl_{secrets.token_urlsafe(24)}"


def new_invite_code() -> str:
    return f"{INVITE_PREFIX}{secrets.token_urlsafe(12)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def authenticate(token: str | None) -> Caller:
    if not token:
        raise Refusal("UNAUTHORIZED", "no token: send the header `Authorization: Bearer TOKEN`")
    caller = sql.caller_with(digest(token))
    if caller is None and token.startswith(INVITE_PREFIX):
        raise Refusal(
            "UNAUTHORIZED", "that is an invite, not a token: spend it with `trunkline join URL --invite CODE`"
        )
    if caller is None:
        message = "unknown token; it may have been revoked or rotated: ask the operator for a new one, or for an invite"
        raise Refusal("UNAUTHORIZED", message)
    presence.saw(caller.id)
    return caller
