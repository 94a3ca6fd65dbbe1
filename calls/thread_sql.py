"""Hand-written SQL on threads and their members, for history and the list of threads."""

from collections.abc import Sequence
from typing import Any

from trunkline_core.dialect import places, rows
from trunkline_core.limits import LARGEST_ID
from trunkline_core.stored_text import unpack

COLUMNS = ("id", "subject", "opened_at", "last_activity_at", "ended_at", "ended_by_id", "end_note")
_OWN = (
    "FROM calls_participant p JOIN calls_thread t ON t.id = p.thread_id WHERE p.agent_id = %s AND p.left_after IS NULL"
)


def of_agent(agent_id: int, status: str, since: int, since_hour: int, limit: int | None) -> tuple[list[Any], int]:
    """Rows of COLUMNS, latest activity first, and how many are past the limit."""
    condition, values = {
        "open": ("AND p.open_hour >= %s AND t.last_activity_at >= %s", [since_hour, since]),
        "ended": ("AND (t.ended_at IS NOT NULL OR t.last_activity_at < %s)", [since]),
        "all": ("", []),
    }[status]
    found = rows(
        f"SELECT t.{', t.'.join(COLUMNS)} {_OWN} {condition} ORDER BY t.last_activity_at DESC, t.id DESC LIMIT %s",
        [agent_id, *values, limit or LARGEST_ID],
    )
    total = rows(f"SELECT COUNT(*) {_OWN} {condition}", [agent_id, *values])[0][0] if len(found) == limit else 0
    listed = [(row[0], unpack(row[1]), *row[2:6], row[6] and unpack(row[6])) for row in found]
    return listed, max(0, total - len(found))


def members(thread_ids: Sequence[int]) -> list[Any]:
    """The thread, the agent, its name and `left_after`, in the members' order."""
    return rows(
        "SELECT p.thread_id, a.id, a.name, p.left_after FROM calls_participant p"
        f" JOIN phonebook_agent a ON a.id = p.agent_id WHERE p.thread_id IN ({places(len(thread_ids))})"
        " ORDER BY p.position",
        thread_ids,
    )


def readable_below(agent_id: int, thread_id: int) -> int | None:
    """The id below which the agent may read in the thread, or None if it never was in it."""
    found = rows(
        "SELECT left_after FROM calls_participant WHERE thread_id = %s AND agent_id = %s", [thread_id, agent_id]
    )
    if not found:
        return None
    return LARGEST_ID if found[0][0] is None else int(found[0][0]) + 1
