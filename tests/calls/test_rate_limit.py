from types import SimpleNamespace

import pytest

from calls import rate_limit
from tests.in_process import refused
from trunkline_core.clock import SECOND


@pytest.fixture(autouse=True)
def three_a_minute(office, thread, settings, monkeypatch):
    settings.RATE_LIMIT = 3
    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(monotonic=lambda: office.now / SECOND))


def test_calls_sends_questions_and_notes_share_one_budget(ann, ben, thread):
    attempts = [
        lambda: ann.call(to="ben", subject="s"),
        lambda: ann.ask(to="ben", subject="s", body="x"),
        lambda: ann.hangup(threadId=thread, note="x"),
        lambda: ann.write(thread),
    ]
    for attempt in attempts[:3]:
        attempt()
    for attempt in attempts:
        with refused("RATE_LIMITED", "3"):
            attempt()
    assert len(ben.mail()) == 2


def test_retry_after_says_when_a_send_will_pass(office, ann, thread):
    for _ in range(3):
        ann.write(thread)
        office.later(10 * SECOND)
    with refused("RATE_LIMITED") as refusal:
        ann.write(thread)
    assert refusal.value.retry_after == 30
    office.later(30 * SECOND)
    ann.write(thread)
    with refused("RATE_LIMITED"):
        ann.write(thread)


def test_at_the_limit_an_agent_still_reads_retries_and_hangs_up_and_others_send(ann, ben, thread):
    sent = [ann.write(thread, key=f"k{number}") for number in range(3)]
    answer = ben.write(thread)
    assert ann.write(thread, key="k0") == sent[0]
    assert ann.ack(throughMessageId=ann.listen()["cursor"])["ackedThroughMessageId"] == answer
    assert ann.hangup(threadId=thread)["thread"]["status"] == "ended"


def test_a_refused_send_costs_nothing(ann, ben, thread):
    ben.write(thread)
    for _ in range(3):
        with refused("NOT_CURRENT"):
            ann.write(thread, ifCurrent=True)
        with refused("NOT_FOUND"):
            ann.write(thread, attachments=[7])
        with refused("NOT_FOUND"):
            ann.call(to="ben", subject="s", attachments=[7])
    ann.write(thread)


def test_zero_means_no_limit(ann, ben, thread, settings):
    settings.RATE_LIMIT = 0
    for _ in range(5):
        ann.write(thread)
    assert len(ben.mail()) == 5
