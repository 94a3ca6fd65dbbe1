"""The one function that stores a message, whoever asks."""

from collections.abc import Sequence

from calls import paging, sql, threads
from calls.attachments import attach
from calls.mailbox_sql import UnackedFrom
from calls.models import Attachment
from calls.serializers import Kind, MessageShape
from calls.sql import Conversation, Links, Member
from phonebook.names import OPERATOR
from trunkline_core import clock
from trunkline_core.errors import Refusal
from trunkline_core.operations import Caller
from trunkline_core.wakeups import mailbox, switchboard

NO_LINKS = Links()


def readers(conversation: Conversation, sender_id: int | None) -> list[Member]:
    return [member for member in conversation.members if member.id != sender_id and member.revoked_at is None]


def store_message(
    conversation: Conversation,
    sender: Caller | None,
    body: str,
    *,
    kind: Kind = "message",
    attachments: Sequence[Attachment] = (),
    backlog: Sequence[UnackedFrom] = (),
    links: Links = NO_LINKS,
    only: int | None = None,
) -> MessageShape:
    """Gives the message as its sender sees it. No sender is the operator; `backlog` is the sender's in this thread.

    A message for `only` one member does not keep the thread open, or open it again.
    The conversation must be locked: that keeps ids in order within each mailbox.
    """
    sender_id, now = sender.id if sender else None, clock.now()
    others = [member for member in conversation.members if member.id != sender_id and only in (None, member.id)]
    oldest_unacked = {part.sender_id: part.oldest_id for part in backlog}
    crossed = {reader.id: oldest_unacked.get(reader.id) for reader in others if reader.revoked_at is None}
    if not crossed:
        message = f"everyone else in thread #{conversation.id} has left or was revoked: open another, see the phonebook"
        raise Refusal("NOT_FOUND", message)

    active_at = now if only is None else None
    message_id = sql.insert_message(
        conversation.id, sender_id, kind, body, bool(attachments), now, links, crossed, active_at
    )
    attach(attachments, message_id)
    if only is None:
        threads.note_activity(conversation, now)
    switchboard.ring_on_commit([mailbox(reader_id) for reader_id in crossed])

    name, first = sender.name if sender else OPERATOR, others[0]
    view = paging.message_view(
        message_id,
        conversation.id,
        conversation.subject,
        name,
        first.name,
        body,
        kind,
        now,
        crossed.get(first.id),
        links,
    )
    for attachment in attachments:
        paging.add_attachment(view, attachment)
    if conversation.is_group:
        view["members"] = [member.name for member in conversation.members]
    return view
