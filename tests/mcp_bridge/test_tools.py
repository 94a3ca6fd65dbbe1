import json

import pytest

from mcp_bridge.results import as_text
from tests.rig import MESSAGE, THREAD, Agent, eventually
from trunkline_core import clock


def error_of(result):
    assert result["isError"]
    return json.loads(result["content"][0]["text"])["error"]


def test_the_tool_list_keeps_its_budget(alice):
    listing = alice.rpc("tools/list")
    tools = listing.json()["result"]["tools"]
    assert len(tools) <= 17 and len(listing.content) <= 8000
    types = [spec["type"] for tool in tools for spec in tool["inputSchema"]["properties"].values()]
    assert set(types) == {"string", "integer", "boolean", "array"}


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_handshake_version_is_served(alice, version):
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    assert alice.rpc("initialize", hello).json()["result"]["protocolVersion"] == version
    called = alice.rpc("tools/call", {"name": "phonebook"}, headers={"MCP-Protocol-Version": version})
    assert "alice" in called.json()["result"]["content"][0]["text"]


@pytest.mark.parametrize(
    ("method", "params"),
    [("tools/list", {}), ("ping", {}), ("tools/call", {"name": "phonebook"}), ("tools/call", {"name": "none"})],
)
def test_nothing_is_answered_without_a_token(server, alice, method, params):
    assert alice.rpc(method, params).status_code == 200
    refused = Agent(server, "nobody", "tl_wrong").rpc(method, params)
    assert (refused.status_code, refused.json()["error"]["code"]) == (401, "UNAUTHORIZED")


def test_empty_new_fields_are_left_out(alice, bob):
    opened = alice.tool("call", to="bob", subject="s", body="hello")
    assert set(opened["thread"]) == THREAD and set(opened["message"]) == MESSAGE
    assert set(alice.tool("send", to="bob", body="again")) == {"message", "peers"}
    assert set(bob.tool("inbox")) == {"messages", "cursor", "hint"}
    snapshot = alice.tool("snapshot")
    assert snapshot.pop("leases", "absent"), "there only if another test on this server holds one"
    assert set(snapshot) == {"agents", "threads", "messages", "cursor"}


def test_null_means_absent(alice, bob):
    thread = alice.thread_with(bob)
    alice.tool("send", threadId=thread, to=None, ackThrough=None, key=None, body="one target")
    assert bob.bodies() == ["one target"]


@pytest.mark.parametrize(
    ("tool", "arguments", "field"),
    [
        ("send", {"to": "bob", "text": "x"}, "text"),
        ("send", {"threadId": "one", "body": "x"}, "threadId"),
        ("send", {"threadId": 2**64, "body": "x"}, "threadId"),
        ("send", {"to": "bob", "body": "a\0b"}, "body"),
        ("send", {"to": "bob", "body": "x", "key": 5}, "key"),
        ("call", {"to": "bob", "subject": "s", "files": [{"name": "a"}]}, "files"),
        ("listen", {"waitMs": 60_001}, "waitMs"),
        ("inbox", {"ack": True}, "ack"),
        ("lease", {"action": "steal", "name": "x"}, "action"),
        ("lease", {"action": "take"}, "name"),
    ],
)
def test_bad_arguments_are_refused_by_name(alice, bob, tool, arguments, field):
    alice.thread_with(bob)
    error = error_of(alice.rpc("tools/call", {"name": tool, "arguments": arguments}).json()["result"])
    assert error["code"] == "VALIDATION_ERROR" and error["message"].startswith(f"{field}: ")
    assert bob.bodies() == []


@pytest.mark.parametrize("arguments", [{"to": "bob", "subject": "s", "body": "\ud800"}, {"\udfff": 1}])
def test_a_lone_surrogate_is_refused_by_name(alice, bob, arguments):
    request = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "call", "arguments": arguments}}
    reply = alice.http.post("/mcp", content=json.dumps(request)).json()
    assert list(error_of(reply["result"])["details"]["fieldErrors"]) == list(arguments)[-1:]
    assert reply["id"] == 7 and bob.threads() == []


def test_an_unknown_tool_lists_the_known(alice):
    assert "snapshot" in error_of(alice.tool_result("dial"))["message"]


def test_a_key_makes_a_repeat_harmless(alice, bob):
    first, again = (alice.tool("call", to="bob", subject="s", body="once", key="mcp-1") for _ in range(2))
    assert first["message"] == again["message"] and bob.bodies() == ["once"]
    assert (
        error_of(alice.tool_result("call", to="bob", subject="s", body="other", key="mcp-1"))["code"]
        == "VALIDATION_ERROR"
    )


@pytest.mark.parametrize("tool", ["inbox", "listen", "snapshot"])
def test_a_backlog_comes_in_pages_and_only_the_page_is_shown(alice, bob, tool):
    thread = alice.thread_with(bob)
    ids = [alice.send(thread, "語" * 9000)["id"] for _ in range(5)]
    text = bob.tool_result(tool)["content"][0]["text"]
    page = json.loads(text)
    assert 18_000 < len(text) < 30_000 and page["more"] == 3 and "3 more" in page["hint"]
    assert bob.tool("ack", throughMessageId=ids[-1])["skipped"] == 3
    assert [message["id"] for message in bob.inbox()["messages"]] == ids[2:]


