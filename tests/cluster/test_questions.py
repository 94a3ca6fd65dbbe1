"""Questions while two servers, and their two watchers, work on them at once."""

import random
from collections import Counter

import pytest

from tests.cluster.cluster import PATIENCE, park, via
from tests.rig import eventually

pytestmark = pytest.mark.cluster


def post(agent, path, **fields):
    reply = agent.http.post(f"/api{path}", json=fields)
    assert reply.status_code < 500, reply.text
    return reply.json()


def test_a_deadline_is_told_once_and_ends_a_wait_on_the_other_server(cluster, alice, bob, pool):
    asked = post(alice, "/ask", questions=[{"to": bob.name, "body": "x"}] * 20, deadlineSeconds=2, waitMs=0)
    waiting = park(pool, via(cluster.two, alice), lambda alice: post(alice, "/wait"))
    assert {row["state"] for row in waiting.result()["closed"]} == {"expired"}
    assert eventually(lambda: not alice.ok("GET", "/pending")["waitingFor"], PATIENCE)
    assert sorted(it["questionId"] for it in alice.inbox()["messages"]) == [it["id"] for it in asked["questions"]]


def test_each_question_ends_once_and_nothing_deadlocks_when_everyone_acts_at_once(cluster, pool):
    agents = [cluster.agent(server) for server in (cluster.one, cluster.two) * 2]
    for agent in agents:
        agent.ok("PATCH", "/agents/me", json={"roles": ["racer"]})

    def act(agent):
        dice, asked = random.Random(agents.index(agent)), []
        others = [other.name for other in agents if other is not agent]
        for _ in range(12):
            jobs = [{"to": to, "body": "job"} for to in dice.sample([*others, "@racer", "@racer"], 3)]
            sent = post(agent, "/ask", questions=jobs, deadlineSeconds=3, pickupSeconds=1, waitMs=0)
            asked += [question["id"] for question in sent["questions"]]
            post(agent, f"/questions/{dice.choice(asked)}/cancel")
            for row in agent.ok("GET", "/pending")["owed"][:3]:
                post(agent, "/messages", replyTo=row["messageId"], body="word", decline=dice.random() < 0.4)
            if dice.random() < 0.2:
                post(agent, f"/calls/{sent['questions'][0]['threadId']}/hangup")
        return asked

    for agent, asked in zip(agents, list(pool.map(act, agents)), strict=True):
        assert eventually(lambda agent=agent: not agent.ok("GET", "/pending")["waitingFor"], PATIENCE)
        waited = post(agent, "/wait", questionIds=asked)
        endings = [it["questionId"] for it in waited["answers"]] + [it["messageId"] for it in waited["closed"]]
        assert Counter(endings) == Counter(asked)
    assert cluster.query("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()") == [(0,)]
