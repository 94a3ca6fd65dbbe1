import asyncio
import json
from unittest.mock import patch

import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value

from tests.onboarding.tool_copy import HELLO, offered_to
from tests.proxy import bad_gateway, drop_reply, drop_request, go_silent, html_page
from tests.rig import COMMAND, eventually, free_port
from trunkline.harness import mcp_session
from trunkline.harness.mcp_client import VERSION_KEY, Request
from trunkline.harness.offline import offer
from trunkline.identity import Identity


def write(relay, **message):
    relay.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    relay.stdin.flush()


def call(relay, number, tool, **arguments):
    write(relay, id=number, method="tools/call", params={"name": tool, "arguments": arguments})


def content(line):
    return json.loads(json.loads(line)["result"]["content"][0]["text"])


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_official_client_answers_mail_through_the_relay(bobs_machine, proxy, alice, bob, mode):
    question = alice.call(bob, body="naïve \u2028 question")["message"]
    relay = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=bobs_machine.env, cwd=bobs_machine.project
    )

    async def converse():
        async with Client(relay, mode=mode) as client:
            tools = await client.list_tools()
            inbox = await client.call_tool("inbox", {})
            await client.call_tool("send", {"replyTo": question["id"], "body": "答え"})
            proxy.then(html_page(404))
            return len(tools.tools), json.loads(inbox.content[0].text), await client.call_tool("inbox", {})

    count, inbox, failed = asyncio.run(converse())

    assert count == len(offer()["tools"])
    assert [message["body"] for message in inbox["messages"]] == [question["body"]]
    assert (alice.bodies(), bob.bodies()) == (["答え"], [])
    assert failed.is_error
    assert proxy.requests[-1].headers["MCP-Protocol-Version"] == ("2025-11-25" if mode == "legacy" else mode)


def test_a_parked_listen_holds_up_no_other_call(bobs_machine, alice, bob):
    relay = bobs_machine.start("mcp")
    call(relay, 1, "listen", waitMs=60_000)
    call(relay, 2, "phonebook")
    assert json.loads(relay.stdout.readline())["id"] == 2
    alice.call(bob, body="hello")
    assert content(relay.stdout.readline())["messages"][0]["body"] == "hello"


@pytest.mark.parametrize("how", ["cancels", "leaves"])
def test_an_abandoned_listen_consumes_nothing(machine, alice, bob, how):
    relay = machine.start("mcp", **bob.env)
    assert eventually(lambda: not alice.sees_listening(bob), 30)
    call(relay, "x", "listen", waitMs=60_000, ack=True)
    assert eventually(lambda: alice.sees_listening(bob), 30)

    if how == "cancels":
        write(relay, method="notifications/cancelled", params={"requestId": "x"})
    else:
        relay.stdin.close()

    assert eventually(lambda: not alice.sees_listening(bob), 30)
    thread = alice.call(bob, body="hello")["thread"]["id"]
    relay.stdin.close()
    assert (relay.stdout.read(), relay.stderr.read(), relay.wait(30)) == ("", "", 0)
    assert alice.history(thread)[0]["receipts"] == {"bob": "queued"}


def test_a_send_is_stored_once_through_an_outage(bobs_machine, proxy, alice, bob):
    thread = alice.thread_with(bob)
    proxy.then(bad_gateway, drop_reply, drop_request, drop_reply)
    relay = bobs_machine.start("mcp")

    call(relay, 1, "send", threadId=thread, body="same")
    first = content(relay.stdout.readline())
    call(relay, 2, "send", threadId=thread, body="same")
    relay.stdin.close()
    second = content(relay.stdout.readline())

    assert len(proxy.requests) == 6
    assert [message["id"] for message in alice.history(thread)] == [first["message"]["id"], second["message"]["id"]]


def test_a_retry_keeps_the_models_key_and_waits_only_for_what_is_left(bobs_machine, proxy, alice, bob):
    proxy.then(bad_gateway)
    relay = bobs_machine.start("mcp")
    call(relay, 1, "ask", threadId=alice.thread_with(bob), body="well?", key="mine", waitMs=500)
    assert content(relay.stdout.readline())["message"]["body"] == "well?"
    first, second = (request.json()["params"]["arguments"] for request in proxy.requests)
    assert first["key"] == second["key"] == "mine"
    assert second["waitMs"] < first["waitMs"]


def test_with_no_server_a_send_fails_with_the_key_to_repeat_it(machine):
    relay = machine.start("mcp", TRUNKLINE_URL=f"http://127.0.0.1:{free_port()}", TRUNKLINE_TOKEN="tl_x")
    call(relay, 1, "send", to="alice", body="hello")
    error = content(relay.stdout.readline())["error"]
    assert error["code"] == "UNREACHABLE"
    assert "repeat the call with key" in error["message"]


def test_bad_lines_and_a_bad_token_get_errors_and_the_relay_goes_on(machine, server):
    listing = '{"jsonrpc": "2.0", "id": 7, "method": "prompts/list"}'
    wrong = {"TRUNKLINE_URL": server.url, "TRUNKLINE_TOKEN": "tl_wrong"}
    lines = machine.ok("mcp", stdin=f"{{broken\n\r\n[{listing}]\n{listing}\r\n", **wrong).splitlines()
    replies = [json.loads(line) for line in lines]
    assert [(reply["id"], reply["error"]["code"]) for reply in replies] == [(None, -32700), (None, -32600), (7, -32000)]
    assert "token" in replies[2]["error"]["message"]


