"""Hand-written SQL on an agent's deliveries and its cursor: counting mail, marking it as shown, and acking it."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from trunkline_core.dialect import locking, places, rows


class UnackedFrom(NamedTuple):
    """Unacked mail from one sender."""

    sender_id: int | None
    oldest_id: int
    newest_id: int
    unacked: int
    unseen: int


def backlog(agent_id: int, *, thread_id: int | None = None, after_id: int = 0) -> list[UnackedFrom]:
    narrower, value = ("thread_id = %s", thread_id) if thread_id else ("message_id > %s", after_id)
    found = rows(
        "SELECT sender_id, MIN(message_id), MAX(message_id), COUNT(*), COUNT(*) - COUNT(shown_at) FROM calls_delivery"
        f" WHERE agent_id = %s AND acked_at IS NULL AND {narrower} GROUP BY sender_id",
        [agent_id, value],
    )
    return list(map(UnackedFrom._make, found))


def unacked_after(agent_id: int, message_id: int) -> tuple[int, int]:
    """How many there are and, if any, the newest id."""
    ((count, newest),) = rows(
        "SELECT COUNT(*), MAX(message_id) FROM calls_delivery WHERE agent_id = %s AND acked_at IS NULL"
        " AND message_id > %s",
        [agent_id, message_id],
    )
    return count, newest


def mark_shown(agent_id: int, message_ids: Sequence[int], now: int) -> None:
    """It takes the mailbox's lock in the same round trip."""
    rows(
        "UPDATE calls_delivery SET shown_at = %s WHERE shown_at IS NULL"
        f" AND agent_id = (SELECT agent_id FROM calls_cursor c WHERE agent_id = %s {locking('c')})"
        f" AND message_id IN ({places(len(message_ids))})",
        [now, agent_id, *message_ids],
    )


def ack(agent_id: int, selection: str, parameters: Sequence[int], now: int, *, discard: bool) -> tuple[int, int]:
    """Acks the shown mail that `selection` picks. Gives the highest id acked, or 0, and how many were passed over."""
    unacked = f"agent_id = %s AND acked_at IS NULL AND {selection}"
    acked = rows(
        "UPDATE calls_delivery SET acked_at = %s, shown_at = COALESCE(shown_at, %s),"
        f" acked_after = (SELECT MAX(id) FROM calls_message) WHERE {unacked}"
        f"{'' if discard else ' AND shown_at IS NOT NULL'} RETURNING message_id",
        [now, now, agent_id, *parameters],
    )
    skipped = rows(f"SELECT COUNT(*) FROM calls_delivery WHERE {unacked}", [agent_id, *parameters])[0][0]
    return max((row[0] for row in acked), default=0), skipped


def cursor(agent_id: int) -> int:
    return int(rows("SELECT acked_through FROM calls_cursor WHERE agent_id = %s", [agent_id])[0][0])


def raise_cursor(agent_id: int, message_id: int) -> None:
    rows(
        "UPDATE calls_cursor SET acked_through = %s WHERE agent_id = %s AND acked_through < %s",
        [message_id, agent_id, message_id],
    )


def waiting_since(agent_id: int) -> int | None:
    since: int | None = rows("SELECT waiting_since FROM calls_cursor WHERE agent_id = %s", [agent_id])[0][0]
    return since


def note_reading(agent_id: int) -> None:
    rows("UPDATE calls_cursor SET waiting_since = NULL WHERE agent_id = %s AND waiting_since IS NOT NULL", [agent_id])


def loop_state(agent_id: int, after_id: int) -> tuple[bool, int]:
    """Whether the agent was shown mail above this id, and until when it is flagged. Mail is shown oldest first."""
    ((acked_through, next_shown_at, until),) = rows(
        "SELECT acked_through, (SELECT shown_at FROM calls_delivery WHERE agent_id = c.agent_id AND acked_at IS NULL"
        " AND message_id > %s ORDER BY message_id LIMIT 1), looping_until FROM calls_cursor c WHERE agent_id = %s",
        [after_id, agent_id],
    )
    return acked_through > after_id or next_shown_at is not None, until or 0


def mailbox_states(agent_ids: Collection[int]) -> dict[int, tuple[Any, int]]:
    """For each agent, what its parked requests must hear of: its token, and the newest id it was ever sent."""
    found = rows(
        "SELECT a.id, a.token_hash, c.acked_through,"
        " (SELECT MAX(message_id) FROM calls_delivery WHERE agent_id = a.id AND acked_at IS NULL)"
        f" FROM phonebook_agent a JOIN calls_cursor c ON c.agent_id = a.id WHERE a.id IN ({places(len(agent_ids))})",
        list(agent_ids),
    )
    return {agent_id: (token_hash, max(acked, unacked or 0)) for agent_id, token_hash, acked, unacked in found}
