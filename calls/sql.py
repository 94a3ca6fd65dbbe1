"""Hand-written SQL, for sending, reading and acking: the ORM runs them at half the rate (docs/performance.md)."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from calls.serializers import Kind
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


class Letter(NamedTuple):
    """A message, as one member reads it. The last three are null if it is not in the reader's mailbox."""

    id: int
    thread_id: int
    sender_id: int | None
    sender: str | None
    kind: Kind
    created_at: int
    has_files: bool
    stored_body: str
    is_group: bool
    stored_subject: str
    reply_to: int | None
    question_id: int | None
    effect: str | None
    is_question: bool | None
    stored_choices: str | None
    crossed: int | None
    shown_at: int | None
    acked_at: int | None


class UnackedFrom(NamedTuple):
    """Unacked mail from one sender."""

    sender_id: int | None
    oldest_id: int
    newest_id: int
    unacked: int
    unseen: int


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


_LETTER = (
    "SELECT m.id, m.thread_id, m.sender_id, a.name, m.kind, m.created_at, m.has_files, m.body, t.is_group,"
    " t.subject, m.reply_to, m.question_id, m.effect, m.is_question, m.choices,"
    " d.crossed, d.shown_at, d.acked_at FROM "
)
_THREAD_AND_SENDER = " JOIN calls_thread t ON t.id = m.thread_id LEFT JOIN phonebook_agent a ON a.id = m.sender_id"


def unacked_letters(reader_id: int, limit: int) -> list[Letter]:
    found = rows(
        f"{_LETTER} calls_delivery d JOIN calls_message m ON m.id = d.message_id {_THREAD_AND_SENDER}"
        " WHERE d.agent_id = %s AND d.acked_at IS NULL ORDER BY d.message_id LIMIT %s",
        [reader_id, limit],
    )
    return list(map(Letter._make, found))


def letters(reader_id: int, message_ids: Sequence[int]) -> list[Letter]:
    """In the order of `message_ids`. The caller has checked that the reader is a member."""
    if not message_ids:
        return []
    found = rows(
        f"{_LETTER} calls_message m LEFT JOIN calls_delivery d ON d.message_id = m.id AND d.agent_id = %s"
        f" {_THREAD_AND_SENDER} WHERE m.id IN ({places(len(message_ids))})",
        [reader_id, *message_ids],
    )
    by_id = {row[0]: Letter._make(row) for row in found}
    return [by_id[message_id] for message_id in message_ids if message_id in by_id]


def letters_in(reader_id: int, thread_id: int, ids: range, limit: int, *, newest_first: bool) -> list[Letter]:
    found = rows(
        f"{_LETTER} calls_message m LEFT JOIN calls_delivery d ON d.message_id = m.id AND d.agent_id = %s"
        f" {_THREAD_AND_SENDER} WHERE m.thread_id = %s AND m.id > %s AND m.id < %s"
        f" ORDER BY m.id {'DESC' if newest_first else ''} LIMIT %s",
        [reader_id, thread_id, ids.start - 1, ids.stop, limit],
    )
    return list(map(Letter._make, found))


def receipts(message_ids: Sequence[int]) -> list[Any]:
    """Each delivery's message, reader, `crossed`, and times of showing and of the ack."""
    return rows(
        "SELECT message_id, agent_id, crossed, shown_at, acked_at FROM calls_delivery"
        f" WHERE message_id IN ({places(len(message_ids))}) ORDER BY id",
        message_ids,
    )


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


def mailbox_states(agent_ids: Collection[int]) -> dict[int, tuple[Any, int]]:
    """For each agent, what its parked requests must hear of: its token, and the newest id it was ever sent."""
    found = rows(
        "SELECT a.id, a.token_hash, c.acked_through,"
        " (SELECT MAX(message_id) FROM calls_delivery WHERE agent_id = a.id AND acked_at IS NULL)"
        f" FROM phonebook_agent a JOIN calls_cursor c ON c.agent_id = a.id WHERE a.id IN ({places(len(agent_ids))})",
        list(agent_ids),
    )
    return {agent_id: (token_hash, max(acked, unacked or 0)) for agent_id, token_hash, acked, unacked in found}
