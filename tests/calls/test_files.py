import hashlib

import pytest
from django.db import connection

from calls import attachments
from calls.models import Attachment, Blob, BlobPart
from phonebook import tokens
from tests.in_process import refused
from trunkline_admin.storage.checking import find_faults
from trunkline_admin.storage.pruning import prune
from trunkline_core.clock import HOUR

EVERY_BYTE = bytes(range(256)) * 3


def names_in(message):
    return [attachment["name"] for attachment in message["attachments"]]


@pytest.mark.parametrize("content", [EVERY_BYTE, b""], ids=len)
def test_a_file_reaches_the_members_byte_for_byte(ann, ben, thread, content):
    upload = ann.put_file(content, "core.bin")
    sent = ann.send(threadId=thread, body="see this", attachments=[upload])["message"]
    listed = {"id": upload, "name": "core.bin", "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    assert sent["attachments"] == [listed]
    assert ben.mail() == [sent]
    for member in (ann, ben):
        assert member.download(attachmentId=upload) == {"name": "core.bin", "content": content}


def test_only_members_get_a_file_and_only_once_it_is_sent(office, ann, ben, cat, thread):
    upload = ann.put_file()
    with refused("NOT_FOUND"):
        ben.download(attachmentId=upload)
    ann.write(thread, attachments=[upload])
    office.revoke(name="ben")
    for outsider in (cat, office.hire("ben")):
        with refused("NOT_FOUND"):
            outsider.download(attachmentId=upload)


def test_an_upload_serves_one_message_of_its_owner(ann, ben, thread):
    upload = ann.put_file()
    with refused("NOT_FOUND", f"#{upload}"):
        ben.write(thread, attachments=[upload])
    ann.write(thread, attachments=[upload, upload])
    with refused("NOT_FOUND", f"#{upload}"):
        ann.write(thread, attachments=[upload])
    assert [names_in(message) for message in ben.mail()] == [["file.txt"]]


def test_an_upload_outlives_a_refused_send(ann, ben, thread):
    upload, news = ann.put_file(), ben.write(thread)
    with refused("NOT_CURRENT"):
        ann.write(thread, attachments=[upload], ifCurrent=True)
    assert names_in(ann.send(replyTo=news, attachments=[upload], ifCurrent=True)["message"]) == ["file.txt"]


def test_the_checksum_is_verified(ann):
    ann.put_file(b"right", sha256=hashlib.sha256(b"right").hexdigest().upper())
    with refused("VALIDATION_ERROR", "sha256"):
        ann.put_file(b"wrong", sha256=hashlib.sha256(b"right").hexdigest())
    assert Blob.objects.count() == 1


@pytest.mark.parametrize("verb", ["call", "ask"])
def test_files_alone_get_a_body_that_names_them(ann, ben, verb):
    inline = {"name": "fix.patch", "text": "é\r\n"}
    getattr(ann, verb)(to="ben", subject="s", attachments=[ann.put_file()], files=[inline])
    (message,) = ben.mail()
    assert names_in(message) == ["file.txt", "fix.patch"]
    assert "file.txt" in message["body"] and "fix.patch" in message["body"] and "bodyFile" not in message
    assert ben.download(attachmentId=message["attachments"][1]["id"])["content"] == "é\r\n".encode()


def test_a_file_can_stand_in_for_the_body(ann, ben, thread):
    other, content = ann.put_file(), ann.put_file(EVERY_BYTE, "stdin")
    with refused("VALIDATION_ERROR", "bodyFile"):
        ann.send(threadId=thread, body="both", bodyFile=content)
    sent = ann.send(threadId=thread, bodyFile=content, attachments=[other])["message"]
    assert (sent["bodyFile"], names_in(sent)) == (content, ["file.txt", "stdin"])
    assert ben.mail() == [sent]


def test_a_message_takes_ten_files_of_all_sorts_together(ann, thread):
    uploads, inline = [ann.put_file() for _ in range(10)], [{"name": "a", "text": ""}]
    with refused("VALIDATION_ERROR", "attachments", "10"):
        ann.send(threadId=thread, bodyFile=uploads[0], attachments=uploads[1:], files=inline)
    assert len(ann.send(threadId=thread, attachments=uploads[1:], files=inline)["message"]["attachments"]) == 10


def test_unsent_uploads_are_capped_for_each_agent(ann, ben, thread):
    uploads = [ann.put_file() for _ in range(100)]
    with refused("RATE_LIMITED", "100"):
        ann.put_file()
    ben.put_file()
    ann.write(thread, attachments=uploads[:1])
    ann.put_file()


def test_an_upload_that_no_message_uses_is_cleared_after_an_hour(office, ann, thread):
    used, *_ = [ann.put_file() for _ in range(2 * attachments.SWEEP_FILES + 2)]
    ann.write(thread, attachments=[used])
    office.later(1)
    recent = ann.put_file()
    office.later(HOUR)
    while attachments.sweep():
        pass
    assert set(Attachment.objects.values_list("pk", flat=True)) == {used, recent}
    assert set(Blob.objects.values_list("pk", flat=True)) == {used, recent}


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(attachments, "PART_BYTES", 4)


@pytest.mark.parametrize("content", [b"1234", b"12345", b"12345678", b"123456789"])
def test_a_file_in_parts_comes_back_whole_is_checked_and_is_pruned(office, ann, ben, small_parts, content):
    file = ann.put_file(content)
    sent = ann.write(ann.thread_with(ben), attachments=[file])
    assert ben.download(attachmentId=file)["content"] == content and find_faults(connection) == []
    if parts := BlobPart.objects.update(content=b"4321"):
        assert find_faults(connection) == [f"attachments whose bytes are missing or changed: #{file}"]
    assert parts == (len(content) - 1) // 4
    ben.ack(throughMessageId=sent, discard=True)
    assert prune(days=0)["files"] == 1 and not BlobPart.objects.exists()


def test_an_upload_that_stopped_halfway_cannot_be_sent_is_no_fault_and_is_swept(office, ann, ben, small_parts):
    caller = tokens.authenticate(ann.token)
    attachments.upload(caller, name="half", content=b"123456789").rest(caller)
    with refused("NOT_FOUND", "upload the file again"):
        ann.write(ann.thread_with(ben), attachments=[BlobPart.objects.get().attachment_id])
    assert find_faults(connection) == []
    office.later(attachments.UNSENT_KEPT_MS + 1)
    attachments.sweep()
    assert not BlobPart.objects.exists()
