import json

import pytest

from benchmarks.services import Postgres
from tests.admin.support import RECORDED, admin, launch, listing, refusal, run_together
from tests.local import Installation
from tests.rig import free_port

pytestmark = pytest.mark.cluster
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as service:
        yield service


@pytest.fixture
def url(postgres):
    return postgres.new_database().replace("@", ":hunter2@")


@pytest.fixture
def cluster(tmp_path, url):
    return Installation(tmp_path / "cluster", url)


def connect(url):
    import psycopg

    return psycopg.connect(url)


def sql(url, statement):
    with connect(url) as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else []


def test_processes_that_start_together_migrate_once(cluster, url):
    run_together(cluster, [("add", name) for name in ("ann", "ben", "cal", "dee")])
    assert sql(url, "SELECT COUNT(*) FROM phonebook_agent") == [(4,)]
    assert sql(url, "SELECT 1 FROM django_migrations GROUP BY app, name HAVING COUNT(*) > 1") == []


def test_other_programs_and_newer_releases_are_refused_untouched(cluster, used, url):
    sql(url, "CREATE TABLE recipes (name text)")
    assert "another program" in refusal(cluster.admin("list"))
    assert "another program" in refusal(used.admin("copy-to", url))
    assert sql(url, TABLES) == [("recipes",)]
    sql(url, "DROP TABLE recipes")
    admin(cluster, "list")
    sql(url, "INSERT INTO django_migrations (app, name, applied) VALUES ('calls', '9999_future', now())")
    line = refusal(cluster.admin("add", "ann"))
    assert "newer release" in line and "hunter2" not in line
    assert sql(url, "SELECT 1 FROM phonebook_agent") == []


def test_an_unreachable_database_gives_one_line_without_the_password(used, url):
    for address in (f"postgres://me:hunter2@127.0.0.1:{free_port()}/x", f"{url}_missing"):
        for done in (used.admin("list", TRUNKLINE_DB=address), used.admin("copy-to", address)):
            assert "cannot reach postgres://127.0.0.1" in refusal(done) and "hunter2" not in done.err


def test_a_database_in_another_encoding_is_refused(postgres, install):
    import psycopg

    with psycopg.connect(postgres.url, autocommit=True) as database:
        database.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    address = postgres.url.removesuffix("postgres") + "latin"
    assert "not UTF-8" in refusal(install.admin("list", TRUNKLINE_DB=address))


def test_copy_to_keeps_mail_files_tokens_and_ids(used, cluster, url, history):
    admin(used, "prune", "--older-than-days", 0)
    with used.serving():
        before = [agent.everything() for agent in used.agents(history.tokens)]
        assert "stop the server" in refusal(used.admin("copy-to", url))
    assert sql(url, TABLES) == []
    copied = admin(used, "copy-to", url)
    assert "4 agents and 3 messages" in copied and "hunter2" not in copied
    assert listing(cluster, "check") == {"ok": True, "faults": []}
    with cluster.serving():
        ann, *_ = agents = cluster.agents(history.tokens)
        assert [agent.everything() for agent in agents] == before
        assert ann.http.get("/api/attachments/2").content == b"KEPT file"
        assert ann.send(1, "after the newest was pruned")["id"] == history.last_id + 1
        assert [lease["holder"] for lease in ann.ok("GET", "/leases")["leases"]] == ["ben"]
        ann.ok("POST", "/register", 201, json={"name": "newcomer", "inviteCode": history.invite})
    assert "is not empty" in refusal(used.admin("copy-to", url))


def test_a_file_of_0_2_reaches_postgres_with_its_nul(old, cluster, url):
    admin(old, "copy-to", url)
    with cluster.serving():
        views = RECORDED["views"]
        agents = cluster.agents({name: RECORDED["tokens"][name] for name in views})
        assert {agent.name: agent.everything() for agent in agents} == views


def test_a_copy_that_fails_leaves_nothing(used, url):
    used.sql("UPDATE calls_message SET created_at = 'soon' WHERE id = 6")
    assert "nothing was copied" in refusal(used.admin("copy-to", url))
    assert sql(url, TABLES) == []


def test_a_copy_that_reads_back_changed_is_undone(used, cluster, url):
    admin(cluster, "list")
    sql(
        url,
        "CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN NEW.body = upper(NEW.body); RETURN NEW; END';"
        "CREATE TRIGGER shout BEFORE INSERT ON calls_message FOR EACH ROW EXECUTE FUNCTION shout()",
    )
    assert "calls_message came back changed" in refusal(used.admin("copy-to", url))
    assert sql(url, "SELECT 1 FROM phonebook_agent") == []


def test_prune_check_and_backup_there(used, cluster, url):
    admin(used, "copy-to", url)
    assert admin(cluster, "prune", "--older-than-days", 0) == "removed 3 messages and 1 file (9 B)\n"
    assert sql(url, "SELECT 1 FROM calls_retrykey WHERE reply LIKE '%DONE%'") == []
    assert "pg_dump" in refusal(cluster.admin("backup", "copy.db"))
    assert "hunter2" not in admin(cluster, "status") + admin(cluster, "check")
    sql(url, "UPDATE calls_blob SET content = 'other'")
    done = cluster.admin("check")
    assert (done.returncode, done.out) == (1, "attachments whose bytes are missing or changed: #2\n")


def test_tail_misses_no_id_that_commits_late_and_rides_out_a_restart(postgres, used, cluster, url):
    admin(used, "copy-to", url)
    process = launch(cluster, "tail", "--json", "--last", 0)
    try:
        process.stderr.readline()
        with connect(url) as slow:
            slow.execute(
                "INSERT INTO calls_message (thread_id, kind, created_at, has_files, body)"
                " VALUES (2, 'system', 0, false, 'late')"
            )
            admin(cluster, "say", 1, "-m", "overtakes")
            assert json.loads(process.stdout.readline())["body"] == "overtakes"
        assert json.loads(process.stdout.readline())["body"] == "late"
        postgres.stop()
        postgres.start()
        admin(cluster, "say", 1, "-m", "after the restart")
        assert json.loads(process.stdout.readline())["body"] == "after the restart"
    finally:
        process.kill()
        process.communicate()
