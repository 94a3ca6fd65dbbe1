"""Alice talks to one server, and Bob to the other."""

import random
import time
from collections import Counter

import httpx
import pytest

from tests.cluster.cluster import PATIENCE, park, via
from tests.cluster.timing import THROUGH_REDIS, rings_within
from tests.rig import eventually

pytestmark = pytest.mark.cluster

ASLEEP = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


def post(agent, path, key=None, **fields):
    return agent.http.post(f"/api{path}", json=fields, headers={"Idempotency-Key": key} if key else {})


def take(agent, name, **fields):
    return post(agent, "/leases", name=name, **fields)


def statuses(replies):
    return sorted(reply.status_code for reply in replies)


def test_a_send_rings_a_listener_on_the_other_server(alice, bob, pool):
    assert rings_within(THROUGH_REDIS, pool, alice, bob)
    assert rings_within(THROUGH_REDIS, pool, bob, alice)


def test_an_ask_is_answered_from_the_other_server(alice, bob, pool):
    asking = park(pool, alice, lambda alice: post(alice, "/ask", to=bob.name, body="ready?"))
    post(bob, "/messages", replyTo=bob.inbox(25_000)["cursor"], body="yes")
    assert asking.result().json()["answer"]["body"] == "yes"


def test_a_slow_commit_is_not_overtaken_in_its_mailbox(cluster, alice, bob, pool):
    carol = cluster.agent(cluster.two)
    slow_thread, quick_thread = alice.thread_with(bob), carol.thread_with(bob)
    with cluster.slow_commits("NEW.body = 'slow'", 2):
        slow = pool.submit(alice.send, slow_thread, "slow")
        assert eventually(lambda: slow.done() or cluster.query(ASLEEP), PATIENCE)
        carol.send(quick_thread, "quick")
        assert bob.bodies() == ["slow", "quick"]


def test_one_key_on_both_servers_at_once_stores_one_message(cluster, alice, bob, pool):
    thread, both = alice.thread_with(bob), [alice, via(cluster.two, alice)]
    with cluster.slow_commits("true", 0.3):
        replies = list(pool.map(lambda sender: post(sender, "/messages", "k", threadId=thread, body="once"), both * 3))
    assert statuses(replies) == [201] * 6
    assert len({reply.text for reply in replies}) == 1
    assert bob.bodies() == ["once"]
    assert post(both[1], "/messages", "k", threadId=thread, body="other").status_code == 422


def test_two_if_current_sends_at_once_have_one_winner(cluster, alice, bob, pool):
    thread = alice.thread_with(bob)
    with cluster.slow_commits("true", 0.3):
        replies = pool.map(lambda who: post(who, "/messages", threadId=thread, body="me", ifCurrent=True), [alice, bob])
        assert statuses(replies) == [201, 409]
    assert len(alice.history(thread)) == 1


def test_two_first_asks_at_once_open_one_call(cluster, alice, bob, pool):
    with cluster.slow_commits("true", 0.3):
        replies = pool.map(
            lambda who, to: post(who, "/ask", to=to.name, body="?", waitMs=0), [alice, bob], [bob, alice]
        )
        assert statuses(replies) == [201, 201]
    assert len(alice.threads()) == 1


def test_an_invite_is_spent_once(cluster, pool):
    code = cluster.one.secret("invite")

    def register(number):
        url, fields = cluster.servers[number % 2].url, {"name": f"guest-{number}", "inviteCode": code}
        return httpx.post(f"{url}/api/register", json=fields, trust_env=False, verify=False, timeout=PATIENCE)

    assert statuses(pool.map(register, range(12))) == [201] + [410] * 11


def test_a_new_lease_has_one_holder(cluster, pool):
    agents = [cluster.agent(server) for server in cluster.servers * 3]
    for name in map(str, range(10)):
        assert statuses(pool.map(take, agents, [name] * 6)) == [200] + [409] * 5


def test_a_release_wakes_a_waiter_on_the_other_server(alice, bob, pool):
    fence = take(alice, "released").json()["lease"]["fence"]
    waiting = park(pool, bob, lambda bob: take(bob, "released", waitMs=60_000))
    post(alice, "/leases/release", name="released")
    assert waiting.result().json()["lease"]["fence"] == fence + 1


