"""Hand-written SQL for a send, with its locks: the ORM runs it at half the rate (docs/performance.md)."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from trunkline_core.dialect import POSTGRES, locking, places, rows
from trunkline_core.stored_text import pack, unpack


class Member(NamedTuple):
    id: int
    name: str
    last_seen_at: int
    revoked_at: int | None
    away_since: int | None
    # Whether it has an open question to answer in this thread.
    owes: bool


class Conversation(NamedTuple):
    """A thread, as a writer needs it. Members are those in it now, in their order."""

    id: int
    last_activity_at: int
    ended_at: int | None
    subject: str
    is_group: bool
    members: list[Member]


class Links(NamedTuple):
    """How a message bears on others, and the answers that it offers."""

    reply_to: int | None = None
    question_id: int | None = None
    effect: str | None = None
    is_question: bool | None = False
    choices: str | None = None


_CONVERSATION = (
    "SELECT p.position, t.last_activity_at, t.ended_at, t.subject, t.is_group,"
    " a.id, a.name, a.last_seen_at, a.revoked_at, a.away_since,"
    " EXISTS (SELECT 1 FROM calls_question WHERE peer_id = a.id AND thread_id = t.id AND outcome IS NULL)"
    " FROM calls_thread t JOIN calls_participant p ON p.thread_id = t.id AND p.left_after IS NULL"
    " JOIN phonebook_agent a ON a.id = p.agent_id WHERE t.id = %s"
)
# The thread and then, in the same round trip, the mailboxes of a pair, whose members cannot have changed meanwhile.
# The locked row takes its table's name, and the count is there only to make PostgreSQL run `mailboxes`.
_LOCKED_CONVERSATION = (
    f"WITH calls_thread AS (SELECT * FROM calls_thread t WHERE id = %s {locking('t')}),"
    " mailboxes AS (SELECT 1 FROM calls_cursor c WHERE agent_id IN (SELECT agent_id FROM calls_participant"
    f" WHERE thread_id = (SELECT id FROM calls_thread WHERE NOT is_group)) ORDER BY agent_id {locking('c')})"
    f" {_CONVERSATION} AND (SELECT COUNT(*) FROM mailboxes) >= 0"
)


def lock_conversation(thread_id: int) -> Conversation | None:
    found = rows(_LOCKED_CONVERSATION, [thread_id, thread_id]) if POSTGRES else rows(_CONVERSATION, [thread_id])
    if POSTGRES and found and found[0][4]:
        # A group may have changed while the lock was awaited, and only the locked row is read anew.
        found = rows(_CONVERSATION, [thread_id])
        lock_mailboxes([row[5] for row in found])
    if not found:
        return None
    members = [Member(*row[5:]) for row in sorted(found)]
    _, last_activity_at, ended_at, subject, is_group = found[0][:5]
    return Conversation(thread_id, last_activity_at, ended_at, unpack(subject), bool(is_group), members)


def lock_all(thread_ids: Collection[int], agent_ids: Collection[int]) -> None:
    """Ahead of writing to several threads: those, and then the mailboxes of their members and of these agents."""
    if POSTGRES:
        wanted = [list(thread_ids)]
        rows("SELECT 1 FROM calls_thread t WHERE id = ANY(%s::bigint[]) ORDER BY id" + locking("t"), wanted)
        members = rows("SELECT agent_id FROM calls_participant WHERE thread_id = ANY(%s::bigint[])", wanted)
        lock_mailboxes(list({*agent_ids, *(row[0] for row in members)}))


def lock_mailboxes(agent_ids: Sequence[int]) -> None:
    """PostgreSQL hands out ids before the commit; without this, a later id could reach a mailbox first."""
    if POSTGRES and agent_ids:
        cursors = f"SELECT 1 FROM calls_cursor c WHERE agent_id IN ({places(len(agent_ids))}) ORDER BY agent_id"
        rows(cursors + locking("c"), agent_ids)


def open_thread_ids(agent_id: int, peer_id: int, active_since: int, since_hour: int) -> list[int]:
    found = rows(
        "SELECT t.id FROM calls_participant p JOIN calls_thread t ON t.id = p.thread_id"
        " WHERE p.agent_id = %s AND p.peer_id = %s AND p.open_hour >= %s AND t.last_activity_at >= %s",
        [agent_id, peer_id, since_hour, active_since],
    )
    return sorted(row[0] for row in found)


def thread_id_of(message_id: int) -> int | None:
    found = rows("SELECT thread_id FROM calls_message WHERE id = %s", [message_id])
    return int(found[0][0]) if found else None


def insert_message(
    thread_id: int,
    sender_id: int | None,
    kind: str,
    body: str,
    has_files: bool,
    now: int,
    links: Links,
    crossed: dict[int, int | None],
    active_at: int | None,
) -> int:
    """With a delivery for each reader in `crossed`, and the thread's last activity. On PostgreSQL, one round trip."""
    message = (
        "INSERT INTO calls_message (thread_id, sender_id, kind, created_at, has_files, body,"
        f" reply_to, question_id, effect, is_question, choices) VALUES ({places(11)}) RETURNING id"
    )
    values = [
        thread_id,
        sender_id,
        kind,
        now,
        has_files,
        pack(body),
        *links[:-1],
        links.choices and pack(links.choices),
    ]
    stored_id = "(SELECT id FROM stored)" if POSTGRES else "(SELECT MAX(id) FROM calls_message)"
    deliveries = "INSERT INTO calls_delivery (message_id, thread_id, sender_id, agent_id, crossed) VALUES " + ", ".join(
        [f"({stored_id}, {places(4)})"] * len(crossed)
    )
    readers = [value for reader in crossed.items() for value in (thread_id, sender_id, *reader)]
    touch = "UPDATE calls_thread SET last_activity_at = COALESCE(%s, last_activity_at) WHERE id = %s"
    if POSTGRES:
        all_three = f"WITH stored AS ({message}), touched AS ({touch}) {deliveries} RETURNING message_id"
        return int(rows(all_three, [*values, active_at, thread_id, *readers])[0][0])
    ((message_id,),) = rows(message, values)
    rows(touch, [active_at, thread_id])
    rows(deliveries, readers)
    return int(message_id)


def retry_key(agent_id: int, key: str, not_before: int) -> tuple[str, str] | None:
    """The fingerprint and the reply."""
    found = rows(
        "SELECT fingerprint, reply FROM calls_retrykey WHERE agent_id = %s AND key = %s AND created_at >= %s",
        [agent_id, key, not_before],
    )
    return (found[0][0], found[0][1]) if found else None


def save_retry_key(agent_id: int, key: str, fingerprint: str, reply: str, now: int) -> None:
    """An expired key that is not swept yet is replaced."""
    rows(
        "INSERT INTO calls_retrykey (agent_id, key, fingerprint, created_at, reply) VALUES (%s, %s, %s, %s, %s)"
        " ON CONFLICT (agent_id, key) DO UPDATE"
        " SET fingerprint = excluded.fingerprint, created_at = excluded.created_at, reply = excluded.reply",
        [agent_id, key, fingerprint, now, reply],
    )
