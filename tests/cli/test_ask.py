import json
import subprocess

import pytest

from tests.cli.support import PATIENCE, finish, next_mail, out, start
from tests.proxy import drop_reply, drop_request
from tests.rig import eventually
from trunkline import TrunklineError


def answer(agent, question, body):
    return agent.ok("POST", "/messages", 201, json={"replyTo": question["id"], "body": body})["message"]


def test_the_answer_is_printed_and_it_alone_is_acked(server, alice, carol):
    dora = server.agent()
    carol.call(alice, body="from someone else")
    asking = alice.background("ask", dora.name, "-m", "Is it free?\nI need it.")
    number = answer(dora, next_mail(dora), "It is.")["id"]
    assert finish(asking).splitlines()[-3:] == [
        "| It is.",
        f"acked #{number}",
        f"to answer {dora.name}, add -m TEXT to: trunkline send --reply-to {number}",
    ]
    assert alice.bodies() == ["from someone else"] and dora.threads()[0]["subject"] == "Is it free?"


def test_without_an_answer_the_question_stays_and_listen_gets_it(alice, bob):
    assert "no answer yet" in out(alice.cli("ask", "bob", "-m", "Well?", "--wait", 0.3), 2)[-1]
    assert bob.bodies() == ["Well?"]
    answer(bob, next_mail(bob), "Late.")
    assert "| Late." in out(alice.cli("listen"))


def test_other_mail_interrupts_and_stays_unacked(alice, bob):
    asking = alice.background("ask", "bob", "-m", "Well?")
    other = bob.send(next_mail(bob)["threadId"], "Something else")["id"]
    lines = finish(asking, 3).splitlines()
    assert "| Something else" in lines and f"unacked - when processed, run: trunkline ack {other}" in lines
    assert alice.bodies() == ["Something else"]


def test_json_is_the_one_reply(alice, bob):
    asking = alice.background("ask", "bob", "--subject", "a new call", "-m", "Well?", "--json")
    answer(bob, next_mail(bob), "Yes.")
    assert json.loads(finish(asking))["answer"]["body"] == "Yes." and alice.bodies() == []


def test_an_answer_that_cannot_be_printed_is_not_acked(alice, bob):
    with start(alice, "ask", "bob", "-m", "Well?", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as asking:
        assert asking.stdout.readline().startswith(b"sent #")
        asking.stdout.close()
        answer(bob, next_mail(bob), "Kept.")
        assert asking.wait(PATIENCE) == 1
    assert alice.bodies() == ["Kept."]


def test_lost_replies_neither_repeat_the_question_nor_lose_the_answer(alice, bob, proxy):
    proxy.then(drop_reply, None, drop_reply)
    asking = alice.background("ask", "bob", "-m", "Once?", TRUNKLINE_URL=proxy.url)
    assert eventually(lambda: len(proxy.requests) == 3, PATIENCE) and bob.bodies() == ["Once?"]
    answer(bob, next_mail(bob), "Once.")
    assert "| Once." in finish(asking)


def test_a_lost_reply_does_not_hide_the_mail_that_interrupts(alice, bob, proxy):
    proxy.then(None, drop_reply)
    asking = alice.background("ask", "bob", "-m", "Well?", "--wait", 20, TRUNKLINE_URL=proxy.url)
    assert eventually(lambda: len(proxy.requests) == 2, PATIENCE)
    bob.send(next_mail(bob)["threadId"], "You first")
    assert "| You first" in finish(asking, 3)


def test_an_outage_during_the_wait_says_that_the_question_was_sent(alice, bob, proxy, phone_of):
    def cut_off(_asked):
        proxy.choose = lambda request: drop_request

    with pytest.raises(TrunklineError) as raised:
        phone_of(alice, proxy.url, retry_seconds=0.1).ask("Well?", thread=alice.thread_with(bob), on_sent=cut_off)
    assert raised.value.code == "UNREACHABLE" and f"#{next_mail(bob)['id']} was sent" in raised.value.message