def test_an_expiry_wakes_a_waiter_on_the_other_server(alice, bob):
    first = take(alice, "expiring", ttlSeconds=1).json()["lease"]
    second = take(bob, "expiring", ttlSeconds=1, waitMs=60_000).json()["lease"]
    assert second["holder"] == bob.name
    assert second["expiresAt"] >= first["expiresAt"] + 1000
    assert take(alice, "expiring", fence=first["fence"]).json()["error"]["code"] == "LEASE_LOST"


def test_leases_run_on_the_clock_of_the_database(cluster, tmp_path):
    """This server's database sessions find a `clock_timestamp` that is a day ahead."""
    cluster.query(
        "CREATE SCHEMA tomorrow; CREATE FUNCTION tomorrow.clock_timestamp() RETURNS timestamptz"
        " RETURN pg_catalog.clock_timestamp() + interval '24 hours'"
    )
    server = cluster.new_server(tmp_path / "three")
    server.env["PGOPTIONS"] = "-c search_path=public,tomorrow,pg_catalog"
    try:
        lease = take(cluster.agent(server.start()), "tomorrow", ttlSeconds=1).json()["lease"]
    finally:
        server.stop()
    assert lease["expiresAt"] / 1000 - time.time() == pytest.approx(24 * 3600, abs=PATIENCE)


def test_a_revoke_cuts_polls_and_frees_leases_on_both_servers(cluster, alice, bob, pool):
    thread = bob.thread_with(alice)
    take(alice, "revoked")
    poll = park(pool, alice, lambda alice: alice.http.get("/api/inbox", params={"waitMs": 60_000}))
    waiting = park(pool, bob, lambda bob: take(bob, "revoked", waitMs=60_000))
    assert cluster.two.run("admin", "revoke", alice.name).returncode == 0
    assert poll.result().status_code == 401
    assert waiting.result().json()["lease"]["holder"] == bob.name
    assert via(cluster.two, alice).http.get("/api/inbox").status_code == 401
    assert post(bob, "/messages", threadId=thread, body="anyone?").status_code == 404


def test_a_pause_holds_on_both_servers(cluster, alice, bob):
    thread, both = alice.thread_with(bob), [alice, via(cluster.two, alice)]
    cluster.one.run("admin", "pause", alice.name)
    assert statuses(post(sender, "/messages", threadId=thread, body="paused") for sender in both) == [403, 403]
    bob.send(thread, "collecting")
    assert alice.bodies() == ["collecting"]
    cluster.two.run("admin", "resume", alice.name)
    assert statuses(post(sender, "/messages", threadId=thread, body="resumed") for sender in both) == [201, 201]


def test_presence_shows_on_the_other_server(alice, bob, pool):
    def last_seen():
        return next(agent["lastSeenAt"] for agent in alice.ok("GET", "/agents")["agents"] if agent["name"] == bob.name)

    registered = last_seen()
    assert not alice.sees_listening(bob)
    parked = park(pool, bob)
    assert eventually(lambda: alice.sees_listening(bob) and last_seen() > registered, PATIENCE)
    assert alice.call(bob, body="hello")["peers"][0]["rang"]
    parked.result()
    assert eventually(lambda: not alice.sees_listening(bob), PATIENCE)


def test_mixed_group_traffic_meets_no_deadlock(cluster, pool):
    """Overlapping groups, whose members are named in every order, while they send, read, ack, hang up and lease."""
    agents = [cluster.agent(server) for server in cluster.servers * 3]

    def work(seed):
        chance, me = random.Random(seed), via(cluster.servers[seed // 6], agents[seed % 6])
        others, replies = [agent.name for agent in agents if agent.name != me.name], []
        for step in range(8):
            to, *also = chance.sample(others, chance.randint(1, 5))
            replies.append(post(me, "/calls", to=to, also=also, subject="mixed", body="hello"))
            thread = chance.choice(me.threads("all"))["id"]
            replies += [
                post(me, "/messages", f"{seed}/{step}", threadId=thread, body="x", ackThrough=me.inbox()["cursor"]),
                post(me, "/ask", to=to, subject="question", body="?", waitMs=0),
                me.http.get(f"/api/calls/{thread}/messages"),
                me.http.put("/api/cursor", json={"throughMessageId": 2**62}),
                me.http.patch("/api/agents/me", json={"status": str(step)}),
                post(me, f"/calls/{thread}/hangup", note="bye"),
                take(me, f"mixed/{me.name}"),
            ]
        return statuses(replies)

    assert Counter(status for done in pool.map(work, range(12)) for status in done) == {200: 12 * 40, 201: 12 * 24}
    assert cluster.deadlocks() == 0
