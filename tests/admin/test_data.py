import itertools
import threading

import pytest

from benchmarks.dataset import Dataset, token_of
from tests.admin.support import admin, listing, owner_only, posix_only, refusal, refusal_without_room
from tests.local import Installation
from trunkline_admin.storage import checking, schema
from trunkline_core import environment

PRUNE_ALL = ("prune", "--older-than-days", 0)
NEW_QUESTION = (
    "INSERT INTO calls_question (thread_id, asker_id, asked_at, needs_reply_to, message_id, posed_id, peer_id, role)"
    " SELECT 1, 1, 0, 0, * FROM (VALUES"
)
BREAKAGES = {
    "agents without a cursor: #1": "DELETE FROM calls_cursor WHERE agent_id = 1",
    "living agents without a token: #1": "UPDATE phonebook_agent SET token_hash = NULL WHERE id = 1",
    "agents whose cursor is behind their acks: #2": "UPDATE calls_cursor SET acked_through = 1",
    "invites that were used but can be used again: #1": "UPDATE phonebook_invite SET used_by_id = 1",
    "threads with a wrong number of members: #2": "UPDATE calls_thread SET is_group = 0",
    "threads whose members name the wrong peer: #1": "UPDATE calls_participant SET peer_id = 3 WHERE id = 1",
    "threads whose members disagree on when it was last open: #4": "UPDATE calls_thread SET ended_at = NULL",
    "messages from outside their thread: #1": "UPDATE calls_message SET sender_id = 3 WHERE id = 1",
    "messages missing from a member's mailbox: #2": "DELETE FROM calls_delivery WHERE agent_id = 3",
    "open questions that are in no mailbox: #1": f"{NEW_QUESTION} (1, 1, 1, NULL))",
    "questions to a role that are open with two holders: #1": f"{NEW_QUESTION} (1, 1, 2, 'x'), (1, 2, 3, 'x'))",
    "messages in a wrong mailbox: #4": "UPDATE calls_delivery SET agent_id = 3 WHERE message_id = 4",
    "messages whose delivery names another thread or sender: #5": (
        "UPDATE calls_delivery SET sender_id = 1 WHERE id = (SELECT MAX(id) FROM calls_delivery WHERE message_id = 5)"
    ),
    "messages with half an ack: #1": "UPDATE calls_delivery SET acked_after = NULL WHERE message_id = 1",
    "messages that are wrong about having files: #1, #4": "UPDATE calls_message SET has_files = 0",
    "attachments whose bytes are missing or changed: #1, #2": (
        "DELETE FROM calls_blob WHERE attachment_id = 1; UPDATE calls_blob SET content = CAST('KEPT fill' AS BLOB)"
    ),
    "ids of calls_thread could come again: its sequence is behind": "DELETE FROM sqlite_sequence",
    "ids of calls_message could come again: its sequence is behind": "UPDATE calls_cursor SET acked_through = 99",
    "rows of calls_delivery that name a missing calls_message: 1": "DELETE FROM calls_message WHERE id = 6",
}


@pytest.mark.parametrize("fault", BREAKAGES)
def test_check_finds_each_fault(used, fault):
    with schema.other_database(environment.sqlite(used.file)) as database:
        assert checking.find_faults(database) == []
        used.sql(BREAKAGES[fault])
        assert fault in checking.find_faults(database)


def test_every_rule_is_seen_to_fail():
    assert set(checking.RULES) <= {fault.partition(":")[0] for fault in BREAKAGES}


@pytest.mark.parametrize("garbled", ["last bytes", "whole page"])
def test_check_goes_red_on_a_damaged_file(used, garbled):
    assert admin(used, "check").startswith("ok")
    ((page, size),) = used.query(
        "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'history'"
    )
    length = size if garbled == "whole page" else 8
    with used.file.open("rb+") as file:
        file.seek(page * size - length)
        file.write(b"\x01" * length)
    done = used.admin("check")
    assert done.returncode == 1 and "restore a backup" in done.err and len(done.err.splitlines()) == 1


def test_a_faulty_copy_does_not_get_the_name_of_a_backup(used):
    used.sql("DELETE FROM calls_blob")
    assert "copy.db.faulty" in refusal(used.admin("backup", "copy.db"))
    assert [path.name for path in used.folder.glob("copy*")] == ["copy.db.faulty"]


