"""History, and reading one message."""

import pytest

from calls.models import Attachment
from tests.in_process import ids, refused


@pytest.fixture
def sent(ann, thread):
    return [ann.write(thread, "x" * 1000) for _ in range(5)]


def pages_of(agent, **fields):
    pages = [agent.read(**fields)]
    while "nextOffset" in pages[-1]:
        pages.append(agent.read(offset=pages[-1]["nextOffset"], **fields))
    return pages


def test_history_is_oldest_first_within_its_range(ann, ben, thread, sent):
    ann.write(ann.thread_with(ben))

    def history(**fields):
        return ids(ben.history(threadId=thread, **fields)["messages"])

    assert history() == sent
    assert history(afterId=sent[0], beforeId=sent[3]) == sent[1:3]
    assert history(limit=2) == sent[:2]
    assert history(limit=2, newest=True) == sent[3:]
    assert history(limit=2, newest=True, beforeId=sent[3]) == sent[1:3]
    assert history(afterId=sent[4]) == []


@pytest.mark.parametrize(("newest", "page"), [(False, slice(0, 2)), (True, slice(3, 5))])
def test_only_the_page_of_history_counts_as_shown(ann, ben, thread, sent, newest, page):
    reply = ben.history(threadId=thread, pageChars=2500, newest=newest)
    assert (ids(reply["messages"]), reply["more"]) == (sent[page], 3)
    assert [message for message in sent if ann.receipts(message) == {"ben": "shown"}] == sent[page]


def test_more_counts_what_the_limit_left_out(ben, thread, sent):
    assert [ben.history(threadId=thread, pageChars=24_000, limit=limit)["more"] for limit in (2, 5, 6)] == [3, 0, 0]


def test_history_keeps_acked_mail_acked(ann, ben, thread, sent):
    ben.ack(throughMessageId=ben.listen()["cursor"])
    assert ids(ben.history(threadId=thread)["messages"]) == sent
    assert ben.mail() == []


def test_a_body_in_parts_is_shown_with_its_last_part(ann, ben, thread):
    body = '語"\n\U0001f4de' * 100
    message = ann.write(thread, body)
    assert ben.read(messageId=message, pageChars=100)["message"]["excerpt"]
    assert ann.receipts(message) == {"ben": "queued"}
    assert "".join(page["message"]["body"] for page in pages_of(ben, messageId=message, pageChars=100)) == body
    assert ann.receipts(message) == {"ben": "shown"}


@pytest.mark.parametrize("page_chars", [1, 7, 10_000])
def test_the_text_of_a_file_is_paged_whole(ann, ben, thread, page_chars):
    text = "é語\0\r\n\x1b\U0001f4de" * 3
    upload = ann.put_file(text.encode())
    pages = pages_of(ben, messageId=ann.write(thread, attachments=[upload]), attachment=upload, pageChars=page_chars)
    assert "".join(page["text"] for page in pages) == text
    assert max(len(page["text"]) for page in pages) <= page_chars


def test_reading_a_file_does_not_show_a_long_body(ann, ben, thread):
    upload = ann.put_file(b"")
    message = ann.write(thread, "x" * 1000, attachments=[upload])
    reply = ben.read(messageId=message, attachment=upload)
    assert (reply["text"], reply["message"]["excerpt"]) == ("", True)
    assert ann.receipts(message) == {"ben": "queued"}


def test_a_file_is_found_by_its_id_before_any_name(ann, ben, thread):
    decoy = ann.put_file(b"decoy", "to be renamed")
    wanted = ann.put_file(b"wanted", "notes.txt")
    Attachment.objects.filter(id=decoy).update(name=str(wanted))
    message = ann.write(thread, attachments=[decoy, wanted])
    assert [ben.read(messageId=message, attachment=way)["text"] for way in (wanted, "notes.txt")] == ["wanted"] * 2


def test_a_file_of_another_message_is_not_found(ann, ben, cat, thread):
    secret, own = ann.put_file(), ann.put_file()
    ann.write(ann.thread_with(cat), attachments=[secret])
    with refused("NOT_FOUND", str(own)):
        ben.read(messageId=ann.write(thread, attachments=[own]), attachment=secret)


def test_a_binary_file_and_an_offset_past_the_end_name_the_cure(ann, ben, thread):
    upload = ann.put_file(b"\xff\xfe")
    message = ann.write(thread, "12345", attachments=[upload])
    with refused("VALIDATION_ERROR", f"trunkline save {message}"):
        ben.read(messageId=message, attachment=upload)
    with refused("VALIDATION_ERROR", "offset", "5 characters"):
        ben.read(messageId=message, offset=5)
    assert ann.receipts(message) == {"ben": "queued"}
