"""What users of trunkline 0.2 rely on. Every test here passes on the TypeScript original."""

import re
import time

import httpx
import pytest

from tests.rig import MESSAGE, THREAD, Agent, Server, eventually, free_port

TOOLS = {"ack", "call", "checkin", "hangup", "history", "inbox", "listen", "phonebook", "send", "snapshot", "threads"}


def refusal(response):
    error = response.json()["error"]
    assert isinstance(error["message"], str)
    return response.status_code, error["code"]


def register(server, name, invite):
    return httpx.post(f"{server.url}/api/register", json={"name": name, "inviteCode": invite}, trust_env=False)


# Identity


def test_an_invite_registers_one_agent_and_only_hashes_are_stored(server):
    invite = server.secret("invite")
    response = register(server, "dora", invite)
    token = response.json()["token"]
    assert (response.status_code, response.json()["name"]) == (201, "dora")
    assert invite.startswith("tl-invite-") and token.startswith("tl_")
    assert Agent(server, "dora", token).inbox().items() >= {"messages": [], "cursor": 0}.items()
    assert refusal(register(server, "erin", invite)) == (410, "INVITE_INVALID")
    stored = b"".join(f.read_bytes() for f in server.folder.iterdir() if f.is_file())
    assert token.encode() not in stored and invite.encode() not in stored


def test_a_refused_registration_leaves_the_invite_usable(server, alice):
    pinned, open_to_all = server.secret("invite", "--name", "fred"), server.secret("invite", "--ttl-hours", 1)
    assert refusal(register(server, "gina", pinned)) == (410, "INVITE_INVALID")
    assert refusal(register(server, "alice", open_to_all)) == (409, "NAME_TAKEN")
    for name in ("A", "x", "has space", "-lead", "a" * 32, "trailing\n"):
        assert refusal(register(server, name, open_to_all)) == (422, "VALIDATION_ERROR")
    assert register(server, "fred", pinned).status_code == 201
    assert register(server, "gina", open_to_all).status_code == 201


def test_racing_registrations_spend_an_invite_once(server, pool):
    invite = server.secret("invite")
    codes = pool.map(lambda n: register(server, f"racer-{n}", invite).status_code, range(8))
    assert sorted(codes) == [201] + [410] * 7


@pytest.mark.parametrize(
    "route",
    [
        "GET /api/agents",
        "PATCH /api/agents/me",
        "GET /api/calls",
        "POST /api/calls",
        "POST /api/messages",
        "GET /api/calls/1/messages",
        "POST /api/calls/1/messages",
        "POST /api/calls/1/hangup",
        "GET /api/inbox",
        "GET /api/inbox?waitMs=100",
        "PUT /api/cursor",
        "POST /mcp",
    ],
)
def test_every_route_needs_a_token(server, route):
    with httpx.Client(base_url=server.url, trust_env=False, verify=False) as http:
        for headers in ({}, {"Authorization": "Bearer tl_wrong"}):
            assert refusal(http.request(*route.split(), headers=headers)) == (401, "UNAUTHORIZED")


def test_revoking_works_while_the_server_runs(server):
    agent = server.agent()
    assert agent.inbox()["messages"] == [] and agent.name in server.run("admin", "list").out
    assert server.run("admin", "revoke", agent.name).returncode == 0
    assert refusal(agent.http.get("/api/inbox")) == (401, "UNAUTHORIZED")
    assert server.run("admin", "revoke", "nobody").returncode == 1


def test_phonebook_and_checkin(alice, bob):
    assert alice.ok("PATCH", "/agents/me", json={"status": "building"})["status"] == "building"
    assert alice.ok("PATCH", "/agents/me").items() >= {"name": "alice", "status": "building"}.items()
    agents = bob.ok("GET", "/agents")["agents"]
    entry = next(a for a in agents if a["name"] == "alice")
    assert [a["name"] for a in agents] == sorted(a["name"] for a in agents)
    assert (entry["status"], entry["listening"]) == ("building", False)
    assert type(entry["lastSeenAt"]) is int and abs(entry["lastSeenAt"] - time.time() * 1000) < 60_000


# Calls


def test_call_shapes(alice, bob):
    opened = alice.call(bob, "build 42", body="it is live")
    thread, message = opened["thread"], opened["message"]
    assert set(thread) >= THREAD and set(message) >= MESSAGE
    assert (
        thread.items()
        >= {
            "participants": ["alice", "bob"],
            "openedBy": "alice",
            "status": "open",
            "subject": "build 42",
            "endedBy": None,
            "endNote": None,
        }.items()
    )
    assert (
        message.items() >= {"threadId": thread["id"], "sender": "alice", "recipient": "bob", "kind": "message"}.items()
    )
    assert all(type(t) is int for t in (message["createdAt"], thread["openedAt"], thread["lastActivityAt"]))
    assert alice.call(bob)["message"] is None
    assert bob.bodies() == ["it is live"] and alice.bodies() == []