def test_an_oversized_call_is_refused_without_being_sent(bobs_machine, proxy):
    relay = bobs_machine.start("mcp")
    call(relay, 1, "send", to="alice", body="x" * 2**20)
    assert content(relay.stdout.readline())["error"]["code"] == "PAYLOAD_TOO_LARGE"
    assert proxy.requests == []


def test_the_clients_copy_of_the_tools_is_the_servers(alice):
    assert offer() == offered_to(alice), "run: python -m tests.onboarding.tool_copy"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_official_client_has_the_tools_before_join_and_they_work_after_it(machine, bob, mode):
    relay = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=machine.env, cwd=machine.project)

    async def converse():
        async with Client(relay, mode=mode) as client:
            tools, before = await client.list_tools(), await client.call_tool("checkin", {})
            machine.join(bob)
            return client.protocol_version, tools.tools, before, await client.call_tool("checkin", {})

    version, tools, before, after = asyncio.run(converse())

    assert version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
    assert [tool.name for tool in tools] == [tool["name"] for tool in offer()["tools"]]
    assert before.is_error
    assert "trunkline join" in before.content[0].text
    assert json.loads(after.content[0].text)["name"] == "bob"


@pytest.mark.parametrize("parked", [False, True])
def test_an_ask_is_stored_once_whenever_stdin_closes(bobs_machine, alice, bob, parked):
    thread = alice.thread_with(bob)
    relay = bobs_machine.start("mcp")
    call(relay, 1, "ask", threadId=thread, body="well?")
    if parked:
        assert alice.inbox(30_000)["messages"]
    relay.stdin.close()

    (reply,) = relay.stdout.readlines()

    assert content(reply)["answer"] is None
    assert alice.bodies() == ["well?"]


def request(method, tools=(), **params):
    return Request({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, tools)


def exchange(identify, *requests):
    """What a harness is sent for each of these requests, in one session."""

    async def converse():
        with patch.object(mcp_session, "resolve", lambda *args, **options: identify()):
            session = mcp_session.McpSession()
        try:
            return [await session.answer(request(method, session.tools, **params)) for method, params in requests]
        finally:
            await session.close()

    return asyncio.run(converse())


CHECKIN = ("tools/call", {"name": "checkin"})


def test_each_request_is_made_as_the_agent_of_that_moment(server, alice, bob):
    identities = (Identity(server.url, agent.token) for agent in (alice, bob, alice))
    replies = exchange(identities.__next__, CHECKIN, CHECKIN, CHECKIN)
    assert [content(json.dumps(reply))["name"] for (reply,) in replies] == ["alice", "bob", "alice"]


def test_after_a_handshake_without_the_server_the_harness_is_told_once_to_list_again(proxy, bob, monkeypatch, capsys):
    monkeypatch.setattr(mcp_session, "HANDSHAKE_SECONDS", 0.2)
    proxy.choose = lambda request: {"initialize": go_silent, "tools/list": bad_gateway}.get(request.json()["method"])

    (hello,), (listing,), (_, notice), later = exchange(
        lambda: Identity(proxy.url, bob.token), ("initialize", HELLO), ("tools/list", {}), CHECKIN, CHECKIN
    )

    assert hello["result"]["capabilities"] == {"tools": {"listChanged": True}}
    assert hello["result"]["protocolVersion"] == proxy.requests[-1].headers["MCP-Protocol-Version"] == "2025-06-18"
    assert listing["result"] == {"tools": offer()["tools"]}
    assert (notice["method"], len(later)) == ("notifications/tools/list_changed", 1)
    assert "answered tools/list without the server" in capsys.readouterr().err


def test_the_servers_own_listing_says_which_tools_get_a_key(proxy, bob, monkeypatch):
    monkeypatch.setitem(offer(), "tools", [])
    monkeypatch.setattr(mcp_session, "HANDSHAKE_SECONDS", 60)
    hangup = ("tools/call", {"name": "hangup"})

    exchange(lambda: Identity(proxy.url, bob.token), hangup, ("tools/list", {}), hangup, CHECKIN)

    calls = [sent.json()["params"] for sent in proxy.requests if sent.json()["method"] == "tools/call"]
    assert ["key" in each["arguments"] for each in calls] == [False, True, False]


@pytest.mark.parametrize(
    ("asked", "seconds"), [(None, 7), (0, 0), (1500, 1.5), ("1500", 1.5), (1500.0, 1.5), (-1, 0), (True, 0), ("x", 0)]
)
def test_a_wait_is_what_was_asked_or_the_schemas_default(asked, seconds):
    tools = [{"name": "new", "inputSchema": {"properties": {"waitMs": {"type": "integer", "default": 7000}}}}]
    assert request("tools/call", tools, name="new", arguments={"waitMs": asked}).wait == seconds


@pytest.mark.parametrize("name", ["send", "a b", "file:///a%20b?c", "é", " x", "x\r\nY: z", "\x7f", "=?base64?eA==?="])
@pytest.mark.parametrize(("method", "field"), NAME_BEARING_METHODS.items())
def test_mcp_name_is_what_the_sdk_would_send(method, field, name):
    headers = request(method, _meta={VERSION_KEY: "2026-07-28"}, **{field: name}).headers(None)
    assert headers == {
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": method,
        "Mcp-Name": encode_header_value(name),
    }


def test_a_variable_that_was_passed_on_empty_does_not_cancel_its_twin(machine, proxy):
    variables = {"TRUNKLINE_URL": "http://phone.invalid", "TRUNKLINE_TOKEN": "tl_x", "HTTP_PROXY": proxy.url}
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    machine.ok("mcp", "--harness", "gemini", stdin=ping, **{"http_proxy": "", **variables})
    assert [sent.target for sent in proxy.requests] == ["http://phone.invalid/mcp"]
