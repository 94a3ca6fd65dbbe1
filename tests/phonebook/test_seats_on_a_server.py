"""What only a running server shows of seats: races, the watcher, and parked requests."""

import httpx
import pytest

from tests.rig import Agent, eventually


@pytest.fixture(scope="module")
def take(server):
    with httpx.Client(base_url=f"{server.url}/api", trust_env=False, timeout=60) as http:
        key = http.post("/machines", json={"inviteCode": server.secret("invite", "--machine", "racer")}).json()["key"]

        def take(folder, session, **fields):
            seated = http.post(
                "/seats", json={"key": key, "harness": "claude", "folder": folder, "session": session, **fields}
            )
            assert seated.status_code == 200, seated.text
            return seated.json()

        yield take


def test_sessions_that_start_together_get_a_seat_each_however_often_they_ask(take, pool):
    seated = list(pool.map(lambda number: take("/work/race", f"race {number // 3}"), range(24)))
    assert len({seat["name"] for seat in seated}) == len({seat["token"] for seat in seated}) == 8
    assert sum(seat["fresh"] for seat in seated) == 8


def test_the_watcher_tells_whoever_waits_on_a_session_that_died(server, take, alice):
    seated = take("/work/dies", "dies")
    session = Agent(server, seated["name"], seated["token"])
    session.ok("POST", "/leases", json={"name": "held by the dead"})
    question = alice.ok("POST", "/ask", 201, json={"to": session.name, "body": "?", "waitMs": 0})["message"]["id"]
    session.ok("POST", "/seats/renew", json={"holdSeconds": 1})
    waited = alice.ok("POST", "/wait", json={"questionIds": [question], "waitMs": 25_000})
    assert ["is away" in message["body"] for message in waited["messages"]] == [True]
    assert session.name not in [lease["holder"] for lease in alice.ok("GET", "/leases")["leases"]]
    alice.ok("POST", f"/questions/{question}/cancel")


def test_what_an_ended_session_left_listening_is_refused_when_the_next_comes(server, take, alice, pool):
    seated = take("/work/orphan", "first")
    first = Agent(server, seated["name"], seated["token"])
    listening = pool.submit(first.http.get, "/api/inbox", params={"waitMs": 25_000})
    assert eventually(lambda: alice.sees_listening(first))
    first.ok("POST", "/seats/leave")
    assert take("/work/orphan", "second")["name"] == first.name
    assert listening.result(15).status_code == 401
