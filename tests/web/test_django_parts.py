"""Django's, DRF's and Channels' own tools work on this project, in this process."""

import asyncio
import json
from typing import get_args, get_origin, get_type_hints, is_typeddict

import pytest
from asgiref.sync import async_to_sync
from channels.testing import HttpCommunicator
from django.urls import reverse
from rest_framework.test import APIClient

from trunkline import shapes
from trunkline_core.openapi import document
from trunkline_core.routes import api_routes
from trunkline_site.management.commands import serve
from trunkline_site.routing import router


def client_of(member):
    return APIClient(headers={"Authorization": f"Bearer {member.token}"})


def test_a_conversation_through_the_test_client(ann, ben):
    opening = {"to": "ben", "subject": "build", "body": "ready?"}
    sent = client_of(ann).post(reverse("threads"), opening, format="json")
    assert sent.status_code == 201
    (message,) = client_of(ben).get(reverse("inbox")).json()["messages"]
    assert message["body"] == "ready?"
    client_of(ben).post(reverse("messages"), {"replyTo": message["id"], "body": "yes"}, format="json")
    history = client_of(ann).get(reverse("thread-messages", args=[message["threadId"]])).json()["messages"]
    assert [message["body"] for message in history] == ["ready?", "yes"]


def test_every_route_wants_a_token_unless_it_is_public(db):
    for pattern, operations in api_routes():
        path = "/" + "/".join("1" if "<" in part else part for part in pattern.split("/"))
        for method, operation in operations.items():
            assert (APIClient().generic(method, path).status_code == 401) != operation.public, (method, path)


def test_mcp_through_the_test_client(ann):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "checkin", "arguments": {}}}
    result = client_of(ann).post("/mcp", request, format="json").json()["result"]
    assert json.loads(result["content"][0]["text"])["name"] == "ann"


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("fast", [False, True])
def test_a_consumer_waits_and_replies(ann, ben, fast):
    headers = [(b"authorization", f"Bearer {ben.token}".encode())]

    async def listen():
        started = asyncio.get_running_loop().time()
        reply = await HttpCommunicator(router(fast=fast), "GET", "/api/inbox?waitMs=50", b"", headers).get_response(10)
        return json.loads(reply["body"])["messages"], asyncio.get_running_loop().time() - started

    messages, waited = async_to_sync(listen)()
    assert messages == [] and waited >= 0.045
    ann.call(to="ben", subject="build", body="ready?")
    assert [message["body"] for message in async_to_sync(listen)()[0]] == ["ready?"]


# The client's names for the server's shapes, where they differ.
SERVER_NAMES = {"CheckedIn": "Me", "Called": "Opened", "OneMessage": "Read"}
PLAIN = {int: "integer", str: "string", bool: "boolean", list: "array", dict: "object"}
CLIENT_SHAPES = [shape for shape in vars(shapes).values() if is_typeddict(shape)]


@pytest.mark.parametrize("shape", CLIENT_SHAPES, ids=lambda shape: shape.__name__)
def test_the_clients_shapes_are_those_of_the_openapi_document(shape):
    schema = json.loads(document(True)[0])["components"]["schemas"][SERVER_NAMES.get(shape.__name__, shape.__name__)]
    hints = get_type_hints(shape)
    unused = {"OneMessage": {"text", "nextOffset"}, "Inbox": {"ackedThroughMessageId"}}.get(shape.__name__, set())
    assert hints.keys() == schema["properties"].keys() - unused - {"leftInInbox"}  # which only MCP gives
    assert shape.__required_keys__ <= set(schema["required"])
    for name, hint in hints.items():
        described = schema["properties"][name]
        nullable = type(None) in get_args(hint)
        assert nullable == described.get("nullable", False), name
        kind = get_args(hint)[0] if nullable else hint
        if plain := PLAIN.get(get_origin(kind) or kind):
            assert described["type"] == plain, name
        elif not is_typeddict(kind):
            assert set(get_args(kind)) == set(described["enum"]) - {None}, name


def test_the_first_line_of_a_server_has_an_ipv6_address_in_brackets(db, settings):
    settings.BIND = "::1"
    assert serve._greeting(4747, None).startswith("trunkline listening on [::1]:4747 ")