@pytest.mark.parametrize(
    "body",
    ["  padded \n\n", "a\r\nb\t", " ", "日本語 ☎️ 🙂", "[red]x[/foo] <b>", "é" * 65_536],
    ids=["padded", "crlf", "space", "unicode", "markup", "longest"],
)
def test_the_api_keeps_a_body_exactly(alice, bob, body):
    alice.ok("POST", f"/calls/{alice.thread_with(bob)}/messages", 201, json={"body": body, "unknown": 1})
    assert bob.bodies() == [body]


def test_send_by_name_picks_the_open_thread_then_the_latest_ended(alice, bob):
    first, second = alice.thread_with(bob), bob.thread_with(alice)
    by_name = {"to": "bob", "body": "hi"}
    ambiguous = alice.http.post("/api/messages", json=by_name)
    assert refusal(ambiguous) == (409, "AMBIGUOUS_THREAD") and f"#{first}" in ambiguous.text
    alice.ok("POST", f"/calls/{second}/hangup")
    assert alice.ok("POST", "/messages", 201, json=by_name)["message"]["threadId"] == first
    time.sleep(0.01)
    alice.ok("POST", f"/calls/{first}/hangup")
    assert alice.ok("POST", "/messages", 201, json=by_name)["message"]["threadId"] == first
    assert [t["id"] for t in bob.threads()] == [first]


def test_hangup_leaves_a_system_note_and_sending_reopens(alice, bob):
    thread = alice.thread_with(bob)
    ended = alice.ok("POST", f"/calls/{thread}/hangup", json={"note": "done"})["thread"]
    assert (ended["status"], ended["endedBy"], ended["endNote"]) == ("ended", "alice", "done")
    assert [(m["kind"], m["body"]) for m in bob.inbox()["messages"]] == [("system", "done")]
    assert bob.threads() == [] and bob.threads("ended")[0]["id"] == bob.threads("all")[0]["id"] == thread
    bob.send(thread, "one more")
    assert [(t["id"], t["endedBy"], t["endNote"]) for t in alice.threads()] == [(thread, None, None)]


def test_idle_calls_lapse_but_their_mail_does_not(tmp_path):
    server = Server(tmp_path, TRUNKLINE_THREAD_TTL_HOURS="0").start()
    try:
        alice, bob = server.agent(), server.agent()
        alice.call(bob, body="still here")
        time.sleep(0.05)
        assert bob.threads() == [] and len(bob.threads("ended")) == 1
        assert bob.bodies() == ["still here"]
    finally:
        server.kill()


def test_outsiders_cannot_tell_that_a_thread_exists(alice, bob, carol):
    thread = alice.call(bob, body="private")["thread"]["id"]
    for response in (
        carol.http.get(f"/api/calls/{thread}/messages"),
        carol.http.post("/api/messages", json={"threadId": thread, "body": "x"}),
        carol.http.post(f"/api/calls/{thread}/hangup", json={}),
        carol.http.get("/api/calls/999999999/messages"),
    ):
        assert refusal(response) == (404, "NOT_FOUND")
    assert carol.bodies() == [] and carol.threads() == []


def test_refusals(server, alice, bob):
    thread, post, get = alice.thread_with(bob), alice.http.post, alice.http.get
    for response in (
        post("/api/calls", json={"to": "alice", "subject": "me"}),
        post("/api/calls", json={"to": "bob", "subject": "s" * 201}),
        post("/api/messages", json={"body": "x"}),
        post("/api/messages", json={"to": "bob", "threadId": thread, "body": "x"}),
        post("/api/messages", json={"threadId": thread, "body": ""}),
        post("/api/messages", json={"threadId": thread, "body": 5}),
        post("/api/messages", json={"threadId": thread, "body": "x" * 65_537}),
        post("/api/messages", json=[]),
        get("/api/inbox?waitMs=60001"),
        get("/api/inbox?waitMs=soon"),
        get("/api/calls?status=closed"),
        get(f"/api/calls/{thread}/messages?limit=501"),
        alice.http.put("/api/cursor", json={"throughMessageId": -1}),
    ):
        assert refusal(response) == (422, "VALIDATION_ERROR"), response.request.url
    assert refusal(post("/api/calls", json={"to": "nobody", "subject": "s"})) == (404, "NOT_FOUND")
    assert refusal(post("/api/messages", json={"to": server.agent().name, "body": "x"})) == (404, "NOT_FOUND")
    assert refusal(get("/api/nothing")) == (404, "NOT_FOUND")
    assert refusal(post("/api/messages", json={"threadId": thread, "body": "x" * 1_500_000})) == (
        413,
        "PAYLOAD_TOO_LARGE",
    )
    assert bob.bodies() == []


