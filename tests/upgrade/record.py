"""Writes `data/` with the command of release 0.3.0: python -m tests.upgrade.record PATH/TO/trunkline"""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.services import Postgres
from tests.rig import INHERITED, Server
from tests.upgrade.released import DATA, views

HARNESSES = ("claude", "codex", "gemini", "cursor")


def converse(server):
    """Stores one of everything, and returns what a test needs to know of it."""
    ann, ben, cal, gone = map(server.added, ("ann", "ben", "cal", "gone"))
    keyed = {}

    def with_key(key, path, status, **fields):
        reply = ann.ok("POST", path, status, json=fields, headers={"Idempotency-Key": key})
        keyed[key] = {"path": path, "status": status, "fields": fields, "reply": reply}

    upload = ann.ok("POST", "/attachments", 201, params={"name": "bytes.bin"}, content=b"\x00\xff\r\n")
    notes = [{"name": "notes.txt", "text": "caf\u00e9\r\n"}]
    with_key("call", "/calls", 201, to="ben", subject="pair", body="acked", files=notes)  # thread 1, #1
    ben.ack(ben.inbox()["cursor"])
    ben.send(1, "from ben")  # 2
    ann.inbox()
    with_key("send", "/messages", 201, replyTo=2, body="shown \u5df2", attachments=[upload["attachment"]["id"]])  # 3
    with_key("send-to", "/messages", 201, to="ben", body="shown too", ackThrough=2, ifCurrent=True)  # 4
    with_key("group", "/calls", 201, to="ben", also=["cal"], subject="group", body="to both")  # thread 2, #5
    ben.inbox()
    with_key("send-in-thread", "/calls/2/messages", 201, body="unshown \uffff")  # 6
    with_key("ask", "/ask", 201, threadId=1, body="unshown question", waitMs=0)  # 7
    ann.call(gone, "farewell")  # thread 3
    with_key("hangup", "/calls/3/hangup", 200, note="goodbye")  # 8
    with_key("ask-to", "/ask", 201, to="ben", subject="pair", body="by name", ack=False, waitMs=0)  # 9
    ben.ok("PATCH", "/agents/me", json={"status": "reviewing"})
    lease = ben.ok("POST", "/leases", json={"name": "ci/runner", "ttlSeconds": 3600})["lease"]
    server.admin("revoke", "gone")
    server.admin("pause", "cal", "--reason", "looping")
    return {
        "tokens": {agent.name: agent.token for agent in (ann, ben, cal, gone)},
        "invite": server.secret("invite", "--name", "dee"),
        "lease": lease,
        "keyed": keyed,
    }


def settle_in(server, token, home):
    """Ben joins, sets up every harness, and is told of his mail by a hook. Returns the files that this leaves."""
    project = home / "project"
    project.mkdir(parents=True)

    def run(*args, stdin=""):
        options = {"env": {**INHERITED, "HOME": str(home)}, "cwd": project, "text": True, "capture_output": True}
        return subprocess.run([*server.command, *args], input=stdin, check=True, **options).stdout

    run("join", server.url, "--token", "-", stdin=token)
    for harness in HARNESSES:
        run("setup", harness)
    assert "block" in run("hook", "claude", stdin='{"hook_event_name": "Stop", "session_id": "told"}')
    places = {server.command[0]: "{COMMAND}", str(home): "{HOME}", f"127.0.0.1:{server.port}": "{ADDRESS}"}
    files = {}
    for file in sorted(path for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"):
        text = file.read_text()
        for here, mark in places.items():
            text = text.replace(here, mark)
        files[file.relative_to(home).as_posix()] = text.splitlines()
    return files


def dump_sqlite(file):
    with closing(sqlite3.connect(file)) as database:
        return "\n".join([*database.iterdump(), "PRAGMA journal_mode=WAL;\n"])


def dump_postgres(url):
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    dump = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    return re.sub(r"^(--.*|SET .*|\\.*|)\n", "", dump, flags=re.MULTILINE)


def write(name, content):
    text = content if isinstance(content, str) else json.dumps(content, indent=1) + "\n"
    (DATA / name).write_text(text, encoding="utf-8")


def record(command, kind, database, dump):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, [command], TRUNKLINE_DB=database or f"{folder}/trunkline.db").start()
        try:
            known = converse(server)
            if kind == "sqlite":
                write("home.json", settle_in(server, known["tokens"]["ben"], Path(folder, "home")))
            server.stop()
            write(f"{kind}.sql", dump(server.env["TRUNKLINE_DB"]))
            server.start()  # reading marks mail as shown, so it comes after the dump
            write(f"{kind}.json", {**known, "views": views(server, known["tokens"])})
        finally:
            server.kill()


if __name__ == "__main__":
    record(sys.argv[1], "sqlite", None, dump_sqlite)
    with Postgres() as postgres:
        record(sys.argv[1], "postgresql", postgres.new_database(), dump_postgres)
