import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock

from tests.admin.support import MANAGE, admin, listing, owner_only, posix_only, refusal, run_together
from tests.local import Installation


def test_the_database_its_wal_and_the_event_log_are_for_their_owner_only(install):
    with install.serving():
        install.agent("ann")
        names = ("trunkline.db", "trunkline.db-wal", "trunkline.db.lock", "events.jsonl")
        assert all(owner_only(install.folder / name) for name in names)


@pytest.mark.parametrize("command", ["migrate", "showmigrations"])
def test_a_database_that_one_of_djangos_commands_makes_is_private_too(install, command):
    install.command = MANAGE
    assert install.run(command).returncode == 0
    assert owner_only(install.file)
    admin(install, "add", "ann")


@posix_only
def test_a_file_that_exists_keeps_its_mode(install):
    install.file.touch()
    install.file.chmod(0o660)
    admin(install, "add", "ann")
    assert install.file.stat().st_mode & 0o777 == 0o660


def test_processes_that_start_together_migrate_once(install):
    names = ["ann", "ben", "cal", "dee"]
    run_together(install, [("add", name) for name in names])
    assert [agent["name"] for agent in listing(install, "list")["agents"]] == names
    assert install.query("SELECT COUNT(*) FROM django_migrations GROUP BY app, name HAVING COUNT(*) > 1") == []


def test_a_current_database_opens_without_any_lock(used):
    with FileLock(f"{used.file}.lock"), closing(sqlite3.connect(used.file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "ann" in used.run("admin", "list").out


def test_a_locked_database_gives_one_line(used):
    with closing(sqlite3.connect(used.file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "another program holds it" in refusal(used.run("admin", "add", "dee"))


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE recipes (name)",
        "PRAGMA journal_mode=WAL; CREATE TABLE messages (text)",
        "CREATE TABLE django_migrations (app, name); INSERT INTO django_migrations VALUES ('blog', '0001_initial')",
    ],
)
def test_the_database_of_another_program_is_refused_untouched(install, script):
    install.sql(script)
    before = install.files()
    assert "another program" in refusal(install.admin("add", "ann"))
    assert install.files() == before


def test_the_wal_of_another_program_is_not_folded_in(install, tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.executescript("PRAGMA journal_mode=WAL; CREATE TABLE recipes (name)")
        for suffix in ("", "-wal"):
            shutil.copyfile(tmp_path / f"theirs.db{suffix}", f"{install.file}{suffix}")
    before = install.files()
    assert "another program" in refusal(install.run("serve"))
    assert {name: install.files()[name] for name in before} == before


def test_a_newer_release_is_refused_untouched(used):
    used.sql("INSERT INTO django_migrations (app, name, applied) VALUES ('calls', '9999_future', '2099-01-01')")
    before = used.files()
    assert "newer release" in refusal(used.admin("list"))
    assert "newer release" in refusal(used.run("serve"))
    assert used.files() == before


@pytest.mark.parametrize("content", [b"\n", b"my notes\n" * 500], ids=["one byte", "text"])
def test_a_file_that_is_no_database_is_refused_untouched(install, content):
    install.file.write_bytes(content)
    assert "not a database" in refusal(install.admin("list"))
    assert install.files() == {"trunkline.db": content}


@pytest.mark.parametrize(
    ("path", "cause"), [("missing/x.db", "there is no folder"), (".", "is not a file"), ("x" * 300, "cannot write")]
)
def test_a_wrong_path_gives_one_line_and_creates_nothing(install, path, cause):
    line = refusal(install.admin("list", TRUNKLINE_DB=path))
    assert cause in line and "TRUNKLINE_DB" in line
    assert install.files() == {}


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="modes do not bind this user")
def test_an_unwritable_folder_gives_one_line(install):
    install.folder.chmod(0o500)
    assert "cannot write" in refusal(install.admin("list"))


def test_a_path_may_hold_what_a_uri_would_read(tmp_path):
    install = Installation(tmp_path / "50% of #1 é")
    admin(install, "add", "ann")
    assert install.query("SELECT name FROM phonebook_agent") == [("ann",)]


@pytest.mark.parametrize(
    "args",
    [("backup", "copy.db"), ("check",), ("prune", "--older-than-days", 1), ("status",), ("pause", "bob"), ("tail",)],
)
def test_verbs_for_the_data_do_not_succeed_on_a_database_that_is_not_there(install, args):
    assert "there is no database" in refusal(install.admin(*args))
    assert install.files() == {}
