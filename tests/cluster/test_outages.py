"""Each part fails, and comes back."""

import socket
import time
from contextlib import ExitStack

import psutil
import pytest

from tests.cluster.cluster import PATIENCE, log_of, metrics, park, reaches, via
from tests.cluster.timing import THROUGH_REDIS, WITHOUT_REDIS, rings_within
from tests.rig import eventually
from trunkline import Phone

pytestmark = pytest.mark.cluster

POSTGRES_CONNECTIONS, REDIS_CONNECTIONS = 10, 2


def connections(server, service):
    links = psutil.Process(server.process.pid).net_connections()
    return sum(link.raddr.port == service.port for link in links if link.raddr)


def listen(agent):
    with Phone(agent.server.url, agent.token) as phone:
        return [message["body"] for message in phone.listen(120)["messages"]]


def assert_unavailable(reply):
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "UNAVAILABLE")
    assert reply.headers["Retry-After"]


@pytest.mark.parametrize("failure", ["without", "frozen"])
def test_mail_flows_while_redis_is_gone_and_rings_again_when_it_is_back(cluster, alice, bob, pool, failure):
    logged = len(log_of(cluster.two))
    with getattr(cluster, failure)(cluster.redis):
        assert rings_within(WITHOUT_REDIS, pool, alice, bob)
        for server in cluster.servers:
            assert reaches(server, "trunkline_redis_up", 0)
            assert server.healthy()
            assert connections(server, cluster.redis) <= REDIS_CONNECTIONS
    assert rings_within(THROUGH_REDIS, pool, alice, bob)
    said = log_of(cluster.two)[logged:]
    assert eventually(lambda: log_of(cluster.two).endswith("Redis is back\n"), PATIENCE)
    assert "Redis is unavailable" in said
    assert said.count("Redis is unavailable") <= said.count("Redis is back") + 1, "it said so at every retry"


def test_redis_holds_no_data_and_carries_no_body(cluster, alice, bob):
    from redis import Redis

    with Redis.from_url(cluster.redis.url) as client, client.pubsub(ignore_subscribe_messages=True) as tap:
        tap.psubscribe("*")
        tap.get_message(timeout=PATIENCE)
        alice.call(bob, "secret subject", body="secret body")
        ring = next(message["data"] for message in tap.listen() if b"agent:" in message["data"])
        assert b"secret" not in ring
        assert client.dbsize() == 0


def test_requests_get_503_while_postgres_is_down_and_listens_ride_it_out(cluster, alice, bob, pool):
    thread, pids = alice.thread_with(bob), [server.process.pid for server in cluster.servers]
    parked = park(pool, bob, listen)
    with cluster.without(cluster.postgres):
        assert_unavailable(alice.http.post("/api/messages", json={"threadId": thread, "body": "refused"}))
        for path in ("/api/health", "/api/agents", "/api/inbox?waitMs=1000"):
            assert_unavailable(bob.http.get(path))
        assert bob.rpc("tools/call", {"name": "inbox", "arguments": {}}).text.count("UNAVAILABLE") == 1
        assert metrics(cluster.one)["trunkline_database_up"] == 0
        refused = pool.submit(listen, via(cluster.one, bob))
        refusals = ("trunkline_operations_total", "listen", "UNAVAILABLE", "http")
        assert eventually(lambda: refusals in metrics(cluster.one), PATIENCE)
    alice.send(thread, "after the outage")
    assert parked.result() == refused.result() == ["after the outage"]
    assert [server.process.pid for server in cluster.servers if server.process.poll() is None] == pids
    assert "Traceback" not in log_of(cluster.one) + log_of(cluster.two)


def test_requests_get_503_while_postgres_hangs(cluster, alice, bob, pool):
    thread = alice.thread_with(bob)

    def send():
        return alice.http.post("/api/messages", json={"threadId": thread, "body": "x"}, timeout=2 * PATIENCE)

    with cluster.frozen(cluster.postgres):
        assert metrics(cluster.one)["trunkline_database_up"] == 0
        sends = []
        while not any(future.done() for future in sends):
            assert len(sends) < 16, "every request hangs"
            sends.append(pool.submit(send))
            time.sleep(1)
        assert_unavailable(next(future for future in sends if future.done()).result())
    assert sum(future.result().status_code == 201 for future in sends) == len(bob.bodies())


def test_a_server_that_freezes_in_a_transaction_lets_go_of_its_mailboxes(cluster, alice, bob, pool):
    thread = alice.thread_with(bob)
    with cluster.slow_commits("NEW.body = 'frozen'", 6):
        stuck = pool.submit(alice.http.post, "/api/messages", json={"threadId": thread, "body": "frozen"}, timeout=120)
        assert eventually(lambda: cluster.query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), 30)
        with cluster.frozen(cluster.one), Phone(cluster.two.url, bob.token, retry_seconds=PATIENCE) as phone:
            phone.send("moving on", thread=thread)
        assert_unavailable(stuck.result())
    assert [message["body"] for message in bob.history(thread)] == ["moving on"]


def test_presence_clears_within_15_s_of_a_servers_death(cluster, alice, bob, pool):
    park(pool, bob)
    assert eventually(lambda: alice.sees_listening(bob), PATIENCE)
    with cluster.without(cluster.two):
        deadline = time.monotonic() + 15
        # Only a request that began after the deadline counts, so a slow reply cannot fail this.
        while (began := time.monotonic()) and alice.sees_listening(bob):
            assert began < deadline
            time.sleep(0.2)


def test_a_server_that_stops_takes_its_presence_along(cluster, alice, bob, pool):
    parked = park(pool, bob)
    assert eventually(lambda: alice.sees_listening(bob), PATIENCE)
    assert cluster.two.stop() == 0
    with cluster.without(cluster.two):
        assert parked.result()["messages"] == []
        assert not alice.sees_listening(bob)


def test_connections_stay_bounded_however_many_polls_are_parked(cluster, alice, pool):
    listeners = [cluster.agent(cluster.two) for _ in range(10)]
    with ExitStack() as stack:
        polls = [stack.enter_context(_poll(listener)) for listener in listeners * 50]
        assert reaches(cluster.two, "trunkline_parked_polls", len(polls))
        list(pool.map(metrics, [cluster.two] * 32))
        counts = [(connections(cluster.two, cluster.postgres), connections(cluster.two, cluster.redis))]
        alice.call(listeners[0], body="everyone", also=[listener.name for listener in listeners[1:]])
        for poll in polls:
            assert poll.recv(12) == b"HTTP/1.1 200"
        counts.append((connections(cluster.two, cluster.postgres), connections(cluster.two, cluster.redis)))
    for to_postgres, to_redis in counts:
        assert 0 < to_postgres <= POSTGRES_CONNECTIONS
        assert 0 < to_redis <= REDIS_CONNECTIONS


def _poll(agent):
    poll = socket.create_connection(("127.0.0.1", agent.server.port), timeout=30)
    poll.sendall(
        f"GET /api/inbox?waitMs=60000 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {agent.token}\r\n\r\n".encode()
    )
    return poll
