"""Replies, crossed messages, `ifCurrent` and receipts."""

import re

import pytest

from tests.in_process import START, bodies, ids, refused


def crossed_of(agent, message_id):
    return agent.read(messageId=message_id)["message"]["crossed"]


@pytest.mark.parametrize(
    "body",
    [" ", "  a\r\n\tb \n", "語" * 65_536, "\U0001f4de\u2028\x1b[2J", "\uffff0\uffff\uffff", "%s %(a)s ?"],
    ids=len,
)
def test_a_body_is_kept_exactly(ann, ben, thread, body):
    assert ann.send(threadId=thread, body=body)["message"]["body"] == body
    assert bodies(ben.mail()) == bodies(ann.history(threadId=thread)["messages"]) == [body]


def test_a_send_needs_content(ann, thread):
    with refused("VALIDATION_ERROR", "body: is required"):
        ann.send(threadId=thread, attachments=[], files=[])


def test_a_send_says_when_the_peer_was_last_seen(office, ann, ben, thread):
    office.later(5)
    ben.whoami()
    office.later(5)
    assert ann.send(threadId=thread, body="x")["peers"] == [{"name": "ben", "rang": False, "lastSeenAt": START + 5}]


def test_a_reply_acks_its_own_thread_through_that_message(ann, ben, thread):
    elsewhere = ann.write(ann.thread_with(ben))
    _, question, later = (ann.write(thread) for _ in range(3))
    ben.mail()
    sent = ben.send(replyTo=question, body="yes")
    assert (sent["message"]["threadId"], sent["skipped"], sent["unseen"]) == (thread, 0, 0)
    assert ids(ben.mail()) == [elsewhere, later]


def test_a_reply_acks_nothing_that_was_not_shown(ann, ben, thread):
    unseen, shown = ann.write(thread), ann.write(thread)
    ben.read(messageId=shown)
    sent = ben.send(replyTo=shown, body="yes")
    assert (sent["skipped"], sent["unseen"], sent["message"]["crossed"]) == (1, 1, unseen)
    assert ids(ben.mail()) == [unseen]


def test_a_reply_to_ones_own_message_goes_on_in_its_thread(ann, ben, thread):
    assert ann.send(replyTo=ann.write(thread), body="and")["message"]["threadId"] == thread


def test_ack_through_covers_the_shown_mail_of_all_threads(ann, ben, cat, thread):
    cat.write(cat.thread_with(ben))
    ann.write(thread)
    ben.mail()
    unseen = ann.write(thread)
    assert ben.send(threadId=thread, body="ok", ackThrough=unseen)["skipped"] == 1
    assert ids(ben.mail()) == [unseen]


@pytest.mark.parametrize(("reply_to", "ack_through"), [(0, 1), (1, 0), (1, 1)])
def test_mail_that_both_acks_pass_over_is_counted_once(ann, ben, thread, reply_to, ack_through):
    sent = [ann.write(thread), ann.write(thread)]
    assert ben.send(replyTo=sent[reply_to], ackThrough=sent[ack_through], body="x")["skipped"] == 2


def test_a_refused_send_acks_nothing(ann, ben, thread):
    question = ann.write(thread)
    ben.mail()
    with refused("NOT_FOUND", "upload"):
        ben.send(replyTo=question, attachments=[7])
    assert ids(ben.mail()) == [question]


def test_crossed_is_the_oldest_message_that_the_writer_had_not_acked(ann, ben, thread):
    first, second, _ = (ann.write(thread) for _ in range(3))
    ben.mail()
    assert ben.send(threadId=thread, body="shown is not enough")["message"]["crossed"] == first
    assert ben.send(replyTo=first, body="one read")["message"]["crossed"] == second
    assert [message["crossed"] for message in ann.mail()] == [first, second]


def test_crossed_is_fixed_when_the_message_is_stored(ann, ben, thread):
    first = ann.write(thread)
    crossing = ben.write(thread)
    ben.ack(throughMessageId=ben.listen()["cursor"])
    assert crossed_of(ann, crossing) == crossed_of(ben, crossing) == first
    assert crossed_of(ann, ben.write(thread)) is None


def test_mail_in_other_threads_or_from_the_operator_crosses_nothing(office, ann, ben, thread):
    ann.write(ann.thread_with(ben))
    office.say(threadId=thread, body="careful")
    assert crossed_of(ann, ben.write(thread)) is None


