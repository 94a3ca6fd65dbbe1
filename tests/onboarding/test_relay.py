import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from tests.proxy import bad_gateway, drop_reply, drop_request, html_page
from tests.rig import COMMAND, eventually, free_port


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

    assert count == 15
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
    listing = '{"jsonrpc": "2.0", "id": 7, "method": "tools/list"}'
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
