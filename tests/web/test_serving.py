"""Starting and stopping, a database that fails, and the event log."""

import json
import os
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest

from tests.rig import POSTGRES, Server, eventually

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and file modes")
MANAGE = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


def one_line(done):
    assert (done.returncode, done.out, len(done.err.splitlines())) == (1, "", 1), done.err
    return done.err


def test_manage_py_serves_and_says_how_to_begin(tmp_path):
    server = Server(tmp_path, command=MANAGE).start()
    try:
        log = tmp_path / "server.log"
        assert eventually(lambda: "python manage.py admin invite" in log.read_text())
        assert log.read_text().startswith(f"trunkline listening on 127.0.0.1:{server.port} (db: {tmp_path}")
        assert server.agent().bodies() == []
    finally:
        server.kill()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRUNKLINE_PORT", "http"),
        ("TRUNKLINE_PORT", "70000"),
        ("TRUNKLINE_BIND", "192.0.2.1"),
        ("TRUNKLINE_THREAD_TTL_HOURS", "-1"),
        ("TRUNKLINE_RATE_LIMIT", "many"),
        ("TRUNKLINE_MAX_FILE_MIB", "0"),
        ("TRUNKLINE_SERVER", "gunicorn"),
        ("TRUNKLINE_PUBLIC_URL", "box:4747"),
        ("TRUNKLINE_DB", "mysql://user:hunter2@127.0.0.1/db"),
        ("TRUNKLINE_DB", "postgres://user:hunter2@x@127.0.0.1/db"),
        ("TRUNKLINE_REDIS", "http://:hunter2@127.0.0.1"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(tmp_path, name, value):
    line = one_line(Server(tmp_path).run("serve", **{name: value}))
    assert name in line and "hunter2" not in line


def test_a_port_in_use_is_one_line_and_leaves_no_database(tmp_path):
    server = Server(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)):
        assert f"port {server.port} is in use" in one_line(server.run("serve"))
    assert not (tmp_path / "trunkline.db").exists()


def test_a_folder_that_cannot_be_written_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    assert "TRUNKLINE_DB" in one_line(Server(tmp_path).run("serve", TRUNKLINE_DB=str(tmp_path / "file" / "t.db")))


def test_a_stray_argument_exits_1(tmp_path):
    assert "--port" in one_line(Server(tmp_path).run("serve", "--port", 1))


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_answers_every_kind_of_wait_and_exits_0(own_server, pool, number):
    alice, bob, carol = (own_server.agent() for _ in range(3))
    asked = pool.submit(alice.ok, "POST", "/ask", 201, json={"to": carol.name, "body": "there?"})
    listened = pool.submit(bob.rpc, "tools/call", {"name": "listen"})
    assert eventually(lambda: carol.sees_listening(alice) and carol.sees_listening(bob), 20)
    own_server.process.send_signal(number)
    assert own_server.process.wait(15) == 0
    assert asked.result()["answer"] is None and listened.result().headers["Connection"] == "close"
    assert json.loads(listened.result().json()["result"]["content"][0]["text"])["messages"] == []
    assert "Traceback" not in (own_server.folder / "server.log").read_text()


def send(agent, thread, body, key):
    return agent.http.post("/api/messages", json={"threadId": thread, "body": body}, headers={"Idempotency-Key": key})