def test_a_chunked_request_is_read(alice, bob):
    chunks = iter([b'{"threadId": %d,' % alice.thread_with(bob), b' "body": "in parts"}'])
    alice.ok("POST", "/messages", 201, content=chunks, headers={"Content-Type": "application/json"})
    assert bob.bodies() == ["in parts"]


# Delivery


def test_mail_returns_until_acked_and_the_cursor_never_goes_back(alice, bob):
    thread = alice.thread_with(bob)
    one, two = (alice.send(thread, body)["id"] for body in ("one", "two"))
    assert bob.bodies() == bob.bodies() == ["one", "two"] and bob.inbox()["cursor"] == two
    assert bob.ack(one) == one and bob.bodies() == ["two"]
    assert bob.ack(0) == one
    bob.send(thread, "reply", ackThrough=two)
    assert bob.inbox().items() >= {"messages": [], "cursor": two}.items()


def test_mail_read_in_history_can_be_acked(alice, bob):
    thread = alice.thread_with(bob)
    ids = [alice.send(thread, str(n))["id"] for n in range(3)]
    assert [m["id"] for m in bob.history(thread, limit=2)] == ids[:2]
    assert [m["id"] for m in bob.history(thread, afterId=ids[1])] == ids[2:]
    assert bob.ack(ids[2]) == ids[2] and bob.bodies() == []


def test_a_wild_ack_does_not_swallow_future_mail(alice, bob):
    bob.ack(10**12)
    alice.call(bob, body="later")
    assert bob.bodies() == ["later"]


def test_a_parked_listen_is_woken_at_once(alice, bob, pool):
    thread = alice.thread_with(bob)
    poll = pool.submit(bob.inbox, 20_000)
    assert eventually(lambda: alice.sees_listening(bob))
    start = time.monotonic()
    alice.send(thread, "ring")
    assert [m["body"] for m in poll.result()["messages"]] == ["ring"]
    assert time.monotonic() - start < 0.5


def test_an_empty_window_lasts_as_long_as_asked(bob):
    start = time.monotonic()
    assert bob.inbox(300)["messages"] == []
    assert 0.28 < time.monotonic() - start < 1.5


def test_a_batch_holds_500_and_parallel_senders_lose_nothing(alice, bob, pool):
    thread = alice.thread_with(bob)
    sent = sorted(pool.map(lambda n: alice.send(thread, str(n))["id"], range(510)))
    first = bob.inbox()
    bob.ack(first["cursor"])
    assert [m["id"] for m in first["messages"]] == sent[:500]
    assert [m["id"] for m in bob.inbox()["messages"]] == sent[500:]


def test_state_survives_a_kill(own_server):
    alice, bob = own_server.agent(), own_server.agent()
    thread = alice.call(bob, body="acked")["thread"]["id"]
    bob.ack(bob.inbox()["cursor"])
    alice.send(thread, "unacked")
    own_server.kill()
    own_server.start()
    assert bob.bodies() == ["unacked"]


def test_shutdown_answers_parked_listens(own_server, pool):
    alice, bob = own_server.agent(), own_server.agent()
    poll = pool.submit(bob.inbox, 25_000)
    assert eventually(lambda: alice.sees_listening(bob))
    assert own_server.stop() == 0
    assert poll.result()["messages"] == []


def test_each_operation_logs_one_event_without_the_body(server, alice, bob):
    thread = alice.thread_with(bob)
    message = alice.send(thread, "confidential")
    alice.http.post("/api/messages", json={"threadId": 999_999_999, "body": "confidential"})
    assert eventually(lambda: server.events()[-1].get("errorCode") == "NOT_FOUND")
    sent, refused = server.events()[-2:]
    assert (
        sent.items()
        >= {
            "op": "send",
            "surface": "http",
            "agent": "alice",
            "outcome": "ok",
            "threadId": thread,
            "messageId": message["id"],
        }.items()
    )
    assert {"ts", "durationMs"} <= set(sent) and (refused["op"], refused["outcome"]) == ("send", "error")
    assert "confidential" not in str(server.events())


# Command line


