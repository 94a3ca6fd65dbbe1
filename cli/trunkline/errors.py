"""The one error that the client raises."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

UNREACHABLE = "UNREACHABLE"
BAD_REPLY = "BAD_REPLY"
WRONG_PIN = "WRONG_PIN"
CLIENT_ERROR = "CLIENT_ERROR"
NO_SEAT = "NO_SEAT"
# What no retry will mend, as a hook tells it to the person.
LASTING = {"UNAUTHORIZED": "the server refuses this agent's token", WRONG_PIN: "the server's key is not the pinned one"}


class TrunklineError(Exception):
    """A refusal by the server, or a failure on this side. Its message says what to do next.

    `code` is the API's error code, or UNREACHABLE (no answer), BAD_REPLY (an answer that is not Trunkline's),
    WRONG_PIN (a server without the pinned key) or CLIENT_ERROR (bad input or a local failure).
    `status` is the HTTP status, if there was one.
    """

    def __init__(
        self, message: str, code: str = CLIENT_ERROR, status: int | None = None, details: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.code, self.status, self.details = message, code, status, details or {}

    def adding(self, advice: str) -> "TrunklineError":
        """The same error, with this advice after its message."""
        return TrunklineError(f"{self.message}; {advice}", self.code, self.status, self.details)

    def as_reply(self) -> dict[str, Any]:
        """This error in the API's shape."""
        details = {"details": self.details} if self.details else {}
        return {"error": {"code": self.code, "message": self.message, **details}}


@contextmanager
def after_sending(*message_ids: int) -> Iterator[None]:
    """A failure in this block must not read as a failure to send, or the message comes twice."""
    try:
        yield
    except TrunklineError as error:
        sent = ", ".join(f"#{number}" for number in message_ids)
        advice = "were sent, so do not repeat them" if message_ids[1:] else "was sent, so do not repeat it"
        raise error.adding(f"{sent} {advice}") from error
