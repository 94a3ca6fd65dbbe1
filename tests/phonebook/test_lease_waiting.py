"""Waiting for a lease, on a real server. Each asks for the longest wait, so only a wake ends it in time."""

from concurrent.futures import FIRST_COMPLETED, wait

import httpx
import pytest

LONGEST = 60_000
PATIENCE = 25


@pytest.fixture
def name(request, cast):
    yield request.node.name
    for agent in cast.values():
        agent.http.post("/api/leases/release", json={"name": request.node.name})


def take(agent, name, **fields):
    return agent.ok("POST", "/leases", json={"name": name, **fields})["lease"]


def release(agent, name):
    assert agent.ok("POST", "/leases/release", json={"name": name})["released"]


def waiting(pool, agent, name):
    future = pool.submit(take, agent, name, waitMs=LONGEST)
    assert not wait([future], 0.3).done
    return future


def test_a_release_wakes_the_waiters_and_one_gets_the_lease(alice, bob, carol, pool, name):
    take(alice, name)
    waiters = {waiting(pool, agent, name): agent for agent in (bob, carol)}
    release(alice, name)
    (winner,), (loser,) = wait(waiters, PATIENCE, FIRST_COMPLETED)
    assert not wait([loser], 0.3).done
    release(waiters[winner], name)
    assert [winner.result()["fence"], loser.result(PATIENCE)["fence"]] == [2, 3]


def test_expiry_wakes_a_waiter_and_not_before(alice, bob, name):
    expires_at = take(alice, name, ttlSeconds=1)["expiresAt"]
    assert take(bob, name, ttlSeconds=60, waitMs=LONGEST)["expiresAt"] - 60_000 >= expires_at


def test_a_waiter_follows_a_renewal_that_ends_sooner(alice, bob, pool, name):
    take(alice, name)
    waiter = waiting(pool, bob, name)
    take(alice, name, ttlSeconds=1)
    assert waiter.result(PATIENCE)["holder"] == "bob"


def test_revoking_the_holder_wakes_a_waiter(server, bob, pool, name):
    holder = server.agent()
    take(holder, name)
    waiter = waiting(pool, bob, name)
    assert server.run("admin", "revoke", holder.name).returncode == 0
    assert waiter.result(PATIENCE)["holder"] == "bob"


def test_a_wait_that_runs_out_names_the_holder(alice, bob, name):
    lease = take(alice, name, note="upgrading")
    error = bob.ok("POST", "/leases", 409, json={"name": name, "waitMs": 100})["error"]
    assert (error["code"], error["details"]) == ("LEASE_HELD", {"lease": lease})


def test_a_waiter_that_left_does_not_take_the_lease(alice, bob, carol, pool, name):
    take(alice, name)
    with pytest.raises(httpx.ReadTimeout):
        bob.http.post("/api/leases", json={"name": name, "waitMs": LONGEST}, timeout=0.5)
    waiter = waiting(pool, carol, name)
    release(alice, name)
    assert waiter.result(PATIENCE)["fence"] == 2


def test_a_lease_its_claim_and_its_fence_survive_a_crash(own_server):
    holder = own_server.agent()
    lease = take(holder, "ci/runner", note="upgrading", claim="run")
    own_server.kill()
    own_server.start()
    assert holder.ok("GET", "/snapshot")["leases"] == [lease]
    holder.ok("POST", "/leases", 409, json={"name": "ci/runner"})
    holder.ok("POST", "/leases/release", json={"name": "ci/runner", "claim": "run"})
    assert take(holder, "ci/runner")["fence"] == lease["fence"] + 1
