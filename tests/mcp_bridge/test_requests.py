"""What /mcp makes of a request's origin and arguments, in this process."""

import json

import pytest
from rest_framework.test import APIClient

from mcp_bridge import endpoint, plain_calls


def rpc(member, method, params=None, **headers):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    client = APIClient(headers={"Authorization": f"Bearer {member.token}"})
    return client.post("/mcp", request, format="json", headers=headers)


def tool(member, name, /, **arguments):
    result = rpc(member, "tools/call", {"name": name, "arguments": arguments}).json()["result"]
    return json.loads(result["content"][0]["text"])


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("http://localhost:6274", "127.0.0.1:4747", 200),
        ("http://[::1]:4747", "[::1]:4747", 200),
        ("http://192.0.2.1:4747", "192.0.2.1:4747", 200),
        ("https://Phone.example", "127.0.0.1:4747", 200),
        ("https://phone.exam", "127.0.0.1:4747", 403),
        ("http://192.0.2.9", "192.0.2.1:4747", 403),
        ("http://other.example", "127.0.0.1:4747", 403),
        ("http://other.example:4747", "other.example:4747", 403),
        ("http://localhost.example", "127.0.0.1:4747", 403),
        ("http://[", "127.0.0.1:4747", 403),
        ("null", "127.0.0.1:4747", 403),
    ],
)
def test_a_foreign_origin_is_refused_and_its_tool_is_not_run(ann, settings, origin, host, status):
    settings.PUBLIC_URL = "https://phone.example/trunkline"
    call = {"name": "checkin", "arguments": {"status": "here"}}
    assert rpc(ann, "tools/call", call, Origin=origin, Host=host).status_code == status
    assert ann.whoami()["status"] == ("here" if status == 200 else None)


def test_no_tool_claims_to_reach_an_open_world(ann):
    tools = rpc(ann, "tools/list").json()["result"]["tools"]
    assert {tool["annotations"]["openWorldHint"] for tool in tools} == {False}


def test_json_strings_are_read_as_the_type_of_their_argument_and_text_stays_text(ann, ben):
    first = ann.call(to="ben", subject="s", body="ready?")["message"]["id"]
    ben.mail()
    files = json.dumps([json.dumps({"name": "7", "text": "[1]"})])
    sent = tool(ben, "send", replyTo=f" #{first}", body="42", files=files, ifCurrent="True", threadId="null", key="5")
    assert sent["message"]["body"] == "42" and ben.mail() == []
    answer = sent["message"]["id"]
    assert tool(ann, "read", messageId=f"{answer}.0", attachment="7")["text"] == "[1]"
    assert tool(ann, "ack", messageIds=json.dumps([str(answer)]))["ackedThroughMessageId"] == answer


@pytest.mark.parametrize("text", ["seven", "1.5", "true", "[7]", "", "NaN", "9" * 5000, "[" * 100_000], ids=len)
def test_a_string_of_another_type_is_refused_by_name(ann, text):
    assert tool(ann, "read", messageId=text)["error"]["message"].startswith("messageId: must be a whole number")


CALL = {"name": "checkin", "arguments": {"status": "語\u2028"}}


@pytest.mark.parametrize("version", ["", *plain_calls.HANDSHAKE_VERSIONS])
@pytest.mark.parametrize("params", [CALL, {"name": "none"}, {**CALL, "_meta": {"progressToken": 1}}])
def test_the_fast_path_replies_as_the_sdk_does(ann, monkeypatch, params, version):
    async def leave_it_to_the_sdk(call):
        return None

    headers = {"MCP-Protocol-Version": version} if version else {}
    with monkeypatch.context() as patched:
        patched.delattr(endpoint, "_answer_by_sdk")
        fast = rpc(ann, "tools/call", params, **headers)
    monkeypatch.setattr(endpoint, "answer_if_plain", leave_it_to_the_sdk)
    slow = rpc(ann, "tools/call", params, **headers)
    assert (fast.status_code, fast["content-type"], fast.json()) == (200, slow["content-type"], slow.json())


@pytest.mark.parametrize("params", [{}, {"name": 7}, {**CALL, "arguments": [1]}])
def test_a_malformed_call_gets_the_error_of_the_sdk(ann, params):
    assert rpc(ann, "tools/call", params).json()["error"]["code"] == -32602


def test_the_newest_protocol_names_the_field_of_a_lone_surrogate(ann):
    version = "2026-07-28"
    meta = {"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": "checkin", "arguments": {"status": "\ud800"}, "_meta": meta}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "checkin"}
    headers["Authorization"] = f"Bearer {ann.token}"
    reply = APIClient().post("/mcp", request, content_type="application/json", headers=headers).json()
    assert "status: holds a lone surrogate" in reply["result"]["content"][0]["text"]