def test_listen_with_ack_acks_only_its_page(alice, bob):
    thread = alice.thread_with(bob)
    ids = [alice.send(thread, "x" * 20_000)["id"] for _ in range(2)]
    assert [message["id"] for message in bob.tool("listen", ack=True)["messages"]] == ids[:1]
    assert [message["id"] for message in bob.inbox()["messages"]] == ids[1:]


def test_a_send_shows_what_its_writer_had_not_seen(alice, bob):
    first = alice.call(bob, body="wait!")["message"]
    sent = bob.tool("send", to="alice", body="going ahead")
    assert (sent["unseen"], sent["message"]["crossed"]) == (1, first["id"])
    assert sent["messages"][0]["body"] == "wait!" and f"replyTo:{first['id']}" in sent["hint"]


def test_an_ask_with_the_same_key_waits_on_and_gets_the_answer(alice, bob, pool):
    question = {"to": "bob", "subject": "s", "body": "ready?", "key": "ask-1"}
    first = alice.tool("ask", **question, waitMs=0)
    assert first["answer"] is None and "wait {questionIds:" in first["hint"]
    waiting = pool.submit(alice.tool, "ask", **question, waitMs=20_000)
    assert eventually(lambda: bob.sees_listening(alice))
    bob.tool("send", replyTo=bob.tool("inbox")["cursor"], body="yes")
    assert waiting.result()["answer"]["body"] == "yes" and alice.bodies() == []
    assert len(alice.threads()) == 1


def test_line_separators_are_escaped_and_other_text_is_not(alice, bob):
    alice.call(bob, body="語\u2028\u2029\x85")
    text = bob.tool_result("inbox")["content"][0]["text"]
    assert len(text.splitlines()) == 1 and "語" in text
    assert json.loads(text)["messages"][0]["body"] == "語\u2028\u2029\x85"


@pytest.mark.parametrize(("ms", "age"), [(1000, None), (150_000, "2m"), (3 * clock.HOUR, "3h"), (2 * clock.DAY, "2d")])
def test_old_mail_says_its_age(ms, age):
    text = as_text("read", {"message": {"id": 1, "body": "x", "createdAt": clock.now() - ms}})
    assert json.loads(text)["message"].get("age") == age


@pytest.mark.parametrize(
    ("tool", "arguments"), [("listen", {"ack": True}), ("ask", {"to": "bob", "subject": "s", "body": "well?"})]
)
def test_a_cancelled_wait_consumes_nothing_though_its_connection_stays(alice, bob, pool, tool, arguments):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    alice.thread_with(bob)
    waiting = pool.submit(alice.tool, tool, **arguments, waitMs=60_000)
    assert eventually(lambda: bob.sees_listening(alice))
    assert bob.http.post("/mcp", json=cancel).status_code == 202 and bob.sees_listening(alice)
    assert alice.http.post("/mcp", json=cancel).status_code == 202
    bob.send(bob.threads()[0]["id"], "late", ackThrough=bob.inbox()["cursor"])
    assert waiting.result()["messages"] == [] and alice.bodies() == ["late"]


@pytest.mark.parametrize(("tool", "options"), [("send", {}), ("ask", {"waitMs": 0})])
def test_mail_comes_before_ones_own_long_message_which_is_cut(alice, bob, tool, options):
    bob.call(alice, body="wait!")
    text = alice.tool_result(tool, to="bob", body="x" * 60_000, **options)["content"][0]["text"]
    assert len(text) < 2000 and text.index('"hint"') < text.index("wait!") < text.index("xxx")
    assert json.loads(text)["message"]["excerpt"] and bob.bodies() == ["x" * 60_000]


def test_a_key_used_over_http_may_be_repeated_here(alice, bob):
    request = {"threadId": alice.thread_with(bob), "body": "once"}
    first = alice.ok("POST", "/messages", 201, json=request, headers={"Idempotency-Key": "both"})
    assert alice.tool("send", **request, key="both")["message"]["id"] == first["message"]["id"]
    assert bob.bodies() == ["once"]


def test_a_hangup_note_is_not_offered_a_reply(alice, bob):
    alice.tool("hangup", threadId=alice.thread_with(bob), note="done")
    inbox = bob.tool("inbox")
    assert inbox["hint"] == f"unacked: when handled, ack {{throughMessageId:{inbox['cursor']}}}"


def test_the_hint_leads_to_a_body_that_came_as_a_file(alice, bob):
    file = alice.ok("POST", "/attachments", 201, params={"name": "a"}, content=b"long")["attachment"]["id"]
    message = alice.call(bob, bodyFile=file)["message"]["id"]
    assert f"read {{messageId:{message},attachment:{file}}}" in bob.tool("inbox")["hint"]


def test_history_says_how_to_go_on_in_the_direction_asked(alice, bob):
    thread = alice.thread_with(bob)
    first, _, last = (alice.send(thread, "x")["id"] for _ in range(3))
    assert bob.tool("history", threadId=thread, limit=1)["hint"] == f"2 later: go on with afterId:{first}"
    assert bob.tool("history", threadId=thread, limit=1, newest=True)["hint"].endswith(f"newest and beforeId:{last}")
