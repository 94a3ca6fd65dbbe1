"""The verbs for the data, on a database with a row in every table. A new table fails here until it has one."""

import sqlite3
from contextlib import closing

import pytest
from django.apps import apps

from tests.admin.support import admin, exported, listing
from tests.local import Installation
from tests.rig import new_postgres_database
from trunkline_admin.storage import schema

TABLES = sorted(model._meta.db_table for app in schema.APPS for model in apps.get_app_config(app).get_models())
OF_A_RUNNING_SERVER = {"phonebook_server", "phonebook_listening"}


def converse(ann, ben, cal):
    """What prune may remove has DONE in it."""

    def ask(**fields):
        key = {"Idempotency-Key": fields["body"].split()[-1]}
        return ann.ok("POST", "/ask", 201, json={"waitMs": 0, **fields}, headers=key)["message"]["id"]

    def reply(agent, body, **fields):
        last = agent.inbox()["messages"][-1]["id"]
        return agent.ok("POST", "/messages", 201, json={"replyTo": last, "body": body, **fields})

    for holder in (ben, cal):
        holder.ok("PATCH", "/agents/me", json={"roles": ["reviewer"]})
    upload = ann.ok("POST", "/attachments", 201, params={"name": "big"}, content=b"DONE" * 2**18)
    ask(
        to="@reviewer",
        subject="review",
        body="DONE moved",
        choices=["DONE choice"],
        attachments=[upload["attachment"]["id"]],
    )
    reply(ben, "DONE not me", decline=True)
    reply(cal, "DONE answer")
    ann.ok("POST", f"/questions/{ask(to='cal', body='DONE cancelled')}/cancel")
    ask(to="ben", body="still open", choices=["yes"])
    reply(ben, "DONE progress", progress=True)
    ask(to="operator", body="for the person")
    ann.ok("POST", "/calls/1/members", json={"names": ["cal"]})
    cal.ok("POST", "/calls/1/leave", json={})
    for agent in (ann, ben, cal):
        agent.ack(agent.inbox()["cursor"])
    ben.ok("POST", "/leases", json={"name": "gpu"})
    ann.ok("POST", "/leases", 409, json={"name": "gpu", "waitMs": 1})


@pytest.fixture(scope="module")
def original(tmp_path_factory, django_db_blocker):
    made = Installation(tmp_path_factory.mktemp("full"))
    with django_db_blocker.unblock(), made.answering():
        agents = [made.added(name) for name in ("ann", "ben", "cal")]
        made.tokens = {agent.name: agent.token for agent in agents}
        converse(*agents)
        key = agents[0].ok("POST", "/machines", 201, json={"inviteCode": made.secret("invite", "--machine", "pc")})[
            "key"
        ]
        seat = {"key": key, "folder": "/work/shop", "harness": "claude", "session": "1", "conversation": "c"}
        assert agents[0].http.post("/api/seats", json=seat).is_success
    made.sql(
        """
        INSERT INTO phonebook_server (id, seen_at) VALUES (99, 0);
        INSERT INTO phonebook_listening (server_id, agent_id) VALUES (99, 1);
        INSERT INTO phonebook_formkey (digest, destination, created_at) VALUES ('d', '/', 0);
        INSERT INTO phonebook_tlskey (private_key, pin) VALUES ('key', 'pin');
        INSERT INTO trunkline_admin_endpoint VALUES (1, 'd', 'URL 1', 1, 2, 3, 4, 0);
        PRAGMA wal_checkpoint(TRUNCATE);
        """
    )
    return made


@pytest.fixture
def full(install, original):
    install.tokens = original.tokens
    return install.holding(original.file)


def counts(install):
    return {table: install.query(f"SELECT COUNT(*) FROM {table}")[0][0] for table in TABLES}


def test_every_table_has_a_row_and_check_finds_no_fault(full):
    assert [table for table, count in counts(full).items() if not count] == []
    assert listing(full, "check")["faults"] == []


@pytest.mark.parametrize(
    ("fault", "damage"),
    [
        ("open questions that are in no mailbox", "DELETE FROM calls_delivery"),
        ("questions to a role that are open with two holders", "UPDATE calls_question SET outcome = NULL"),
        ("attachments whose bytes are missing or changed", "DELETE FROM calls_blobpart WHERE id = 2"),
        ("rows of phonebook_seat that name a missing", "DELETE FROM phonebook_repository"),
    ],
)
def test_check_sees_damage_in_the_newer_tables(full, fault, damage):
    full.sql(damage)
    assert fault in full.admin("check").out


def test_a_backup_has_every_row(full, tmp_path):
    admin(full, "backup", tmp_path / "copy.db")
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        for table in TABLES:
            assert copy.execute(f"SELECT * FROM {table}").fetchall() == full.query(f"SELECT * FROM {table}"), table


def test_prune_leaves_no_copy_of_what_it_removes_and_keeps_open_questions(full):
    assert b"DONE" in full.file.read_bytes()
    admin(full, "prune", "--older-than-days", 0)
    assert not any(b"DONE" in content for content in full.files().values())
    assert listing(full, "check")["faults"] == []
    assert counts(full)["calls_question"] == 2
    with full.answering():
        ann, ben, _ = full.agents(full.tokens)
        assert [row["excerpt"] for row in ann.ok("GET", "/pending")["waitingFor"]] == ["still open", "for the person"]
        (owed,) = ben.ok("GET", "/pending")["owed"]
        ben.ok("POST", "/messages", 201, json={"replyTo": owed["messageId"], "body": "yes"})
        assert [answer["body"] for answer in ann.ok("POST", "/wait", json={"any": True})["answers"]] == ["yes"]


def test_export_has_every_message_with_what_it_bears_on(full):
    threads = [key for (key,) in full.query("SELECT id FROM calls_thread")]
    messages = [message for thread in threads for message in exported(full, thread)]
    assert len(messages) == counts(full)["calls_message"]
    assert {"choices", "questionId", "progress", "declined"} <= {field for message in messages for field in message}
    markdown = "".join(admin(full, "export", thread) for thread in threads)
    assert all(words in markdown for words in ("Declines question #1", "Answers question #1", "Progress on question"))


def test_an_import_of_0_2_has_every_table_and_takes_new_work(old):
    with old.answering():
        ann = old.added("ann")
        assert set(counts(old)) == set(TABLES)
        ann.ok("POST", "/ask", 201, json={"to": "operator", "body": "?", "choices": ["yes"], "waitMs": 0})
        (question,) = listing(old, "inbox")["messages"]
        admin(old, "reply", question["id"], "-m", "yes")
        assert [answer["body"] for answer in ann.ok("POST", "/wait", json={})["answers"]] == ["yes"]
    assert listing(old, "check")["faults"] == []


@pytest.mark.cluster
def test_copy_to_takes_every_table_but_those_of_a_running_server(full, tmp_path):
    copy = Installation(tmp_path / "copy", new_postgres_database())
    admin(full, "copy-to", copy.env["TRUNKLINE_DB"])
    assert counts(copy) == counts(full) | dict.fromkeys(OF_A_RUNNING_SERVER, 0)
    assert listing(copy, "check")["faults"] == []
    assert admin(copy, "prune", "--older-than-days", 0) == admin(full, "prune", "--older-than-days", 0)
    assert listing(copy, "check")["faults"] == []
    assert [message["body"] for message in listing(copy, "inbox")["messages"]] == ["for the person"]
