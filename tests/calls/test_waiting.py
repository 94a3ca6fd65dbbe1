"""Requests that wait, on a real server. Each asks for the longest wait, so only a wake ends it in time."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.in_process import bodies
from tests.rig import eventually

LONGEST = 60_000
PATIENCE = 25


def ask(agent, **fields):
    return agent.ok("POST", "/ask", 201, json={"body": "ready?", "waitMs": LONGEST, **fields})


def reply(agent, message, body):
    return agent.ok("POST", "/messages", 201, json={"replyTo": message["id"], "body": body})


def next_message(agent):
    return agent.inbox(LONGEST)["messages"][-1]


def summary(agent, **params):
    return agent.ok("GET", "/inbox/summary", params=params)


def test_a_send_says_whether_it_rang(alice, bob, pool):
    assert eventually(lambda: not alice.sees_listening(bob), PATIENCE)
    poll = pool.submit(bob.inbox, LONGEST)
    assert eventually(lambda: alice.sees_listening(bob), PATIENCE)
    assert [peer["rang"] for peer in alice.call(bob)["peers"]] == [False]
    assert [peer["rang"] for peer in alice.call(bob, body="ring")["peers"]] == [True]
    assert bodies(poll.result(PATIENCE)["messages"]) == ["ring"]
    assert [peer["rang"] for peer in alice.call(bob, body="voicemail")["peers"]] == [False]


def test_one_send_wakes_every_member_of_a_group(alice, bob, carol, pool):
    polls = [pool.submit(agent.inbox, LONGEST) for agent in (bob, carol)]
    assert eventually(lambda: alice.sees_listening(bob) and alice.sees_listening(carol), PATIENCE)
    alice.call(bob, also=["carol"], body="all of you")
    assert [bodies(poll.result(PATIENCE)["messages"]) for poll in polls] == [["all of you"]] * 2


def test_an_ask_sleeps_through_the_mail_of_others_and_wakes_for_its_answer(alice, bob, carol, pool):
    asked = pool.submit(ask, alice, to="bob", subject="s")
    question = next_message(bob)
    carol.call(alice, body="not for this wait")
    reply(bob, question, "yes")
    outcome = asked.result(PATIENCE)
    assert (outcome["answer"]["body"], outcome["messages"]) == ("yes", [])
    assert summary(alice)["unseen"] == 1 and alice.bodies() == ["not for this wait"]


def test_two_agents_who_ask_each_other_do_not_deadlock(alice, bob, pool):
    first = pool.submit(ask, alice, to="bob", subject="s", body="from alice")
    assert summary(bob, waitMs=LONGEST)["unseen"] == 1
    second = ask(bob, to="alice", subject="s", body="from bob")
    outcomes = [(outcome["answer"], bodies(outcome["messages"])) for outcome in (first.result(PATIENCE), second)]
    assert outcomes == [(None, ["from bob"]), (None, ["from alice"])]
    assert (alice.bodies(), bob.bodies()) == (["from bob"], ["from alice"])


@pytest.mark.parametrize("answers", [True, False])
def test_a_background_listen_takes_nothing_from_an_ask(alice, bob, pool, answers):
    background = pool.submit(alice.inbox, LONGEST)
    assert eventually(lambda: bob.sees_listening(alice), PATIENCE)
    asked = pool.submit(ask, alice, to="bob", subject="s", ack=False)
    question = next_message(bob)
    sent = reply(bob, question, "yes")["message"] if answers else bob.send(question["threadId"], "busy")
    outcome = asked.result(PATIENCE)
    assert (outcome["answer"], outcome["messages"]) == ((sent, []) if answers else (None, [sent]))
    assert background.result(PATIENCE)["messages"] == [sent]


def test_a_hangup_note_wakes_an_ask(alice, bob, pool):
    asked = pool.submit(ask, alice, to="bob", subject="s")
    bob.ok("POST", f"/calls/{next_message(bob)['threadId']}/hangup", json={"note": "gone"})
    assert bodies(asked.result(PATIENCE)["messages"]) == ["gone"]


def test_after_not_yet_the_same_key_waits_on(alice, bob, pool):
    def attempt(wait_ms):
        question = {"to": "bob", "subject": "s", "body": "ready?", "waitMs": wait_ms}
        return alice.ok("POST", "/ask", 201, json=question, headers={"Idempotency-Key": "waits-on"})

    first = attempt(50)
    assert (first["answer"], first["messages"]) == (None, [])
    again = pool.submit(attempt, LONGEST)
    assert eventually(lambda: bob.sees_listening(alice), PATIENCE)
    (question,) = bob.inbox()["messages"]
    reply(bob, question, "yes")
    assert again.result(PATIENCE)["answer"]["body"] == "yes"


def test_an_ask_whose_client_left_does_not_consume_the_answer(alice, bob):
    request = json.dumps({"to": "bob", "subject": "s", "body": "x", "waitMs": LONGEST})
    with closing(HTTPConnection("127.0.0.1", alice.server.port)) as client:
        client.request("POST", "/api/ask", request, {"Authorization": f"Bearer {alice.token}"})
        question = next_message(bob)
    assert eventually(lambda: not bob.sees_listening(alice), PATIENCE)
    reply(bob, question, "yes")
    assert summary(alice)["unseen"] == 1 and alice.bodies() == ["yes"]


def test_a_summary_waits_for_mail_above_its_id_and_shows_nothing(alice, bob, carol, pool):
    old = alice.call(bob, body="old")["message"]["id"]
    assert summary(bob, afterId=old, waitMs=50)["unacked"] == 0
    waiting = pool.submit(summary, bob, afterId=old, waitMs=LONGEST)
    assert eventually(lambda: alice.sees_listening(bob), PATIENCE)
    new = carol.call(bob, body="new")["message"]
    newest, senders = {"newestId": new["id"], "newestAt": new["createdAt"]}, [{"name": "carol", "count": 1}]
    assert waiting.result(PATIENCE) == {"unacked": 1, "unseen": 1, **newest, "senders": senders}
    assert summary(bob)["unseen"] == 2


def test_a_new_token_cuts_every_wait_of_the_old_one(server, alice, pool):
    dan = server.agent()
    alice.ok("POST", "/leases", json={"name": "rotated"})
    waits = [
        pool.submit(dan.http.get, f"/api/inbox?waitMs={LONGEST}"),
        pool.submit(dan.http.get, f"/api/inbox/summary?waitMs={LONGEST}"),
        pool.submit(dan.http.post, "/api/leases", json={"name": "rotated", "waitMs": LONGEST}),
        pool.submit(dan.http.post, "/api/ask", json={"to": "alice", "body": "x", "waitMs": LONGEST}),
    ]
    next_message(alice)
    server.secret("rotate", dan.name)
    assert [wait.result(PATIENCE).status_code for wait in waits] == [401] * 4
    alice.ok("POST", "/leases/release", json={"name": "rotated"})
