"""Hand-written SQL that reads messages, as one member sees them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from calls.serializers import Kind
from trunkline_core.dialect import places, rows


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