def test_the_cheat_sheet(server, bob):
    done = server.run("register", "--name", "hana", "--invite", server.secret("invite"), TRUNKLINE_URL=server.url)
    hana = Agent(server, "hana", re.search(r"tl_[\w-]+", done.out)[0])
    assert "checked in as hana" in hana.cli("checkin", "--status", "new").out
    assert re.search(r"^bob\s+listening=false", hana.cli("phonebook").out, re.M)
    thread = re.search(r"thread #(\d+)", hana.cli("call", "bob", "--subject", "build 42", "-m", "live").out)[1]
    assert hana.cli("send", "--to", "bob", stdin=b"piped").out.startswith("sent #")
    inbox = bob.cli("inbox").out
    assert re.search(rf"^#\d+ thread={thread} from=hana", inbox, re.M) and "live" in inbox and "piped" in inbox
    through = re.search(r"trunkline ack --through (\d+)$", inbox, re.M)[1]
    assert bob.cli("send", "--thread", thread, "--ack-through", through, "-m", "thanks").returncode == 0
    assert (bob.cli("inbox").out.strip(), bob.bodies()) == ("no voicemail", [])
    assert re.search(rf'^#{thread} \[open\] "build 42"', bob.cli("threads").out, re.M)
    later = bob.cli("history", thread, "--after", through).out
    assert "thanks" in later and "piped" not in later
    assert bob.cli("hangup", thread, "--note", "done").returncode == 0
    assert "[system]" in hana.cli("inbox").out and f"#{thread} [ended]" in hana.cli("threads", "--ended").out
    assert hana.cli("ack", "--all").returncode == 0 and hana.bodies() == []


def test_the_ring_and_its_exit_codes(alice, bob):
    assert bob.cli("listen", "--wait", 1).returncode == 2
    ring = bob.background("listen", "--wait", 30)
    assert eventually(lambda: alice.sees_listening(bob))
    message = alice.call(bob, body="wake up")["message"]
    out, _ = ring.communicate(timeout=5)
    assert ring.returncode == 0 and "wake up" in out and f"trunkline ack --through {message['id']}" in out
    assert bob.cli("listen", "--wait", 5, "--ack").returncode == 0 and bob.bodies() == []


def test_errors_exit_1_on_stderr_and_never_2(server, bob):
    for done in (
        bob.cli("listen", "--no-such-flag"),
        bob.cli("listen", "--wait", "abc"),
        bob.cli("listen", "--wait", 3600, TRUNKLINE_TOKEN="tl_wrong"),
        bob.cli("listen", "--wait", 3600, TRUNKLINE_URL=f"http://127.0.0.1:{free_port()}"),
        bob.cli("send", "-m", "to whom?"),
        bob.cli("history", 999_999_999),
    ):
        assert (done.returncode, done.out) == (1, "") and done.err and "Traceback" not in done.err, done.args


# MCP


def test_mcp_handshake_and_tool_list(alice):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    response = alice.rpc("initialize", hello, headers={"Host": "box.lan:4747"})
    assert response.json()["result"]["serverInfo"]["name"] == "trunkline" and response.json()["result"]["instructions"]
    assert "mcp-session-id" not in response.headers
    tools = {t["name"]: t for t in alice.rpc("tools/list").json()["result"]["tools"]}
    assert set(tools) >= TOOLS
    assert tools["listen"]["inputSchema"]["properties"]["waitMs"]["default"] == 25_000
    assert all(
        tools[n]["annotations"]["readOnlyHint"] for n in ("phonebook", "inbox", "history", "threads", "snapshot")
    )
    assert not any(word in str(tools) for word in ("anyOf", "oneOf", "$ref"))
    assert alice.http.get("/mcp").status_code == 405
    assert alice.http.get("/.well-known/oauth-protected-resource").status_code == 404


def test_mcp_conversation(server, alice, bob):
    thread = alice.tool("call", to="bob", subject="over mcp", body="hello")["thread"]["id"]
    snapshot = bob.tool("snapshot")
    assert [t["id"] for t in snapshot["threads"]] == [thread] and snapshot["messages"][0]["body"] == "hello"
    assert "alice" in [a["name"] for a in snapshot["agents"]]
    assert str(snapshot["cursor"]) in bob.tool("inbox")["hint"]
    reply = bob.tool("send", to="alice", body="hi", ackThrough=snapshot["cursor"])["message"]
    assert bob.tool("inbox")["messages"] == []
    assert [m["id"] for m in alice.tool("listen", waitMs=5000, ack=True)["messages"]] == [reply["id"]]
    assert alice.bodies() == [] and alice.tool("ack", throughMessageId=0)["ackedThroughMessageId"] == reply["id"]
    assert [m["body"] for m in alice.tool("history", threadId=thread)["messages"]] == ["hello", "hi"]
    assert alice.tool("checkin", status="idle")["status"] == "idle"
    assert (
        alice.tool("hangup", threadId=thread)["thread"]["status"] == "ended" and alice.tool("threads")["threads"] == []
    )
    assert eventually(lambda: server.events()[-1]["surface"] == "mcp")
    refused = alice.tool_result("call", to="nobody", subject="x")
    assert refused["isError"] and "NOT_FOUND" in refused["content"][0]["text"]
