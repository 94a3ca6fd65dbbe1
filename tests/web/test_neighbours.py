"""One agent's heavy requests do not hold up another's. The app runs in this process, on its database threads."""

import asyncio
import errno
import json
import threading

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from channels.testing import HttpCommunicator
from rest_framework.test import APIClient

from mcp_bridge import endpoint
from phonebook.models import Server
from phonebook.presence import HEARTBEAT_MS, presence
from trunkline_core import http, limits
from trunkline_core.operations import OPERATIONS
from trunkline_core.wakeups import switchboard
from trunkline_site.routing import router
from trunkline_site.server.lifecycle import lifecycle
from trunkline_site.server.request_limits import RequestLimits

pytestmark = pytest.mark.django_db(transaction=True)
LARGE = limits.REQUEST_BYTES + 1
PATIENCE = 20


@pytest.fixture
def app(monkeypatch):
    monkeypatch.setattr(lifecycle, "start", lambda: None)
    return RequestLimits(router(fast=True))


def bearer(member):
    return [(b"authorization", f"Bearer {member.token}".encode())]


async def ask(app, member, route, data=None):
    body = json.dumps(data).encode() if data else b""
    reply = await HttpCommunicator(app, *route.split(), body, bearer(member)).get_response(PATIENCE)
    return reply["status"], json.loads(reply["body"])


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not check():
            await asyncio.sleep(0.005)


@pytest.mark.parametrize("route", ["search?text=a", "calls", "agents", "snapshot"])
def test_eight_lengthy_reads_of_one_agent_hold_up_nobody_else(app, ann, ben, monkeypatch, route):
    name = {"search?text=a": "search", "calls": "threads", "agents": "phonebook"}.get(route, route)
    operation = next(operation for operation in OPERATIONS.values() if operation.name == name)
    service, begun, may_end = operation.service, [], threading.Event()

    def slow_for_ann(caller, **arguments):
        if caller.name == "ann":
            begun.append(caller)
            may_end.wait(2 * PATIENCE)
        return service(caller, **arguments)

    async def scene():
        heavy = [asyncio.create_task(ask(app, ann, f"GET /api/{route}")) for _ in range(8)]
        try:
            await until(lambda: begun)
            assert (await ask(app, ben, "POST /api/calls", {"to": "ann", "subject": "s", "body": "hi"}))[0] == 201
            assert (await ask(app, ann, "GET /api/inbox/summary"))[1]["unacked"] == 1
            assert (await ask(app, ben, f"GET /api/{route}"))[0] == 200
            assert len(begun) == 1
        finally:
            may_end.set()
        assert [status for status, _ in await asyncio.gather(*heavy)] == [200] * 8

    monkeypatch.setattr(operation, "service", slow_for_ann)
    async_to_sync(scene)()


class Upload(ApplicationCommunicator):
    """Its first byte is on offer from the start."""

    def __init__(self, app, member, size=LARGE):
        headers = [*bearer(member), (b"content-length", b"%d" % size)]
        scope = {"type": "http", "method": "POST", "path": "/api/attachments", "query_string": b"name=a"}
        super().__init__(app, {**scope, "headers": headers})
        self.size = size
        self.input_queue.put_nowait({"type": "http.request", "body": b"x", "more_body": True})
        assert self.future

    def is_being_read(self):
        return self.input_queue.empty()

    async def finish(self):
        await self.send_input({"type": "http.request", "body": b"x" * (self.size - 1)})
        return (await self.receive_output(PATIENCE))["status"]


def test_large_uploads_take_turns_and_an_agent_has_one_at_a_time(app, office, ann):
    others = [office.hire(f"other-{number}") for number in range(limits.UPLOADS_AT_ONCE)]

    async def scene():
        admitted = []
        for member in (ann, *others[:-1]):
            admitted.append(Upload(app, member))
            await until(admitted[-1].is_being_read)
            if member is ann:
                second_of_ann = Upload(app, ann)
        past_the_bound = Upload(app, others[-1])
        assert await Upload(app, others[-1], size=100).finish() == 201
        assert not second_of_ann.is_being_read() and not past_the_bound.is_being_read()
        await admitted[1].send_input({"type": "http.disconnect"})
        assert await past_the_bound.finish() == 201
        assert not second_of_ann.is_being_read()
        assert [await upload.finish() for upload in (admitted[0], second_of_ann, *admitted[2:])] == [201] * 3

    async_to_sync(scene)()


def test_an_upload_that_falls_silent_gives_up_its_turn_however_much_it_has_sent(app, ann, monkeypatch):
    async def scene():
        silent = Upload(app, ann, 2 * LARGE)
        await silent.send_input({"type": "http.request", "body": b"x" * LARGE, "more_body": True})
        assert (await silent.receive_output(PATIENCE))["status"] == 408
        assert await Upload(app, ann).finish() == 201

    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.2)
    async_to_sync(scene)()


def test_parked_requests_leave_open_files_for_the_others(app, ann, ben, cat, monkeypatch, caplog):
    async def scene():
        parked = asyncio.create_task(ask(app, ann, "GET /api/inbox?waitMs=200"))
        await until(lambda: switchboard.is_full or parked.done())
        status, reply = await ask(app, ben, "GET /api/inbox?waitMs=1")
        assert status == 503 and "open files" in reply["error"]["message"] and "ulimit" in caplog.text
        assert (await ask(app, cat, "POST /api/calls", {"to": "ben", "subject": "s", "body": "hi"}))[0] == 201
        await parked
        assert (await ask(app, ben, "GET /api/inbox?waitMs=1"))[0] == 200

    monkeypatch.setattr(switchboard, "room", 1)
    monkeypatch.setattr("trunkline_core.errors._warned_at", {})
    async_to_sync(scene)()


def test_mcp_recovers_from_a_first_request_that_found_no_file_descriptor(app, ann, monkeypatch):
    def without_files(name):
        monkeypatch.setattr(endpoint, "import_module", real)
        raise OSError(errno.EMFILE, "Too many open files")

    async def scene():
        return [(await ask(app, ann, "POST /mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}))[0] for _ in range(2)]

    real = endpoint.import_module
    endpoint._sdk.cache_clear()
    monkeypatch.setattr(endpoint, "import_module", without_files)
    assert async_to_sync(scene)() == [503, 200]


def test_health_writes_only_when_the_heartbeat_is_late(office):
    presence.publish()
    beat = office.now
    office.later(HEARTBEAT_MS)
    assert APIClient().get("/api/health").status_code == 200 and Server.objects.get().seen_at == beat
    office.later(HEARTBEAT_MS)
    assert APIClient().get("/api/health").status_code == 200 and Server.objects.get().seen_at == office.now


def test_both_encoders_give_the_same_bytes():
    text = "".join(chr(code) for code in [*range(0xD800), *range(0xE000, 0x10010)])
    reply = {"none": [], "items": [{"語": number} for number in (0, -1, 2**63 - 1)], "text": text, "more": None}
    assert http.reply_bytes(reply) == http.json_bytes(reply)


@pytest.mark.parametrize("length", [0, 1, http.ITEMS_PER_STEP + 1, 3 * http.ITEMS_PER_STEP])
def test_a_long_reply_is_encoded_in_steps_to_the_same_bytes(length):
    reply = {"none": [], "items": [{"語": number} for number in range(length)], "text": "[]", "more": None}
    assert asyncio.run(http.reply_bytes_in_steps(reply)) == http.json_bytes(reply)