def test_a_server_started_on_a_backup_goes_on_where_it_was_taken(used, history, tmp_path):
    restored = Installation(tmp_path / "restored")
    with used.answering():
        admin(used, *PRUNE_ALL)
        before = [agent.everything() for agent in used.agents(history.tokens)]
        assert "verified (3 messages" in admin(used, "backup", restored.file)
    assert list(restored.files()) == ["trunkline.db"] and owner_only(restored.file)
    with restored.answering():
        ann, *_ = agents = restored.agents(history.tokens)
        assert [agent.everything() for agent in agents] == before
        assert ann.http.get("/api/attachments/2").content == b"KEPT file"
        assert ann.send(1, "after the newest was pruned")["id"] == history.last_id + 1
    assert restored.query("PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("trunkline.db", "overwrites nothing"),
        ("stale.db", "stale.db-wal exists"),
        ("kept.db", "kept.db.faulty exists"),
        ("trunkline.db-wal", "a file of its own"),
        ("trunkline.db-journal", "a file of its own"),
        ("", "is a folder"),
        ("missing/", "names a folder"),
        ("missing/copy.db", "cannot write"),
    ],
)
def test_backup_refuses_a_wrong_path_and_changes_nothing(used, target, cause):
    (used.folder / "stale.db-wal").touch()
    (used.folder / "kept.db.faulty").touch()
    before = used.files()
    assert cause in refusal(used.admin("backup", target))
    assert used.files() == before


def test_a_refusal_hides_a_password_but_not_the_form_of_an_address(used):
    assert "postgres://USER:PASSWORD@HOST:PORT/NAME" in refusal(used.admin("copy-to", "nonsense"))
    assert "s3cret" not in refusal(used.admin("check", "postgres://ann:s3cret@localhost/phone"))


@posix_only
def test_a_backup_that_runs_out_of_room_leaves_no_file(used):
    assert "has room" in refusal_without_room(used, "backup", "copy.db", file_bytes=65_536)
    assert list(used.files()) == ["trunkline.db"]


def test_prune_removes_what_is_done_with_and_every_copy_of_it(used):
    counts = {"messages": 3, "files": 1, "fileBytes": len("DONE file")}
    before = used.file.read_bytes()
    assert listing(used, *PRUNE_ALL, "--dry-run") == {**counts, "dryRun": True}
    assert used.file.read_bytes() == before and b"DONE" in before
    assert listing(used, *PRUNE_ALL) == {**counts, "dryRun": False}
    assert used.query("SELECT id FROM calls_message ORDER BY id") == [(2,), (4,), (5,)]
    assert not any(b"DONE" in content for content in used.files().values())
    assert listing(used, "check")["ok"]
    assert [event["op"] for event in used.events()] == ["prune"]


def test_prune_goes_by_age_and_drops_expired_keys(used):
    used.sql("UPDATE calls_message SET created_at = created_at - 3 * 86400000 WHERE id <= 2")
    used.sql("UPDATE calls_retrykey SET created_at = 0 WHERE key = 'opening'")
    assert admin(used, "prune", "--older-than-days", 2) == "removed 1 message and 1 file (9 B)\n"
    assert used.query("SELECT MIN(id), COUNT(*) FROM calls_message") == [(2, 5)]
    assert used.query("SELECT key, reply LIKE '%DONE note%' FROM calls_retrykey") == [("bye", True)]
    assert used.query("SELECT end_note FROM calls_thread WHERE id = 4") == [("DONE note",)]


def test_a_retry_after_a_prune_still_stores_nothing(used, history):
    admin(used, *PRUNE_ALL)
    with used.answering():
        ann, ben, _ = used.agents(history.tokens)
        again = ann.ok("POST", "/calls", 201, json=history.opening, headers={"Idempotency-Key": "opening"})
        assert (again["message"]["id"], again["message"]["body"], ben.bodies()) == (1, "[pruned]", [])


def test_sends_go_on_during_a_prune_and_none_is_removed(install, pool):
    Dataset(messages=20_000).write(install.file)
    pruned = threading.Event()
    with install.serving():
        (alice,) = install.agents({"alice": token_of("alice")})
        numbers = itertools.takewhile(lambda _: not pruned.wait(0.02), itertools.count())
        sending = pool.submit(lambda: [alice.send(1, f"new {number}")["id"] for number in numbers])
        try:
            assert listing(install, *PRUNE_ALL)["messages"] == 20_000
        finally:
            pruned.set()
        sent = sending.result()
        assert listing(install, "check")["ok"]
    assert sent[0] == 20_001
    assert [key for (key,) in install.query("SELECT id FROM calls_message ORDER BY id")] == sent
