"""The official Python client holds a whole conversation, on the handshake protocol and on the newest one."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connected(agent, mode):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {agent.token}"}, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{agent.server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error and result.structured_content is None, result
    (item,) = result.content
    return json.loads(item.text)


async def converse(alice, bob, mode):
    async with connected(alice, mode) as asker, connected(bob, mode) as fixer:
        assert len((await asker.list_tools()).tools) == 17
        assert "ask" in asker.instructions
        asking = asyncio.create_task(use(asker, "ask", to="bob", subject="CI", body="Is the runner up?", waitMs=30_000))
        (question,) = (await use(fixer, "listen", waitMs=30_000))["messages"]
        await use(fixer, "lease", action="take", name="ci/runner")
        await use(
            fixer, "send", replyTo=question["id"], body="With this.", files=[{"name": "fix.diff", "text": "+ok\n"}]
        )
        answer = (await asking)["answer"]
        patch = await use(asker, "read", messageId=answer["id"], attachment=answer["attachments"][0]["id"])
        assert (answer["body"], patch["text"]) == ("With this.", "+ok\n")
        assert (await asker.call_tool("lease", {"action": "take", "name": "ci/runner"})).is_error
        assert (await use(fixer, "lease", action="release", name="ci/runner"))["released"]
        assert (await use(asker, "search", text="RUNNER UP"))["messages"][0]["id"] == question["id"]
        own, _ = (await use(asker, "history", threadId=question["threadId"]))["messages"]
        assert own["receipts"] == {"bob": "acked"}
        await use(asker, "hangup", threadId=question["threadId"], note="done")
        snapshot = await use(fixer, "snapshot")
        assert [message["kind"] for message in snapshot["messages"]] == ["system"] and snapshot["threads"] == []
        await use(fixer, "ack", throughMessageId=snapshot["cursor"])
        return asker.protocol_version


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_a_whole_conversation(alice, bob, mode, version):
    assert asyncio.run(converse(alice, bob, mode)) == version
    assert alice.bodies() == bob.bodies() == []
