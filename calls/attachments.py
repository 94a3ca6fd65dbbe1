"""Attachments. They live in the database, so that a backup is one file."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial

from calls import paging, threads
from calls import serializers as s
from calls.models import Attachment, Blob, BlobPart
from phonebook.agents import require_not_paused
from trunkline_core import clock, dialect, limits
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation, Write

UNSENT_KEPT_MS = clock.HOUR
SWEEP_FILES = 4
# SQLite has one writer, which serves the others between two parts. PostgreSQL has several, and takes a file whole.
PART_BYTES = 2**30 if dialect.POSTGRES else 2**18


@Operation(
    "upload",
    "Store the request body as a file, for one message to use within an hour.",
    s.UploadInput,
    201,
    lengthy=True,
    upload=True,
)
def upload(caller: Caller, *, name: str, content: bytes, sha256: str | None = None) -> Write[s.Uploaded]:
    digest = hashlib.sha256(content).hexdigest()
    if sha256 is not None and sha256.lower() != digest:
        raise invalid("sha256", "does not match the bytes that arrived: upload the file again")
    return Write(partial(_begin_upload, name=name, content=content, digest=digest))


def _begin_upload(caller: Caller, name: str, content: bytes, digest: str) -> s.Uploaded | Write[s.Uploaded]:
    require_not_paused(caller)
    if Attachment.objects.filter(message=None, owner_id=caller.id).count() >= limits.UNSENT_UPLOADS:
        message = f"you have {limits.UNSENT_UPLOADS} uploads that no message uses: send them, or wait an hour"
        raise Refusal("RATE_LIMITED", message, retry_after=UNSENT_KEPT_MS // clock.SECOND)
    return _write_part(caller, _describe(caller, name, len(content), digest), memoryview(content))


def _write_part(caller: Caller, attachment: Attachment, rest: memoryview) -> s.Uploaded | Write[s.Uploaded]:
    if len(rest) > PART_BYTES:
        BlobPart.objects.create(attachment_id=attachment.id, content=rest[:PART_BYTES])
        return Write(partial(_write_part, attachment=attachment, rest=rest[PART_BYTES:]))
    # Given the attachment itself, Django would tie the two into a cycle, and the bytes would wait for the collector.
    Blob.objects.create(attachment_id=attachment.id, content=rest)
    return {"attachment": paging.attachment_view(attachment)}


@Operation("download", "The bytes of an attachment.", s.DownloadInput, writes=False, lengthy=True)
def download(caller: Caller, *, attachment_id: int) -> s.File:
    attachment = Attachment.objects.filter(id=attachment_id).first()
    if attachment is None or not threads.can_read(caller, attachment.message_id or 0):
        raise Refusal("NOT_FOUND", f"you have no attachment #{attachment_id}: a message lists the ids of its own")
    return {"name": attachment.name, "content": content_of(attachment)}


def content_of(attachment: Attachment) -> bytes:
    parts = BlobPart.objects.filter(attachment=attachment).order_by("id").values_list("content", flat=True)
    return b"".join([*parts, Blob.objects.values_list("content", flat=True).get(attachment=attachment)])


def gather(
    caller: Caller, upload_ids: Sequence[int], inline: Sequence[Mapping[str, str]], body_file: int | None
) -> list[Attachment]:
    """The files of a new message, by id."""
    wanted = sorted({*upload_ids, *([] if body_file is None else [body_file])})
    if len(wanted) + len(inline) > limits.FILES_PER_MESSAGE:
        raise invalid(
            "attachments", f"a message takes {limits.FILES_PER_MESSAGE} files at most: send the rest in another"
        )
    unsent = Attachment.objects.filter(id__in=wanted, owner_id=caller.id, message=None, blob__isnull=False)
    found = list(unsent.order_by("id").select_for_update(of=["self"]))
    if missing := set(wanted) - {attachment.id for attachment in found}:
        message = f"you have no unsent upload #{min(missing)}: upload the file again; each is good for one message"
        raise Refusal("NOT_FOUND", message)
    for attachment in found:
        attachment.is_body = attachment.id == body_file
    return found + [_store(caller, file["name"], file["text"].encode()) for file in inline]


def attach(attachments: Sequence[Attachment], message_id: int) -> None:
    for attachment in attachments:
        attachment.message_id = message_id
        attachment.save(update_fields=["message", "is_body"])


def copies_of(message_id: int) -> list[Attachment]:
    """For a message that repeats this one. The bytes never leave the database."""
    copies = list(Attachment.objects.filter(message_id=message_id).order_by("id"))
    for copy in copies:
        original_id, copy.pk, copy.message_id = copy.id, None, None
        copy.save(force_insert=True)
        for table, order in (("calls_blobpart", "id"), ("calls_blob", "attachment_id")):
            source = f"SELECT %s, content FROM {table} WHERE attachment_id = %s ORDER BY {order}"
            dialect.rows(f"INSERT INTO {table} (attachment_id, content) {source}", [copy.id, original_id])
    return copies


def notice(attachments: Sequence[Attachment]) -> str:
    """The body of a message that is only files. It is all that 0.2's client can show of them."""
    listed = ", ".join(f"{attachment.name} ({attachment.size} bytes)" for attachment in attachments)
    is_body = any(attachment.is_body for attachment in attachments)
    return f"[the content is attached: {listed}]" if is_body else f"[attached: {listed}]"


def sweep() -> bool:
    """Drops a few uploads that no message took, and says whether more may be due."""
    stale = Attachment.objects.filter(message=None, created_at__lt=clock.now() - UNSENT_KEPT_MS)
    ids = list(stale.select_for_update().values_list("id", flat=True)[:SWEEP_FILES])
    Attachment.objects.filter(id__in=ids).delete()
    return len(ids) == SWEEP_FILES


def _store(caller: Caller, name: str, content: bytes) -> Attachment:
    attachment = _describe(caller, name, len(content), hashlib.sha256(content).hexdigest())
    Blob.objects.create(attachment_id=attachment.id, content=content)
    return attachment


def _describe(caller: Caller, name: str, size: int, digest: str) -> Attachment:
    return Attachment.objects.create(owner_id=caller.id, name=name, size=size, sha256=digest, created_at=clock.now())