def test_a_hangup_note_can_cross_too(ann, ben, thread):
    unread = ann.write(thread)
    ben.hangup(threadId=thread, note="bye")
    assert ann.mail()[0]["crossed"] == unread


def test_unseen_counts_this_threads_mail_that_was_never_shown(ann, ben, thread):
    ann.write(thread)
    ben.mail()
    unseen = ann.write(thread)
    ann.write(ann.thread_with(ben))
    sent = ben.send(threadId=thread, body="x")
    assert sent["unseen"] == 1 and "messages" not in sent
    assert ann.receipts(unseen) == {"ben": "queued"}


def test_with_a_page_a_send_goes_on_to_show_the_unseen_mail(ann, ben, thread):
    first, second = ann.write(thread, "a" * 900), ann.write(thread, "b" * 900)
    sent = ben.send(threadId=thread, body="x", pageChars=1000)
    assert (sent["unseen"], ids(sent["messages"]), sent["more"]) == (2, [first], 1)
    assert [ann.receipts(first), ann.receipts(second)] == [{"ben": "shown"}, {"ben": "queued"}]


def test_if_current_refuses_shows_the_mail_and_neither_stores_nor_acks(ann, ben, thread):
    question = ann.write(thread, "deploy?")
    ben.mail()
    stop = ann.write(thread, "STOP")
    with refused("NOT_CURRENT", f"#{stop}") as refusal:
        ben.send(replyTo=question, body="deploying", ifCurrent=True, files=[{"name": "log", "text": "x"}])
    assert (bodies(refusal.value.details["messages"]), refusal.value.details["more"]) == (["STOP"], 0)
    assert [ann.receipts(question), ann.receipts(stop)] == [{"ben": "shown"}] * 2
    assert ann.mail() == []


def test_if_current_wants_mail_acked_and_not_only_shown(ann, ben, thread):
    question = ann.write(thread)
    ben.mail()
    with refused("NOT_CURRENT"):
        ben.write(thread, ifCurrent=True)
    assert crossed_of(ann, ben.write(thread, ifCurrent=True, ackThrough=question)) is None


def test_if_current_is_not_fooled_by_an_ack_of_unseen_mail(ann, ben, thread):
    unseen = ann.write(thread)
    with refused("NOT_CURRENT"):
        ben.send(replyTo=unseen, ackThrough=unseen + 100, body="x", ifCurrent=True)


def test_if_current_ignores_other_threads_and_counts_the_operator(office, ann, ben, thread):
    ann.write(ann.thread_with(ben))
    ben.write(thread, ifCurrent=True)
    office.say(threadId=thread, body="stop")
    with refused("NOT_CURRENT"):
        ben.write(thread, ifCurrent=True)


@pytest.mark.parametrize("shown_one", [0, 1])
@pytest.mark.parametrize("acked_by", ["replyTo", "ackThrough"])
def test_the_cure_that_not_current_names_works(ann, ben, thread, shown_one, acked_by):
    shown = [ann.write(thread), ann.write(thread)][shown_one]
    ben.read(messageId=shown)
    target = {"replyTo": shown} if acked_by == "replyTo" else {"threadId": thread, "ackThrough": shown}
    with refused("NOT_CURRENT") as refusal:
        ben.send(body="x", ifCurrent=True, **target)
    named = int(re.search(r"reply to #(\d+)", refusal.value.message)[1])
    assert ben.send(replyTo=named, body="x", ifCurrent=True)["message"]["crossed"] is None


def test_not_current_shows_a_backlog_page_by_page(ann, ben, thread):
    sent = [ann.write(thread) for _ in range(3)]
    target = {"threadId": thread}
    for number, message in enumerate(sent):
        with refused("NOT_CURRENT") as refusal:
            ben.send(body="x", ifCurrent=True, pageChars=1, **target)
        assert (ids(refusal.value.details["messages"]), refusal.value.details["more"]) == ([message], 2 - number)
        target = {"replyTo": message}
    ben.send(body="x", ifCurrent=True, **target)
    assert ben.mail() == []


def test_receipts_follow_a_message_and_only_its_writer_gets_them(ann, ben, thread):
    acked, _ = ann.write(thread), ann.write(thread)
    ben.mail()
    ben.send(replyTo=acked, body="ok")
    ann.write(thread)
    receipts = [message.get("receipts") for message in ann.history(threadId=thread)["messages"]]
    assert receipts == [{"ben": "acked"}, {"ben": "shown"}, None, {"ben": "queued"}]
