"""The migrations since release 0.3.0, on its database: they lose nothing, survive a kill, and leave it a place."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.admin.support import admin, posix_only
from tests.local import Installation
from tests.rig import Server, eventually
from tests.upgrade.released import cast, cut_to, views

# The command of an installed release 0.3.0.
RELEASE = shlex.split(os.environ.get("TRUNKLINE_TEST_RELEASE", ""))


def columns(install):
    """By table and name: whether a statement may leave the column out."""
    if "://" in install.env["TRUNKLINE_DB"]:
        listing = """SELECT table_name, column_name, is_nullable = 'YES' OR column_default IS NOT NULL
            FROM information_schema.columns WHERE table_schema = 'public'"""
    else:
        listing = """SELECT t.name, c.name, NOT c."notnull" OR c.dflt_value IS NOT NULL
            FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"""
    tables = {}
    for table, name, is_optional in sorted(install.query(listing)):
        tables.setdefault(table, {})[name] = bool(is_optional)
    return tables


def rows(install, tables):
    def of(table, names):
        return install.query(f"""SELECT "{'", "'.join(names)}" FROM {table}""")

    return {table: sorted(of(table, names), key=repr) for table, names in tables.items()}


def test_every_row_and_every_next_id_is_kept(released):
    if "://" not in released.env["TRUNKLINE_DB"]:  # as if the newest had been pruned: SQLite migrates by copying rows
        released.query("UPDATE sqlite_sequence SET seq = seq + 100")
    tables = {table: names for table, names in columns(released).items() if table != "django_migrations"}
    before = rows(released, tables)
    admin(released, "list")
    after = rows(released, tables)
    last_ids, last_ids_now = (dict(state.pop("sqlite_sequence", ())) for state in (before, after))
    assert after == before
    last_ids.pop("django_migrations", None)
    assert {table: last_ids_now[table] for table in last_ids} == last_ids


def test_the_statements_of_the_release_fit_the_new_schema(released):
    before = columns(released)
    admin(released, "list")
    after = columns(released)
    assert after != before
    for table, old in before.items():
        assert {name: after[table][name] for name in old} == old, table
        assert [name for name, is_optional in after[table].items() if name not in old and not is_optional] == []


@posix_only
@pytest.mark.parametrize("share", ["0.5", "1"], ids=["halfway", "before the commit"])
def test_an_upgrade_that_is_killed_changes_nothing_and_the_next_one_succeeds(released, share):
    tables = columns(released)
    before = rows(released, tables)
    dying = subprocess.run([sys.executable, "-m", "tests.upgrade.dying", share], env=released.env, timeout=60)
    assert dying.returncode == -signal.SIGKILL
    assert (columns(released), rows(released, tables)) == (tables, before)
    admin(released, "list")
    assert columns(released) != tables
    assert admin(released, "check").startswith("ok")


def test_a_check_finds_faults_and_leaves_the_database_to_the_release(released):
    tables = columns(released)
    before = rows(released, tables)
    assert admin(released, "check").startswith("ok")
    assert (columns(released), rows(released, tables)) == (tables, before)
    released.query("UPDATE calls_cursor SET acked_through = 0")
    assert "cursor is behind their acks" in released.admin("check").out
    assert columns(released) == tables


@pytest.mark.parametrize("released", ["sqlite"], indirect=True)
def test_a_backup_by_the_new_version_is_still_a_way_back(released, tmp_path):
    tables = columns(released)
    (tmp_path / "copy").mkdir()
    copy = Installation(tmp_path / "copy")
    assert "verified" in admin(released, "backup", copy.file)
    content = copy.file.read_bytes()
    assert admin(copy, "check").startswith("ok") and copy.file.read_bytes() == content
    assert columns(copy) == columns(released) == tables and rows(copy, tables) == rows(released, tables)


@pytest.mark.parametrize("by", ["replyTo", "a plain send"])
def test_an_ask_that_began_under_the_release_gets_its_answer(released, pool, by):
    """The release's client repeats its request, under the same key, until the new server answers it."""
    first = released.known["keyed"]["ask"]
    question = first["reply"]["message"]["id"]
    with released.serving():
        ann, ben, *_ = cast(released)
        ann.ack(ann.inbox()["cursor"])
        assert ann.ok("GET", "/pending") == ben.ok("GET", "/pending") == {"waitingFor": [], "owed": []}
        request = {"json": {**first["fields"], "waitMs": 25_000}, "headers": {"Idempotency-Key": "ask"}}
        asking = pool.submit(ann.ok, "POST", "/ask", 201, **request)
        assert eventually(lambda: ben.sees_listening(ann), 20)
        ben.inbox()
        target = {"replyTo": question} if by == "replyTo" else {"threadId": 1, "ackThrough": question}
        ben.ok("POST", "/messages", 201, json={"body": "after the upgrade", **target})
        reply = asking.result()
        assert (reply["message"]["id"], reply["answer"]["body"]) == (question, "after the upgrade")
        assert ann.bodies() == []


@pytest.fixture
def old_server(released, tmp_path):
    if not RELEASE:
        pytest.skip("TRUNKLINE_TEST_RELEASE does not name the command of release 0.3.0")
    (tmp_path / "old").mkdir()
    settings = {name: released.env[name] for name in ("TRUNKLINE_DB", "TRUNKLINE_THREAD_TTL_HOURS")}
    server = Server(tmp_path / "old", RELEASE, **settings)
    server.known = released.known
    yield server.start()
    server.kill()


def test_a_released_server_keeps_working_beside_a_new_one(released, old_server, pool):
    known = released.known
    with released.serving():
        assert cut_to(known["views"], views(old_server, known["tokens"])) == known["views"]
        (old_ann, old_ben, *_), (ann, ben, *_) = cast(old_server), cast(released)
        for asker, peer in ((old_ann, ben), (ann, old_ben), (old_ann, old_ben)):
            asker.reset()
            peer.reset()
            asking = pool.submit(asker.ok, "POST", "/ask", 201, json={"threadId": 1, "body": "ready?"})
            (question,) = peer.inbox(20_000)["messages"]
            peer.ok("POST", "/messages", 201, json={"replyTo": question["id"], "body": "ready"})
            assert asking.result()["answer"]["body"] == "ready"
        old_ann.call(old_ben, also=["cal"], files=[{"name": "a.txt", "text": "a"}])
        old_ann.ok("POST", "/register", 201, json={"inviteCode": known["invite"]})
        old_ann.ok("POST", "/leases", json={"name": "gpu"})
        old_ann.ok("POST", "/leases/release", json={"name": "gpu"})
        assert ben.ok("POST", "/leases", json={"name": "gpu"})["lease"]["fence"] == 2
        assert old_server.stop() == 0
    assert "Traceback" not in (old_server.folder / "server.log").read_text()
    assert admin(released, "check").startswith("ok")


def test_the_released_command_asks_across_the_upgrade(released, old_server):
    ann, ben, *_ = cast(old_server)
    ann.reset()
    ben.reset()
    with ann.background("ask", "--thread", 1, "-m", "ready?", "--wait", 60) as asking:
        (question,) = ben.inbox(30_000)["messages"]
        old_server.stop()
        old_server.command = released.command
        old_server.start()
        ben.ok("POST", "/messages", 201, json={"replyTo": question["id"], "body": "ready"})
        out, err = asking.communicate(timeout=60)
    assert (asking.returncode, "| ready\n" in out) == (0, True), err
