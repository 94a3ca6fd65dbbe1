"""Hand-written SQL on questions, for what a send, a wait, a hook and the watcher run."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypedDict

from trunkline_core.dialect import places, rows
from trunkline_core.limits import BATCH_MESSAGES


class News(TypedDict):
    """Mail that interrupts a wait: all above `afterId`, and these older `ids`."""

    afterId: int
    ids: list[int]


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


def insert(peer_ids: Collection[int], **columns: object) -> None:
    """An open row for each peer."""
    each = f"(FALSE, {places(len(columns) + 1)})"
    rows(
        f"INSERT INTO calls_question (needs_reply_to, peer_id, {', '.join(columns)})"
        f" VALUES {', '.join([each] * len(peer_ids))}",
        [value for peer_id in peer_ids for value in (peer_id, *columns.values())],
    )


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


def asked(asker_id: int, question_ids: Sequence[int]) -> list[Asked]:
    if not question_ids:
        return []
    found = rows(
        "SELECT q.id, q.message_id, q.thread_id, a.name, q.outcome, q.ending_id FROM calls_question q"
        f" JOIN phonebook_agent a ON a.id = q.peer_id WHERE q.message_id IN ({places(len(question_ids))})"
        " AND q.asker_id = %s ORDER BY q.message_id, q.id",
        [*question_ids, asker_id],
    )
    return list(map(Asked._make, found))


def listed(known_as: str, other: str, where: str, parameters: Sequence[int], limit: int, text_chars: int) -> list[Any]:
    """Open questions as one side sees them: `known_as` is the column of its id for one, `other` the other side's."""
    return rows(
        f"SELECT q.{known_as}, q.thread_id, t.subject, a.name, q.asked_at, q.deadline_at, q.role, d.shown_at,"
        f" d.acked_at, substr(m.body, 1, {text_chars}), substr(p.body, 1, {text_chars})"
        f" FROM calls_question q JOIN calls_thread t ON t.id = q.thread_id JOIN phonebook_agent a ON a.id = q.{other}"
        " LEFT JOIN calls_delivery d ON d.message_id = q.posed_id AND d.agent_id = q.peer_id"
        " LEFT JOIN calls_message m ON m.id = q.posed_id LEFT JOIN calls_message p ON p.id = q.progress_id"
        " WHERE q.id IN ("
        f"SELECT id FROM calls_question WHERE outcome IS NULL AND {where} ORDER BY {known_as}, id LIMIT %s"
        f") ORDER BY q.{known_as}, q.id",
        [*parameters, limit],
    )


def _from_members(thread_ids: Collection[int]) -> str:
    """The unacked mail that can interrupt: a member's in any thread, and the operator's in these."""
    threads = places(len(thread_ids))
    return (
        f"d.agent_id = %s AND d.acked_at IS NULL AND (d.thread_id IN ({threads})"
        f" OR d.sender_id IN (SELECT agent_id FROM calls_participant WHERE thread_id IN ({threads})))"
    )


def what_is_news(agent_id: int, thread_ids: Collection[int]) -> News:
    """What the asker has not been shown now. By id, because times tie and servers' clocks differ."""
    ((newest_id,),) = rows(
        "SELECT MAX(message_id) FROM calls_delivery WHERE agent_id = %s AND acked_at IS NULL", [agent_id]
    )
    if newest_id is None or not thread_ids:
        return {"afterId": 0, "ids": []}
    unseen = rows(
        f"SELECT d.message_id FROM calls_delivery d WHERE {_from_members(thread_ids)} AND d.shown_at IS NULL"
        " ORDER BY d.message_id LIMIT %s",
        [agent_id, *thread_ids, *thread_ids, BATCH_MESSAGES],
    )
    return {"afterId": newest_id, "ids": [row[0] for row in unseen]}


def interruptions(agent_id: int, thread_ids: Collection[int], news: News) -> dict[int, bool | None]:
    """Their `is_question`, by id. News interrupts even if a background listen has been shown it since.

    An answer to one of the agent's questions is left to whoever waits for it, unless it asks something in turn.
    """
    if not thread_ids:
        return {}
    found = rows(
        "SELECT m.id, m.is_question FROM calls_delivery d JOIN calls_message m ON m.id = d.message_id"
        f" WHERE {_from_members(thread_ids)}"
        f" AND (d.shown_at IS NULL OR d.message_id > %s OR d.message_id IN ({places(len(news['ids']) + 1)}))"
        " AND CASE m.effect WHEN 'progress' THEN FALSE WHEN 'pass' THEN FALSE WHEN 'answer' THEN m.is_question"
        " OR NOT EXISTS (SELECT 1 FROM calls_question WHERE ending_id = m.id AND asker_id = d.agent_id) ELSE TRUE END",
        [agent_id, *thread_ids, *thread_ids, news["afterId"], 0, *news["ids"]],
    )
    return dict(found)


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
