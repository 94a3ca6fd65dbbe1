import json

import pytest

from tests.in_process import START, bodies, ids, refused


def test_mail_comes_again_until_it_is_acked(ann, ben, thread):
    first, second = ann.write(thread), ann.write(thread)
    assert ids(ben.mail()) == ids(ben.mail()) == [first, second]
    assert ben.listen()["cursor"] == second
    assert ben.ack(throughMessageId=first) == {"ackedThroughMessageId": first, "skipped": 0}
    assert ids(ben.mail()) == [second]


def test_an_ack_never_goes_back_and_never_covers_future_mail(ann, ben, thread):
    first = ann.write(thread)
    ben.mail()
    assert ben.ack(throughMessageId=2**63 - 1)["ackedThroughMessageId"] == first
    assert ben.ack(throughMessageId=0)["ackedThroughMessageId"] == first
    assert ben.listen() == {"messages": [], "cursor": first, "more": 0}
    second = ann.write(thread)
    assert ids(ben.mail()) == [second]


def test_an_ack_passes_over_unseen_mail_below_shown_mail_and_says_so(ann, ben, thread):
    unseen, shown = ann.write(thread), ann.write(thread)
    ben.read(messageId=shown)
    assert ben.ack(throughMessageId=shown) == {"ackedThroughMessageId": shown, "skipped": 1}
    assert ids(ben.mail()) == [unseen]
    assert ben.ack(throughMessageId=unseen) == {"ackedThroughMessageId": shown, "skipped": 0}
    assert ben.mail() == []


@pytest.mark.parametrize("peeking", [False, True])
@pytest.mark.parametrize("verb", ["listen", "snapshot", "history", "read", "search", "summary", "threads"])
def test_only_a_reply_that_holds_the_message_shows_it_and_never_to_a_browser(ann, ben, thread, verb, peeking):
    message = ann.write(thread, "hello")
    getattr(ben, verb)(threadId=thread, messageId=message, text="hello", peeking=peeking)
    shows = verb in ("listen", "snapshot", "history", "read") and not peeking
    assert ann.receipts(message) == {"ben": "shown" if shows else "queued"}


def test_single_messages_are_acked_out_of_order(ann, ben, thread):
    first, second, third = (ann.write(thread) for _ in range(3))
    ben.mail()
    unseen = ann.write(thread)
    assert ben.ack(messageIds=[third, first, first, unseen]) == {"ackedThroughMessageId": third, "skipped": 1}
    assert ben.ack(messageIds=[first]) == ben.ack(messageIds=[]) == {"ackedThroughMessageId": third, "skipped": 0}
    assert ids(ben.mail()) == [second, unseen]


def test_an_ack_that_names_a_wrong_message_acks_nothing(ann, ben, cat, thread):
    received, own, foreign = ann.write(thread), ben.write(thread), ann.write(ann.thread_with(cat))
    ben.mail()
    with refused("VALIDATION_ERROR", f"#{own} is your own"):
        ben.ack(messageIds=[received, own])
    with refused("NOT_FOUND", f"#{foreign}"):
        ben.ack(messageIds=[received, foreign])
    assert ids(ben.mail()) == [received]


@pytest.mark.parametrize("given", [{}, {"throughMessageId": 1, "messageIds": [1]}])
def test_an_ack_takes_one_way_of_naming_mail(ben, given):
    with refused("VALIDATION_ERROR", "throughMessageId", "messageIds"):
        ben.ack(**given)


def test_discard_clears_unseen_mail_but_none_beyond_its_id(ann, ben, thread):
    _, second, third = (ann.write(thread) for _ in range(3))
    assert ben.ack(throughMessageId=second, discard=True) == {"ackedThroughMessageId": second, "skipped": 0}
    assert ids(ben.mail()) == [third]


def test_a_listen_with_ack_consumes_its_page_and_no_more(ann, ben, thread):
    first, second = ann.write(thread), ann.write(thread)
    batch = ben.listen(pageChars=1, fixed={"ack": True})
    assert (ids(batch["messages"]), batch["ackedThroughMessageId"], batch["more"]) == ([first], first, 1)
    assert ids(ben.mail()) == [second]


def test_only_the_page_counts_as_shown(ann, ben, thread):
    sent = [ann.write(thread, "x" * 1000) for _ in range(5)]
    page = ben.listen(pageChars=2500)
    assert (ids(page["messages"]), page["cursor"], page["more"], page["newestId"]) == (sent[:2], sent[1], 3, sent[4])
    assert ben.ack(throughMessageId=sent[4]) == {"ackedThroughMessageId": sent[1], "skipped": 3}


def test_a_page_has_at_least_one_whole_message(ann, ben, thread):
    ann.write(thread, "x" * 65_536)
    ann.write(thread)
    assert bodies(ben.mail(pageChars=100)) == ["x" * 65_536]


@pytest.mark.parametrize("body", ["x", "x" * 300, "語" * 300, "\n" * 300, '"' * 300, "\x1b" * 50], ids=ascii)
def test_a_page_is_about_as_long_as_asked_when_printed(ann, ben, thread, body):
    for _ in range(40):
        ann.write(thread, body)
    printed = json.dumps(ben.mail(pageChars=4000), ensure_ascii=False, separators=(",", ":"))
    assert 2000 < len(printed) <= 4000


def test_a_batch_has_500_messages_at_most(ann, ben, thread):
    sent = [ann.write(thread) for _ in range(502)]
    batch = ben.listen()
    assert (ids(batch["messages"]), batch["more"]) == (sent[:500], 2)
    assert ben.ack(throughMessageId=sent[-1])["skipped"] == 2


def test_brief_cuts_only_what_was_shown_before(ann, ben, thread):
    ann.write(thread, "a" * 1000)
    ben.mail()
    ann.write(thread, "b" * 1000)
    old, new = ben.mail(brief=True)
    assert old["excerpt"] and len(old["body"]) < 100
    assert "excerpt" not in new and new["body"] == "b" * 1000


def test_a_summary_counts_by_sender(office, ann, ben, cat, thread):
    first = cat.write(cat.thread_with(ben))
    ben.mail()
    ann.write(thread)
    ann.write(thread)
    last = office.say(threadId=thread, body="stop")["message"]["id"]
    senders = [{"name": "cat", "count": 1}, {"name": "ann", "count": 2}, {"name": "operator", "count": 1}]
    assert ben.summary() == {"unacked": 4, "unseen": 3, "newestId": last, "newestAt": START, "senders": senders}
    assert ben.summary(afterId=first)["senders"] == senders[1:]
    assert ben.summary(afterId=last) == {"unacked": 0, "unseen": 0, "newestId": 0, "senders": []}


def test_a_snapshot_is_the_five_reads_in_one(ann, ben, thread):
    ann.write(thread)
    ann.hangup(threadId=ann.thread_with(ben))
    ann.lease_take(name="ci/runner")
    snapshot = ben.snapshot()
    assert snapshot == {**ben.phonebook(), **ben.threads(), **ben.listen(), **ben.pending(), **ben.lease_list()}
    assert [len(snapshot[part]) for part in ("agents", "threads", "messages", "leases")] == [2, 1, 1, 1]
