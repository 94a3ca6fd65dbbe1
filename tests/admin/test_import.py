import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from benchmarks.dataset import Dataset
from tests.admin.support import (
    DATA,
    PATIENCE,
    RECORDED,
    admin,
    exported,
    launch,
    listing,
    owner_only,
    posix_only,
    refusal,
    refusal_without_room,
    run_together,
)
from tests.local import Installation

LATE_MESSAGE = "INSERT INTO messages VALUES (12, 1, 'alice', 'bob', 'only in the WAL', 'message', 1)"


def dump(file):
    with closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


def backups(install):
    return sorted(install.folder.glob("*0.2-backup*"))


def test_it_happens_once_after_a_backup_and_leaves_a_sound_database(old):
    before = dump(old.file)
    errors = run_together(old, [("add", name) for name in ("ann", "ben", "cal")])
    (backup,) = backups(old)
    assert sum(str(backup) in error for error in errors) == 1
    assert dump(backup) == before and owner_only(backup)
    assert not list(old.folder.glob("*import*"))
    assert len(listing(old, "list")["agents"]) == 4 + 3
    assert listing(old, "check") == {"ok": True, "faults": []}


def test_an_earlier_backup_is_not_overwritten(old):
    earlier = old.folder / "trunkline.db.0.2-backup"
    earlier.write_text("earlier")
    admin(old, "list")
    assert earlier.read_text() == "earlier" and len(backups(old)) == 2


def test_a_second_try_on_the_same_file_adds_no_backup(old):
    admin(old, "list")
    assert "imported" in old.holding(DATA / "0.2.db").admin("list").err
    assert len(backups(old)) == 1


def test_acked_mail_counts_as_shown_and_unacked_mail_does_not(old):
    receipts = [message["receipts"] for message in exported(old, 1)]
    assert receipts == [{"bob": "acked"}, {"alice": "acked"}, {"bob": "queued"}, {"bob": "queued"}]


def test_it_is_refused_while_an_idle_process_has_the_file_open(old):
    before = dump(old.file)
    with closing(sqlite3.connect(old.file)) as running:
        running.executescript("PRAGMA journal_mode=WAL; SELECT * FROM agents")
        assert "still has it open" in refusal(old.run("admin", "list"))
    assert dump(old.file) == before and not backups(old)


def test_what_a_killed_server_left_in_its_wal_is_imported_and_backed_up(old, tmp_path):
    killed = Installation(tmp_path / "killed")
    with closing(sqlite3.connect(old.file)) as running:
        running.executescript(f"PRAGMA journal_mode=WAL; {LATE_MESSAGE}")
        for suffix in ("", "-wal"):
            shutil.copyfile(f"{old.file}{suffix}", f"{killed.file}{suffix}")
    assert exported(killed, 1)[-1]["body"] == "only in the WAL"
    assert dump(*backups(killed)) == dump(old.file)


def test_odd_rows_do_not_stop_it(old):
    old.sql(
        """
        PRAGMA journal_mode=DELETE; PRAGMA page_size=8192; VACUUM; PRAGMA journal_mode=WAL;
        INSERT INTO agents VALUES ('', 'a', NULL, 1, 1), ('operator', 'b', CAST(x'610062' AS TEXT), 1, 1),
            ('Alice', 'c', NULL, 1, 1), ('two words' || char(27), 'd', NULL, 1.5, 1);
        INSERT INTO invites VALUES (3, 'e', 'Bad Name', 9e999, NULL, NULL, 1), (4, 'f', '', -0.5, 'left', 2, 1);
        INSERT INTO cursors VALUES ('never-wrote', 3);
        INSERT INTO messages VALUES (12, 1, 'alice', 'bob', CAST(x'61eda080' AS TEXT), 'message', 1),
            (13, 1, 'alice', 'bob', char(65535) || '0', 'message', 1),
            (14, 9, 'left', 'bob', 'no thread', 'message', 1);
        UPDATE threads SET status = 'ended', endedAt = NULL WHERE id = 5;
        """
    )
    assert "two words\\x1b  lastSeen=" in admin(old, "list")
    assert "#3  expires=9999-12-31T23:59:59.999Z  name=Bad Name" in admin(old, "invites")
    assert listing(old, "check")["faults"] == []
    with old.answering():
        (bob,) = old.agents({"bob": RECORDED["tokens"]["bob"]})
        assert bob.bodies()[-3:] == ["a\ufffd\ufffd\ufffd", "\uffff0", "no thread"]
        assert {"name": "operator", "status": "a\0b"} in bob.everything()["phonebook"]
        assert admin(old, "revoke", "Alice") == 'agent "Alice" revoked\n'
        assert "alice  lastSeen" in admin(old, "list")


def test_ids_of_deleted_rows_do_not_come_again_and_a_gone_name_inherits_nothing(old):
    old.sql("UPDATE sqlite_sequence SET seq = 100")
    with old.answering():
        (bob,) = old.agents({"bob": RECORDED["tokens"]["bob"]})
        successor = old.added("gone")
        assert successor.bodies() == [] and successor.threads("all") == []
        opened = bob.call(successor, body="hello")
    assert (opened["thread"]["id"], opened["message"]["id"], listing(old, "invite")["id"]) == (101, 101, 101)


def test_a_failure_leaves_the_original_and_nothing_else(old):
    old.sql("ALTER TABLE messages DROP COLUMN body")
    before = old.file.read_bytes()
    assert "still 0.2's" in refusal(old.admin("list"))
    assert old.file.read_bytes() == before
    assert set(old.files()) <= {"trunkline.db", "trunkline.db.lock"}


@posix_only
def test_running_out_of_room_leaves_the_original(old):
    before = old.file.read_bytes()
    assert "needs free space" in refusal_without_room(old, "list", file_bytes=len(before) + 4096)
    assert old.file.read_bytes() == before
    assert listing(old, "check")["ok"]


@posix_only
@pytest.mark.parametrize("moment", [".import-new", ".0.2-backup"])
def test_a_kill_in_the_middle_loses_nothing(install, moment):
    Dataset(messages=30_000).write(install.file)
    importing = launch(install, "tail", stdout=subprocess.DEVNULL)
    deadline = time.monotonic() + PATIENCE
    while (
        not (install.folder / f"trunkline.db{moment}").exists() and not backups(install) and time.monotonic() < deadline
    ):
        time.sleep(0.001)
    importing.kill()
    importing.communicate()
    assert listing(install, "check")["ok"]
    assert install.query("SELECT COUNT(*), MAX(message_id) FROM calls_delivery") == [(30_000, 30_000)]
    assert not list(install.folder.glob("*import*"))
