"""Races on a real server: between real processes, and many more rounds between requests that start together."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.in_process import bodies

ROUNDS = 25
# Fails if another holder is inside: only one process can make the folder.
CRITICAL_SECTION = "import os, time; os.mkdir('inside'); time.sleep(0.2); os.rmdir('inside')"


def finish(*processes):
    """Each one's exit code and output."""
    outputs = [process.communicate(timeout=120) for process in processes]
    return [(process.returncode, "".join(output)) for process, output in zip(processes, outputs, strict=True)]


def together(*requests):
    """Posts each (agent, path, JSON) at the same moment."""
    start = threading.Barrier(len(requests))

    def post(request):
        agent, path, data = request
        start.wait(30)
        return agent.http.post(f"/api{path}", json=data)

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(post, requests))


def statuses(responses):
    return sorted(response.status_code for response in responses)


def test_processes_under_one_lease_never_overlap(alice, bob, carol):
    run = ("lease", "run", "race/section", "--wait", 100, "--", sys.executable, "-c", CRITICAL_SECTION)
    results = finish(*(agent.background(*run) for agent in (alice, alice, bob, bob, carol)))
    assert [code for code, _ in results] == [0] * 5, results
    assert alice.ok("POST", "/leases", json={"name": "race/section", "ttlSeconds": 1})["lease"]["fence"] == 6
    alice.ok("POST", "/leases/release", json={"name": "race/section"})


def test_of_takes_that_start_together_one_wins(alice, bob, carol):
    for number in range(ROUNDS):
        name = f"race/{number // 2}"  # by turns a new name, and one that was released
        takers = [(agent, {"name": name, "claim": claim}) for agent in (alice, bob, carol) for claim in "ab"]
        responses = together(*((agent, "/leases", data) for agent, data in takers))
        assert statuses(responses) == [200] + [409] * 5
        winner, data = takers[[response.status_code for response in responses].index(200)]
        assert winner.ok("POST", "/leases/release", json=data)["released"]


def test_of_two_processes_that_send_if_current_one_wins(alice, bob):
    for _ in range(3):
        thread = alice.thread_with(bob)
        send = ("send", "--thread", thread, "--if-current", "-m")
        results = finish(*(agent.background(*send, f"{agent.name} takes the runner") for agent in (alice, bob)))
        (stored,) = bodies(alice.history(thread))
        (won, _), (lost, told) = sorted(results)
        assert (won, lost) == (0, 1) and stored in told


def test_of_sends_if_current_that_start_together_one_wins(alice, bob, carol):
    for _ in range(ROUNDS):
        thread = alice.call(bob, also=["carol"])["thread"]["id"]
        send = {"threadId": thread, "body": "mine", "ifCurrent": True}
        assert statuses(together(*((agent, "/messages", send) for agent in (alice, bob, carol)))) == [201, 409, 409]
        assert len(alice.history(thread)) == 1


def test_two_processes_that_ask_each_other_share_one_thread_and_both_go_on(server, alice):
    dan = server.agent()
    results = finish(
        *(asker.background("ask", peer.name, "-m", "ready?", "--json") for asker, peer in ((alice, dan), (dan, alice)))
    )
    assert [code for code, _ in results] == [3, 3], results
    (thread,) = dan.threads("all")
    assert [json.loads(output)["message"]["threadId"] for _, output in results] == [thread["id"]] * 2


def test_asks_that_start_together_open_one_thread(server, alice, bob, carol):
    dan = server.agent()
    for peer in (alice, bob, carol):
        pairs = [(dan, peer), (peer, dan)] * 3
        responses = together(*((asker, "/ask", {"to": to.name, "body": "x", "waitMs": 0}) for asker, to in pairs))
        assert statuses(responses) == [201] * 6
    assert len(dan.threads("all")) == 3


def test_retries_that_overtake_each_other_store_one_message(alice, bob, pool):
    thread = alice.thread_with(bob)

    def send(number):
        request = {"json": {"threadId": thread, "body": str(number)}, "headers": {"Idempotency-Key": f"race-{number}"}}
        return alice.ok("POST", "/messages", 201, **request)["message"]["id"]

    for number in range(ROUNDS):
        assert len(set(pool.map(send, [number] * 4))) == 1
    assert bob.bodies() == [str(number) for number in range(ROUNDS)]


def test_one_upload_goes_to_one_of_the_sends_that_want_it(alice, bob, carol):
    threads = [alice.thread_with(bob), alice.thread_with(carol)]
    for _ in range(ROUNDS):
        upload = alice.ok("POST", "/attachments?name=a", 201, content=b"x")["attachment"]["id"]
        sends = [(alice, "/messages", {"threadId": thread, "attachments": [upload]}) for thread in threads]
        assert statuses(together(*sends)) == [201, 404]


def test_an_invite_that_many_spend_together_buys_one_token(server, alice):
    code = server.secret("invite")
    attempts = [(alice, "/register", {"name": f"spender-{number}", "inviteCode": code}) for number in range(8)]
    assert statuses(together(*attempts)) == [201] + [410] * 7
