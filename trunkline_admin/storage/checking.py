"""Verifies a database: SQLite's own structure, and what our constraints cannot state.

Each rule is one statement, so it sees one moment of a database that is in use.
"""

import hashlib
from collections.abc import Iterator

from django.db.backends.base.base import BaseDatabaseWrapper

from phonebook.names import OPERATOR
from trunkline_admin.storage.schema import Query, as_if_migrated, querying
from trunkline_core.clock import HOUR
from trunkline_core.limits import LARGEST_ID

IDS_NAMED = 5
# Their ids are given to users, and must never come again.
NUMBERED = ("calls_message", "calls_thread", "calls_attachment", "phonebook_invite", "phonebook_agent")

_MEMBERS = "FROM calls_participant p WHERE p.thread_id ="
_DELIVERIES = "SELECT d.message_id FROM calls_delivery d JOIN calls_message m ON m.id = d.message_id WHERE"
_FILE = (
    "SELECT id AS place, NULL, NULL, NULL, content FROM calls_blobpart WHERE attachment_id = {0} UNION ALL"
    f" SELECT {LARGEST_ID}, a.size, a.sha256, a.message_id, b.content FROM calls_attachment a"
    " LEFT JOIN calls_blob b ON b.attachment_id = a.id WHERE a.id = {0} ORDER BY place"
)
# Each fault, and the ids that have it.
RULES = {
    "agents without a cursor": "SELECT id FROM phonebook_agent WHERE id NOT IN (SELECT agent_id FROM calls_cursor)",
    "living agents without a token": (
        f"SELECT id FROM phonebook_agent WHERE revoked_at IS NULL AND token_hash IS NULL AND name != '{OPERATOR}'"
    ),
    "agents whose cursor is behind their acks": (
        "SELECT DISTINCT c.agent_id FROM calls_delivery d JOIN calls_cursor c ON c.agent_id = d.agent_id"
        " WHERE d.acked_at IS NOT NULL AND d.message_id > c.acked_through"
    ),
    "invites that were used but can be used again": (
        "SELECT id FROM phonebook_invite WHERE used_by_id IS NOT NULL AND used_at IS NULL"
    ),
    "threads with a wrong number of members": (
        f"SELECT t.id FROM calls_thread t WHERE (SELECT COUNT(*) {_MEMBERS} t.id) < 2"
        f" OR t.is_group != ((SELECT COUNT(*) + COUNT(p.left_after) + COUNT(p.joined_after) {_MEMBERS} t.id) > 2)"
    ),
    "threads whose members name the wrong peer": (
        "SELECT DISTINCT t.id FROM calls_thread t JOIN calls_participant me ON me.thread_id = t.id"
        " WHERE COALESCE(me.peer_id, 0) != CASE WHEN t.is_group THEN 0"
        f" ELSE (SELECT MAX(p.agent_id) {_MEMBERS} t.id AND p.agent_id != me.agent_id) END"
    ),
    "threads whose members disagree on when it was last open": (
        "SELECT DISTINCT t.id FROM calls_thread t JOIN calls_participant p ON p.thread_id = t.id"
        " WHERE COALESCE(p.open_hour, -1) != CASE WHEN t.ended_at IS NULL AND p.left_after IS NULL"
        f" THEN t.last_activity_at / {HOUR} ELSE -1 END"
    ),
    "messages from outside their thread": (
        "SELECT m.id FROM calls_message m WHERE m.sender_id IS NOT NULL"
        f" AND NOT EXISTS (SELECT 1 {_MEMBERS} m.thread_id AND p.agent_id = m.sender_id)"
    ),
    "messages missing from a member's mailbox": (
        "SELECT DISTINCT m.id FROM calls_message m JOIN calls_participant p ON p.thread_id = m.thread_id"
        " JOIN phonebook_agent a ON a.id = p.agent_id WHERE a.revoked_at IS NULL AND a.id != COALESCE(m.sender_id, 0)"
        " AND m.id > COALESCE(p.joined_after, 0) AND m.id <= COALESCE(p.left_after, m.id)"
        " AND COALESCE(m.effect, '') != 'notice'"
        " AND NOT EXISTS (SELECT 1 FROM calls_delivery d WHERE d.message_id = m.id AND d.agent_id = a.id)"
        # A question that was never shown is taken back when it ends in these ways.
        " AND NOT EXISTS (SELECT 1 FROM calls_question q WHERE q.posed_id = m.id AND q.peer_id = a.id"
        " AND q.outcome IN ('cancelled', 'passed', 'answered'))"
    ),
    "open questions that are in no mailbox": (
        "SELECT q.posed_id FROM calls_question q WHERE q.outcome IS NULL"
        " AND NOT EXISTS (SELECT 1 FROM calls_delivery d WHERE d.message_id = q.posed_id AND d.agent_id = q.peer_id)"
    ),
    "questions to a role that are open with two holders": (
        "SELECT message_id FROM calls_question WHERE outcome IS NULL AND role IS NOT NULL"
        " GROUP BY message_id HAVING COUNT(*) > 1"
    ),
    "messages in a wrong mailbox": (
        f"{_DELIVERIES} d.agent_id = m.sender_id"
        f" OR NOT EXISTS (SELECT 1 {_MEMBERS} m.thread_id AND p.agent_id = d.agent_id)"
    ),
    "messages whose delivery names another thread or sender": (
        f"{_DELIVERIES} d.thread_id != m.thread_id OR COALESCE(d.sender_id, 0) != COALESCE(m.sender_id, 0)"
    ),
    "messages with half an ack": (
        "SELECT message_id FROM calls_delivery WHERE (acked_at IS NULL) != (acked_after IS NULL)"
    ),
    "messages that are wrong about having files": (
        "SELECT m.id FROM calls_message m"
        " WHERE m.has_files != (EXISTS (SELECT 1 FROM calls_attachment a WHERE a.message_id = m.id))"
    ),
}


