"""Removes old acked messages in short transactions, between which a running server gets its turn.

An ack, a revocation and a question's end are final, so a message that was found prunable stays so without a lock.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

from django.db.models import Exists, OuterRef, QuerySet
from rest_framework.fields import FloatField

from calls import idempotency
from calls.models import Message, RetryKey, Thread
from calls.search_index import BODIES, SqliteIndex
from trunkline_admin.storage.schema import short_turn
from trunkline_core import clock, dialect
from trunkline_core.dialect import places, rows
from trunkline_core.fields import Input
from trunkline_core.operations import Operation

ROWS_PER_STEP = 500
FILE_BYTES_PER_STEP = 16 * 2**20
PRUNED = "[pruned]"

_PRUNABLE = """
    SELECT m.id, (SELECT COUNT(*) FROM calls_attachment WHERE message_id = m.id),
        (SELECT COALESCE(SUM(size), 0) FROM calls_attachment WHERE message_id = m.id)
    FROM calls_message m WHERE m.id > %s AND m.created_at <= %s AND NOT EXISTS (
        SELECT 1 FROM calls_delivery d JOIN phonebook_agent a ON a.id = d.agent_id
        WHERE d.message_id = m.id AND d.acked_at IS NULL AND a.revoked_at IS NULL)
    AND NOT EXISTS (SELECT 1 FROM calls_question WHERE message_id = m.id AND outcome IS NULL)
    AND NOT EXISTS (SELECT 1 FROM calls_question WHERE posed_id = m.id AND (outcome IS NULL OR due_at IS NOT NULL))
    ORDER BY m.id LIMIT %s
"""
_DELETIONS = (
    "DELETE FROM calls_blob WHERE attachment_id IN (SELECT id FROM calls_attachment WHERE message_id IN ({}))",
    "DELETE FROM calls_blobpart WHERE attachment_id IN (SELECT id FROM calls_attachment WHERE message_id IN ({}))",
    "DELETE FROM calls_attachment WHERE message_id IN ({})",
    # A row stays while its answer waits, for `wait` to find it.
    "DELETE FROM calls_question WHERE ending_id IS NULL AND posed_id IN ({})",
    "DELETE FROM calls_question WHERE ending_id IN ({})",
    "DELETE FROM calls_delivery WHERE message_id IN ({})",
    "DELETE FROM calls_message WHERE id IN ({})",
)


class Step(NamedTuple):
    message_ids: list[int]
    files: int
    file_bytes: int


class Pruned(TypedDict):
    messages: int
    files: int
    fileBytes: int


class PruneInput(Input):
    days = FloatField(min_value=0)


def count(*, days: float) -> Pruned:
    """What `prune` would remove."""
    return _totals(_steps(_cutoff(days)))


# `writes` would wrap all steps in one transaction.
@Operation("prune", "Remove old acked messages and their files.", PruneInput, writes=False)
def prune(*, days: float) -> Pruned:
    cutoff = _cutoff(days)
    if not dialect.POSTGRES:
        rows("PRAGMA secure_delete=ON")  # or the bodies would stay in the file's free pages
    totals = _totals(map(_remove, _steps(cutoff)))
    _compact_index()
    _forget_notes(cutoff)
    _drop_expired_keys()
    _scrub_keys()
    return totals


def _cutoff(days: float) -> int:
    return clock.now() - round(days * clock.DAY)


def _steps(cutoff: int) -> Iterator[Step]:
    after_id = 0
    while found := rows(_PRUNABLE, [after_id, cutoff, ROWS_PER_STEP]):
        ids, files, file_bytes = [], 0, 0
        for after_id, its_files, its_bytes in found:
            ids.append(after_id)
            files, file_bytes = files + its_files, file_bytes + int(its_bytes)
            if file_bytes >= FILE_BYTES_PER_STEP:
                break
        yield Step(ids, files, file_bytes)


def _totals(steps: Iterator[Step]) -> Pruned:
    messages = files = file_bytes = 0
    for step in steps:
        messages, files, file_bytes = messages + len(step.message_ids), files + step.files, file_bytes + step.file_bytes
    return {"messages": messages, "files": files, "fileBytes": file_bytes}


def _remove(step: Step) -> Step:
    with short_turn():
        if isinstance(BODIES, SqliteIndex):
            BODIES.forget(step.message_ids)
        for deletion in _DELETIONS:
            rows(deletion.format(places(len(step.message_ids))), step.message_ids)
    return step


def _compact_index() -> None:
    """Until then, the index still shows which trigrams a removed message had."""
    more = begin = True
    while more and isinstance(BODIES, SqliteIndex):
        with short_turn():
            more, begin = BODIES.compact(begin=begin), False


def _notes(thread_id: int | OuterRef, note: str | OuterRef) -> QuerySet[Message]:
    return Message.objects.filter(thread_id=thread_id, kind="system", body=note)


def _forget_notes(cutoff: int) -> None:
    """A thread repeats the note that ended it."""
    noted = Thread.objects.filter(ended_at__lte=cutoff, end_note__isnull=False)
    orphaned = noted.filter(~Exists(_notes(OuterRef("id"), OuterRef("end_note")))).order_by("id")
    after_id = 0
    while ids := list(orphaned.filter(id__gt=after_id).values_list("id", flat=True)[:ROWS_PER_STEP]):
        with short_turn():
            noted.filter(id__in=ids).update(end_note=None)
        after_id = ids[-1]


def _drop_expired_keys() -> None:
    more = True
    while more:
        with short_turn():
            more = idempotency.sweep()


def _scrub_keys() -> None:
    """A key's stored reply repeats bodies. The key itself must stay, or a retry would send its message again."""
    keys, after_id = RetryKey.objects.order_by("id"), 0
    while found := list(keys.filter(id__gt=after_id).values_list("id", "reply")[:ROWS_PER_STEP]):
        if scrubbed := _scrubbed(dict(found)):
            with short_turn():
                for key, (before, after) in scrubbed.items():
                    keys.filter(id=key, reply=before).update(reply=after)
        after_id = found[-1][0]


def _scrubbed(stored: dict[int, str]) -> dict[int, tuple[str, str]]:
    """The replies that change, before and after."""
    replies = {key: json.loads(reply) for key, reply in stored.items()}
    mentioned = {message["id"] for reply in replies.values() for message in _messages_in(reply)}
    kept = set(Message.objects.only("id").in_bulk(mentioned))
    return {
        key: (stored[key], json.dumps(after, ensure_ascii=False))
        for key, reply in replies.items()
        if (after := _without_pruned(reply, kept)) != reply
    }


def _messages_in(reply: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        message
        for message in (reply.get("message"), *reply.get("messages", ()), *reply.get("questions", ()))
        if message
    ]


def _if_kept(message: dict[str, Any], kept: set[int]) -> dict[str, Any]:
    if message["id"] in kept:
        return message
    frame = {name: value for name, value in message.items() if name not in ("bodyFile", "choices")}
    return {**frame, "body": PRUNED, "attachments": []}


def _without_pruned(reply: dict[str, Any], kept: set[int]) -> dict[str, Any]:
    after = dict(reply)
    if message := reply.get("message"):
        after["message"] = _if_kept(message, kept)
    if "questions" in reply:
        after["questions"] = [_if_kept(question, kept) for question in reply["questions"]]
    if "messages" in reply:
        after["messages"] = [message for message in reply["messages"] if message["id"] in kept]
    thread = reply.get("thread")
    if thread and thread["endNote"] and not _notes(thread["id"], thread["endNote"]).exists():
        after["thread"] = {**thread, "endNote": None}
    return after
