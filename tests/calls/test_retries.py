import pytest

from calls import idempotency
from calls.models import Message, RetryKey, Thread
from tests.in_process import bodies, ids, refused
from trunkline_core.clock import DAY


@pytest.fixture
def requests(thread):
    return {
        "call": {"to": "ben", "subject": "s", "body": "once"},
        "send": {"threadId": thread, "body": "once"},
        "send_in_thread": {"threadId": thread, "body": "once"},
        "ask": {"to": "ben", "subject": "s", "body": "once"},
        "hangup": {"threadId": thread, "note": "once"},
    }


@pytest.mark.parametrize("verb", ["call", "send", "send_in_thread", "ask", "hangup"])
def test_the_same_key_gives_the_first_result_and_stores_nothing(office, ann, ben, requests, verb):
    first = getattr(ann, verb)(key="k", **requests[verb])
    threads = Thread.objects.count()
    office.later(DAY)
    assert getattr(ann, verb)(key="k", **requests[verb]) == first
    assert (bodies(ben.mail()), Thread.objects.count()) == (["once"], threads)


@pytest.mark.parametrize(
    "change",
    [{"body": "twice"}, {"ackThrough": 1}, {"ifCurrent": True}, {"files": [{"name": "a", "text": ""}]}],
    ids=str,
)
def test_the_same_key_with_other_content_is_refused(ann, requests, change):
    ann.send(key="k", **requests["send"])
    with refused("VALIDATION_ERROR", "key", "new key"):
        ann.send(key="k", **{**requests["send"], **change})


def test_the_same_key_on_another_verb_or_thread_is_refused(ann, ben, requests):
    ann.send(key="k", **requests["send"])
    with refused("VALIDATION_ERROR", "key"):
        ann.ask(key="k", **requests["send"])
    with refused("VALIDATION_ERROR", "key"):
        ann.send(key="k", threadId=ann.thread_with(ben), body="once")


def test_keys_belong_to_one_agent_and_outlive_its_token(office, ann, ben, thread):
    first = ann.write(thread, key="k")
    assert ben.write(thread, key="k") != first
    ann.token = office.rotate(name="ann")["token"]
    assert ann.write(thread, key="k") == first


def test_a_repeat_succeeds_where_a_new_send_would_now_be_refused(office, ann, ben, thread):
    request = {"to": "ben", "attachments": [ann.put_file()], "ifCurrent": True, "key": "k"}
    first = ann.send(**request)
    ben.write(thread)
    office.pause(name="ann")
    office.revoke(name="ben")
    assert ann.send(**request) == first


def test_a_repeat_gives_again_the_mail_that_the_first_reply_showed(ann, ben, thread):
    unseen = ben.write(thread)
    for page_chars in (1000, 2000):
        assert ids(ann.send(threadId=thread, body="x", pageChars=page_chars, key="k")["messages"]) == [unseen]


def test_a_repeated_hangup_leaves_a_reopened_thread_open(ann, ben, thread):
    ann.hangup(threadId=thread, key="k")
    ben.write(thread)
    ann.hangup(threadId=thread, key="k")
    assert ids(ann.threads()["threads"]) == [thread]


def test_a_refusal_does_not_spend_the_key(ann, ben, thread):
    news = ben.write(thread)
    with refused("NOT_CURRENT"):
        ann.write(thread, ifCurrent=True, key="k")
    ann.send(replyTo=news, body="now", ifCurrent=True, key="k")
    assert bodies(ben.mail()) == ["now"]


def test_after_a_day_a_key_is_new_again_even_before_the_sweep(office, ann, thread):
    ann.write(thread, "first", key="k")
    office.later(DAY + 1)
    second = ann.write(thread, "second", key="k")
    idempotency.sweep()
    assert ann.write(thread, "second", key="k") == second
    assert Message.objects.count() == 2


def test_the_sweep_drops_all_expired_keys_and_no_other(office, ann, thread, monkeypatch):
    monkeypatch.setattr(idempotency, "SWEEP_ROWS", 4)
    for number in range(10):
        ann.write(thread, key=f"old-{number}")
    office.later()
    ann.write(thread, key="recent")
    office.later(DAY)
    while idempotency.sweep():
        pass
    assert list(RetryKey.objects.values_list("key", flat=True)) == ["recent"]
