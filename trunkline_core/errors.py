"""The one table of errors, and the way from any exception into it."""

import errno
import logging
import time
import traceback
from collections.abc import Mapping
from typing import Any

from django.db import DatabaseError, InterfaceError, InternalError, OperationalError

log = logging.getLogger(__name__)

STATUSES = {
    "BAD_HOST": 400,
    "TLS_REQUIRED": 400,
    "UNAUTHORIZED": 401,
    "FORBIDDEN": 403,
    "PAUSED": 403,
    "NOT_FOUND": 404,
    "METHOD_NOT_ALLOWED": 405,
    "REQUEST_TIMEOUT": 408,
    "NAME_TAKEN": 409,
    "AMBIGUOUS_THREAD": 409,
    "NOT_CURRENT": 409,
    "LEASE_HELD": 409,
    "LEASE_LOST": 409,
    "INVITE_INVALID": 410,
    "PAYLOAD_TOO_LARGE": 413,
    "VALIDATION_ERROR": 422,
    "RATE_LIMITED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
}
REPEAT_WARNING_SECONDS = 30
_warned_at: dict[str, float] = {}


class Refusal(Exception):
    """A request that is not carried out. Its message says what to do next."""

    def __init__(
        self, code: str, message: str, details: dict[str, Any] | None = None, *, retry_after: int | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.status, self.message = code, STATUSES[code], message
        self.details, self.retry_after = details, retry_after

    @property
    def headers(self) -> dict[str, str]:
        if self.code == "UNAUTHORIZED":
            return {"www-authenticate": "Bearer"}
        return {} if self.retry_after is None else {"retry-after": str(self.retry_after)}

    def as_reply(self) -> dict[str, Any]:
        details = {} if self.details is None else {"details": self.details}
        return {"error": {"code": self.code, "message": self.message, **details}}


class ClientLeft(Exception):
    """Nobody is there to take the reply."""


def invalid(field: str, rule: str) -> Refusal:
    return invalid_fields({field: [rule]})


def invalid_fields(rules: Mapping[str, list[str]]) -> Refusal:
    message = "; ".join(f"{field}: {rule}" for field, broken in rules.items() for rule in broken)
    return Refusal("VALIDATION_ERROR", message, {"formErrors": [], "fieldErrors": dict(rules)})


def is_outage(error: BaseException) -> bool:
    """Whether the database failed, rather than our use of it. A damaged SQLite file gives a bare DatabaseError."""
    return isinstance(error, OperationalError | InterfaceError | InternalError) or type(error) is DatabaseError


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if is_outage(error):
        _warn_seldom("the database is unavailable, so requests get 503: %s", first_line(error))
        message = "the server's database is locked, full or down: try again shortly, with the same idempotency key"
        return Refusal("UNAVAILABLE", message, retry_after=1)
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        return out_of_files()
    # The place only: the text of an exception may quote a body or a token.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal("INTERNAL", "the server hit a bug: its log has the place, please report it")


def out_of_files() -> Refusal:
    cure = "raise the hard limit (`ulimit -Hn`, or LimitNOFILE under systemd) and restart"
    _warn_seldom("too many open files: each connection takes a file descriptor, so some are refused; %s", cure)
    message = "the server is at its limit of open files: try again shortly, and have the operator raise it"
    return Refusal("UNAVAILABLE", message, retry_after=5)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _warn_seldom(template: str, detail: str) -> None:
    if time.monotonic() - _warned_at.get(template, float("-inf")) > REPEAT_WARNING_SECONDS:
        _warned_at[template] = time.monotonic()
        log.warning(template, detail)
