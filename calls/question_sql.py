"""Hand-written SQL on questions, for what a send, a woken wait and the watcher run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from trunkline_core.dialect import places, rows


class Owed(NamedTuple):
    """A question's row, as the writer of a message needs it."""

    id: int
    message_id: int
    posed_id: int
    thread_id: int
    asker_id: int
    peer_id: int
    role: str | None
    deadline_at: int | None
    trouble: str | None
    outcome: str | None


class Asked(NamedTuple):
    """A question's row, as a wait needs it."""

    id: int
    message_id: int
    thread_id: int
    peer: str
    outcome: Any
    ending_id: int | None


_OWED = f"SELECT {', '.join(f'q.{column}' for column in Owed._fields)} FROM calls_question q"


def posed_as(message_id: int) -> list[Owed]:
    return list(map(Owed._make, rows(f"{_OWED} WHERE posed_id = %s", [message_id])))


def open_row(question_id: int) -> Owed | None:
    found = rows(f"{_OWED} WHERE message_id = %s AND outcome IS NULL", [question_id])
    return Owed._make(found[0]) if found else None


def oldest_owed(agent_id: int, thread_id: int) -> Owed | None:
    """Among those that it has acked, and that a plain message can answer. The cursor bounds the search."""
    found = rows(
        f"{_OWED} WHERE peer_id = %s AND thread_id = %s AND outcome IS NULL AND needs_reply_to = FALSE"
        " AND posed_id <= (SELECT acked_through FROM calls_cursor WHERE agent_id = %s) AND EXISTS ("
        "SELECT 1 FROM calls_delivery WHERE message_id = q.posed_id AND agent_id = q.peer_id AND acked_at IS NOT NULL)"
        " ORDER BY posed_id LIMIT 1",
        [agent_id, thread_id, agent_id],
    )
    return Owed._make(found[0]) if found else None


def end_as_answered(row: Owed, answer_id: int) -> None:
    """Those that the peer has passed over can now be answered only by a reply."""
    rows(
        "UPDATE calls_question SET outcome = 'answered', ending_id = %s, due_at = NULL"
        " WHERE id = %s AND outcome IS NULL",
        [answer_id, row.id],
    )
    rows(
        "UPDATE calls_question SET needs_reply_to = TRUE WHERE peer_id = %s AND thread_id = %s AND outcome IS NULL"
        " AND needs_reply_to = FALSE AND posed_id < %s",
        [row.peer_id, row.thread_id, row.posed_id],
    )


def asked(question_ids: Sequence[int]) -> list[Asked]:
    if not question_ids:
        return []
    found = rows(
        "SELECT q.id, q.message_id, q.thread_id, a.name, q.outcome, q.ending_id FROM calls_question q"
        f" JOIN phonebook_agent a ON a.id = q.peer_id WHERE q.message_id IN ({places(len(question_ids))})"
        " ORDER BY q.message_id, q.id",
        question_ids,
    )
    return list(map(Asked._make, found))


def due_ids(now: int, most: int) -> list[int]:
    """A revoke is looked for, not announced: a question may be stored in the very moment of one."""
    of_revoked = (
        "SELECT id FROM calls_question WHERE outcome IS NULL"
        " AND {} IN (SELECT id FROM phonebook_agent WHERE revoked_at IS NOT NULL)"
    )
    found = rows(
        f"SELECT id FROM calls_question WHERE due_at <= %s UNION ALL {of_revoked.format('peer_id')}"
        f" UNION ALL {of_revoked.format('asker_id')} LIMIT %s",
        [now, most],
    )
    return [row[0] for row in found]
