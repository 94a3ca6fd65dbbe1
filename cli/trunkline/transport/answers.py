"""Waiting for answers. Nothing here acks: that takes a request of its own, once the answers have arrived."""

import time
from collections.abc import Sequence

from trunkline.shapes import Asked, Waited, checked
from trunkline.transport.connection import Connection, Fields

KEY_LASTS_MS = 23 * 3_600_000  # the server forgets a key after 24 hours, and would store its question again
LAST_POLL_SECONDS = 1.0  # a poll that ends this close to the end of the wait counts as its last


def wait_for_one(connection: Connection, asked: Asked, question: Fields, key: str, wait: float) -> Asked:
    """Repeat the `ask`, whose key remembers what was news when it was sent. Once the key is old, wait by id."""
    # By the wall clock, which runs on while the machine sleeps, even in the middle of a request.
    key_is_old_at = time.time() + (asked["message"]["createdAt"] + KEY_LASTS_MS - connection.now_ms()) / 1000

    def look(wait_ms: int, _again: bool) -> Asked:
        if time.time() < key_is_old_at:
            # What only the first reply holds, such as a warning, is kept.
            return asked | checked(Asked, connection.exchange("POST", "/ask", {**question, "waitMs": wait_ms}, key))
        waited = _look(connection, _watch([asked["message"]["id"]], True, question["pageChars"]), wait_ms, again=True)
        reply = asked.copy()
        reply["answer"] = next(iter(waited["answers"]), None)
        reply["messages"], reply["more"] = waited["answers"][1:] + waited["messages"], waited["more"]
        if not reply["answer"] and not waited["waitingFor"]:
            reply["closed"] = waited["closed"]
        return reply

    return connection.poll_with(look, wait, is_heard)


def wait_for_many(
    connection: Connection,
    ids: Sequence[int],
    first_only: bool,
    page_chars: int | None,
    wait: float,
    *,
    just_asked: bool = False,
) -> Waited:
    """For questions that were `just_asked`, all later mail is news, even if a background `listen` has been shown it."""
    watch, until = _watch(ids, first_only, page_chars), time.monotonic() + wait

    def look(wait_ms: int, again: bool) -> Waited:
        # The answers in an earlier reply would count as shown long before they are, and any ack could cover them.
        is_last = time.monotonic() + wait_ms / 1000 + LAST_POLL_SECONDS >= until
        return _look(connection, {**watch, "soFar": is_last}, wait_ms, again=again or just_asked)

    return connection.poll_with(look, wait, lambda waited: is_over(waited, first_only))


def is_heard(asked: Asked) -> bool:
    return bool(asked["answer"] or asked["messages"] or asked.get("closed"))


def is_over(waited: Waited, first_only: bool) -> bool:
    return bool(waited["messages"] or waited["more"] or not waited["waitingFor"] or (first_only and waited["answers"]))


def _watch(ids: Sequence[int], first_only: bool, page_chars: int | None) -> Fields:
    return {"questionIds": list(ids) or None, "any": first_only, "ack": False, "pageChars": page_chars}


def _look(connection: Connection, watch: Fields, wait_ms: int, *, again: bool) -> Waited:
    """With `again`, mail that counts as shown still interrupts: the reply that held it may have been lost."""
    return checked(Waited, connection.exchange("POST", "/wait", {**watch, "waitMs": wait_ms, "again": again}))
