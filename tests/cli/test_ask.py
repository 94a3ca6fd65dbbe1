import time

import httpx
import pytest

from tests.cli.support import PATIENCE, next_mail, out, reply, unacked, voicemail
from tests.proxy import drop_reply, drop_request
from tests.rig import eventually
from trunkline import TrunklineError
from trunkline.transport import connection


def answer(agent, question, body):
    return agent.ok("POST", "/messages", 201, json={"replyTo": question["id"], "body": body})["message"]


def reply_with(agent, body):
    return agent.send(replyTo=agent.mail()[-1]["id"], body=body)["message"]


def answer_next(agent, body):
    return answer(agent, next_mail(agent), body)


def test_the_answer_is_printed_and_it_alone_is_acked(office, ann, cat):
    dora = office.hire("dora")
    voicemail(cat, ann, "from someone else")
    office.meanwhile(lambda: reply_with(dora, "It is."))
    lines = out(ann.cli("ask", dora.name, "-m", "Is it free?\nI need it."))
    number = dora.history(threadId=dora.threads()["threads"][0]["id"])["messages"][-1]["id"]
    assert lines[-3:] == [
        "| It is.",
        f"acked #{number}",
        f"to answer {dora.name}, add -m TEXT to: trunkline send --reply-to {number}",
    ]
    assert unacked(ann) == ["from someone else"] and dora.threads()["threads"][0]["subject"] == "Is it free?"


def test_without_an_answer_the_question_stays_and_listen_gets_it(ann, ben):
    assert "no answer yet" in out(ann.cli("ask", "ben", "-m", "Well?", "--wait", 0.3), 2)[-1]
    assert unacked(ben) == ["Well?"]
    reply_with(ben, "Late.")
    assert "| Late." in out(ann.cli("listen"))


def test_other_mail_interrupts_and_stays_unacked(office, ann, ben):
    thread = ann.thread_with(ben)
    office.meanwhile(lambda: ben.write(thread, "Something else"))
    lines, other = out(ann.cli("ask", "ben", "-m", "Well?"), 3), ann.mail()[0]["id"]
    assert "| Something else" in lines and f"unacked - when processed, run: trunkline ack {other}" in lines
    assert unacked(ann) == ["Something else"]


def test_json_is_the_one_reply(office, ann, ben):
    office.meanwhile(lambda: reply_with(ben, "Yes."))
    asked = reply(ann.cli("ask", "ben", "--subject", "a new thread", "-m", "Well?", "--json"))
    assert asked["answer"]["body"] == "Yes." and unacked(ann) == []


def test_lost_replies_neither_repeat_the_question_nor_lose_the_answer(alice, bob, proxy, pool):
    def answer_at_the_third_request():
        assert eventually(lambda: len(proxy.requests) == 3, PATIENCE) and bob.bodies() == ["Once?"]
        answer_next(bob, "Once.")

    proxy.then(drop_reply, None, drop_reply)
    answering = pool.submit(answer_at_the_third_request)
    done = alice.cli("ask", "bob", "-m", "Once?", "--wait", 20, TRUNKLINE_URL=proxy.url)
    answering.result()
    assert "| Once." in out(done)


def test_a_lost_reply_does_not_hide_the_mail_that_interrupts(alice, bob, proxy, pool):
    def write_at_the_second_request():
        assert eventually(lambda: len(proxy.requests) == 2, PATIENCE)
        bob.send(next_mail(bob)["threadId"], "You first")

    proxy.then(None, drop_reply)
    pool.submit(write_at_the_second_request)
    assert "| You first" in out(alice.cli("ask", "bob", "-m", "Well?", "--wait", 20, TRUNKLINE_URL=proxy.url), 3)


def test_an_outage_during_the_wait_says_that_the_question_was_sent(alice, bob, proxy, phone_of):
    def cut_off(_asked):
        proxy.choose = lambda request: drop_request

    with pytest.raises(TrunklineError) as raised:
        phone_of(alice, proxy.url, retry_seconds=0.1).ask("Well?", thread=alice.thread_with(bob), on_sent=cut_off)
    assert raised.value.code == "UNREACHABLE" and f"#{next_mail(bob)['id']} was sent" in raised.value.message


@pytest.mark.parametrize("fails", [False, True], ids=["between polls", "within a poll"])
def test_a_wait_that_outlasts_its_key_sends_nothing_again(office, ann, ben, monkeypatch, fails):
    """The machine sleeps for a day. If that cuts a request off, the client has only its own clock to go by."""
    answer, real_time, slept = office.exchange.answer, time.time, []

    def sleep_once(request):
        if len(office.exchange.requests) == 1 and not slept:
            slept.append(25 * 3600)
            response = None if fails else answer(request)
            office.later(slept[0] * 1000)
            office.meanwhile(lambda: reply_with(ben, "Morning."))
            if fails:
                raise httpx.ReadError("reset")
            return response
        return answer(request)

    thread = ann.thread_with(ben)
    monkeypatch.setattr(connection, "WINDOW_SECONDS", 0.05)
    monkeypatch.setattr(time, "time", lambda: real_time() + sum(slept))
    monkeypatch.setattr(office.exchange, "answer", sleep_once)
    assert "| Morning." in out(ann.cli("ask", "ben", "-m", "Well?", "--wait", "2d"))
    assert [message["body"] for message in ben.history(threadId=thread)["messages"]] == ["Well?", "Morning."]


def test_against_a_server_without_questions_it_points_to_listen(office, ann, ben, monkeypatch):
    reply_of = connection.Connection.reply_of

    def as_released(self, response):
        asked = reply_of(self, response)
        for field in ("question", "subject", "replyTo"):
            del asked["message"][field]
        return asked

    monkeypatch.setattr(connection.Connection, "reply_of", as_released)
    assert out(ann.cli("ask", "ben", "-m", "Well?", "--wait", 0.05), 2)[-1].endswith("run: trunkline listen")
    assert {request.url.path for request in office.exchange.requests} == {"/api/ask"}