def find_faults(database: BaseDatabaseWrapper) -> list[str]:
    """One line for each kind of fault; none for a sound database."""
    query = querying(database)
    if database.vendor == "sqlite" and (damage := _damage(query)):
        return damage  # the rules mean nothing on a damaged file
    with as_if_migrated(database):
        suspects = {fault: query(f"{sql} LIMIT {IDS_NAMED + 1}") for fault, sql in RULES.items()}
        suspects["attachments whose bytes are missing or changed"] = list(_altered_attachments(query))
        faults = [f"{fault}: {_some([row[0] for row in rows])}" for fault, rows in suspects.items() if rows]
        return faults + list(_reusable_ids(database, query))


def last_id_given(database: BaseDatabaseWrapper, table: str) -> str:
    """As an SQL expression."""
    if database.vendor == "sqlite":
        return f"COALESCE((SELECT seq FROM sqlite_sequence WHERE name = '{table}'), 0)"
    return f"COALESCE(pg_sequence_last_value(pg_get_serial_sequence('{table}', 'id')), 0)"


def _damage(query: Query) -> list[str]:
    found = [
        f"the file is damaged: {line}" for (line,) in query(f"PRAGMA integrity_check({IDS_NAMED})") if line != "ok"
    ]
    dangling = 'SELECT "table", parent, COUNT(*) FROM pragma_foreign_key_check GROUP BY 1, 2'
    return found or [
        f"rows of {table} that name a missing {parent}: {count}" for table, parent, count in query(dangling)
    ]


def _altered_attachments(query: Query) -> Iterator[tuple[int]]:
    """One at a time, because each may be large. An upload that has parts and no end yet is no fault."""
    key = 0
    while following := query(f"SELECT id FROM calls_attachment WHERE id > {key} ORDER BY id LIMIT 1"):
        (key,) = following[0]
        if not (found := query(_FILE.format(key))):
            continue  # it was pruned just now
        *parts, (_, size, sha256, message_id, end) = found
        pieces = [*(part[-1] for part in parts), end]
        content = b"".join(pieces) if all(isinstance(piece, bytes) for piece in pieces) else None
        is_whole = content is not None and (len(content), hashlib.sha256(content).hexdigest()) == (size, sha256)
        if not is_whole and not (parts and end is None and message_id is None):
            yield (key,)


def _reusable_ids(database: BaseDatabaseWrapper, query: Query) -> Iterator[str]:
    known = [(table, f"SELECT MAX(id) FROM {table}") for table in NUMBERED]
    known.append(("calls_message", "SELECT MAX(acked_through) FROM calls_cursor"))
    behind = {
        table for table, highest in known if query(f"SELECT ({highest}) > {last_id_given(database, table)}")[0][0]
    }
    return (f"ids of {table} could come again: its sequence is behind" for table in sorted(behind))


def _some(ids: list[int]) -> str:
    return ", ".join(f"#{key}" for key in ids[:IDS_NAMED]) + (" and more" if len(ids) > IDS_NAMED else "")