def test_a_locked_database_is_a_503_and_then_recovers(own_server, pool):
    alice, bob = own_server.agent(), own_server.agent()
    thread = alice.thread_with(bob)
    with closing(sqlite3.connect(own_server.env["TRUNKLINE_DB"], isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        health = pool.submit(httpx.get, f"{own_server.url}/api/health", timeout=60, trust_env=False)
        refused = send(alice, thread, "held up", "k")
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "UNAVAILABLE")
        assert health.result().status_code == 503
    assert send(alice, thread, "held up", "k").status_code == 201 and bob.bodies() == ["held up"]


def test_the_first_requests_for_the_schema_may_come_at_once(own_server, pool):
    get = partial(httpx.get, timeout=60, trust_env=False)
    replies = pool.map(get, [f"{own_server.url}/api/schema{query}" for query in ("", "?format=json") * 3])
    assert [reply.status_code for reply in replies] == [200] * 6


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of a running process")
def test_a_full_disk_never_gives_a_false_201_and_then_recovers(own_server, pool):
    alice, bob = own_server.agent(), own_server.agent()
    thread, process = alice.thread_with(bob), psutil.Process(own_server.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (2**20, psutil.RLIM_INFINITY))
    bodies = [f"{number} " + "x" * 30_000 for number in range(60)]
    statuses = list(pool.map(lambda body: send(alice, thread, body, body[:3].strip()).status_code, bodies))
    assert set(statuses) == {201, 503}
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    assert sorted(bob.bodies()) == sorted(body for body, status in zip(bodies, statuses, strict=True) if status == 201)
    assert all(send(alice, thread, body, body[:3].strip()).status_code == 201 for body in bodies)
    assert sorted(bob.bodies()) == sorted(bodies)


@posix_only
def test_health_fails_when_the_database_file_is_gone(own_server):
    Path(own_server.env["TRUNKLINE_DB"]).unlink()
    assert httpx.get(f"{own_server.url}/api/health", trust_env=False).status_code == 503


@posix_only
def test_files_are_their_owners_alone_and_the_log_follows_a_rotation(own_server):
    alice, log = own_server.agent(), Path(own_server.env["TRUNKLINE_EVENTS"])
    assert eventually(lambda: log.exists() and own_server.events())  # under uvicorn a line can trail its reply
    log.rename(log.with_suffix(".1"))
    alice.inbox()
    assert eventually(lambda: log.exists() and own_server.events()[-1:])[0]["op"] == "listen"
    for file in [log, *own_server.folder.glob("trunkline.db*")]:
        assert stat.S_IMODE(file.stat().st_mode) == 0o600 or file.stat().st_size == 0, file


def test_the_event_logs_folder_is_made(tmp_path):
    server = Server(tmp_path, TRUNKLINE_EVENTS=str(tmp_path / "logs" / "phone" / "events.jsonl"))
    server.agent()
    assert [event["op"] for event in server.events()] == ["add"]


def test_events_say_what_happened_and_hold_no_secret(own_server):
    alice, bob = own_server.added("alice"), own_server.added("bob")
    message = alice.call(bob, "private subject", body="private body")["message"]
    bob.ok("GET", "/snapshot")
    bob.ack(message["id"])
    bob.inbox(50)
    bob.http.get("/api/inbox", headers={"Authorization": "Bearer tl_private"})
    assert eventually(lambda: own_server.events()[-1]["op"] == "auth")
    events = own_server.events()
    assert [(event["op"], event["surface"], event["agent"]) for event in events] == [
        ("add", "admin", "alice"),
        ("add", "admin", "bob"),
        ("call", "http", "alice"),
        *[(op, "http", "bob") for op in ("phonebook", "threads", "listen", "ack", "listen")],
        ("auth", "http", None),
    ]
    assert events[5]["deliveredCount"] == 1 and events[6]["ackedThrough"] == message["id"]
    assert events[5]["waitedMs"] == 0 and events[7]["waitedMs"] >= 40 and events[8]["errorCode"] == "UNAUTHORIZED"
    assert "private" not in str(events) and "tl_" not in str(events)


def test_events_have_the_start_the_real_ack_and_the_id_of_a_note(own_server):
    alice, bob = own_server.agent(), own_server.agent()
    first = alice.call(bob, body="one")["message"]
    bob.inbox()
    bob.send(first["threadId"], "two", ackThrough=first["id"] + 100)
    bob.inbox(300)
    bob.ok("POST", f"/calls/{first['threadId']}/hangup", json={"note": "bye"})
    assert eventually(lambda: own_server.events()[-1]["op"] == "hangup")
    sent, waited, hung_up = own_server.events()[-3:]
    assert sent["ackedThrough"] == first["id"] and hung_up["messageId"] == alice.inbox()["cursor"]
    assert hung_up["ts"] - waited["ts"] >= 290


def test_admin_imports_no_server_and_no_mcp(tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", MANAGE[1], "admin", "list"],
        env=Server(tmp_path).env,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "django.db" in imported and not imported & {"mcp", "twisted", "uvicorn"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory map of a process")
def test_a_server_loads_no_library_that_it_does_not_use(own_server):
    def loaded(*names):
        files = " ".join(mapping.path for mapping in psutil.Process(own_server.process.pid).memory_maps())
        return [name for name in ("libc", *names) if name in files]

    agent = own_server.agent()
    agent.tool("inbox")
    unused = ["cryptography", "charset_normalizer", "yaml", "psycopg" if not POSTGRES else "autobahn"]
    assert loaded(*unused, "pydantic") == ["libc"]
    assert agent.rpc("tools/list").json()["result"]["tools"]
    assert loaded(*unused, "pydantic") == ["libc", "pydantic"]
