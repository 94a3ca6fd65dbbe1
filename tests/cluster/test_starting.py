"""Starting on PostgreSQL and Redis, and failing to."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from benchmarks.services import Redis
from tests.cluster.cluster import PATIENCE, Cluster, log_of, reaches
from tests.rig import Server, eventually

pytestmark = pytest.mark.cluster

PASSWORD = "hunter2/@sesame"
WRONG = "hunter2-sesame"
WITHOUT_MODULE = "import sys; sys.modules[sys.argv.pop(1)] = None; from trunkline.main import main; sys.exit(main())"


@pytest.fixture
def closed_port():
    """Bound, so that nothing else can listen there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, postgres):
    """A cluster, not yet started, whose services really ask for the password."""
    from redis import Redis as Client

    with Redis() as redis:
        cluster = Cluster(tmp_path_factory.mktemp("guarded"), postgres, redis)
        rules = postgres.folder / "data" / "pg_hba.conf"
        rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        name = cluster.database.rpartition("/")[2]
        cluster.query(f"CREATE USER guarded PASSWORD '{PASSWORD}'; ALTER DATABASE {name} OWNER TO guarded")
        cluster.query("SELECT pg_reload_conf()")
        with Client.from_url(redis.url) as client:
            client.config_set("requirepass", PASSWORD)
        for server in cluster.servers:
            server.env |= addresses(cluster, quote(PASSWORD, safe=""))
        yield cluster


def addresses(cluster, password):
    return {
        "TRUNKLINE_DB": cluster.database.replace("//trunkline@", f"//guarded:{password}@"),
        "TRUNKLINE_REDIS": cluster.redis.url.replace("//", f"//:{password}@"),
    }


def one_line(done):
    assert (done.returncode, done.out) == (1, "")
    (line,) = done.err.splitlines()
    assert_no_password(line)
    return line


def assert_no_password(text):
    assert "hunter2" not in text
    assert "sesame" not in text


def test_servers_that_start_together_migrate_once(tmp_path, postgres, redis):
    """The test holds the migration lock until both have found the database empty, and wait for it."""
    import psycopg

    cluster = Cluster(tmp_path, postgres, redis)
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with ThreadPoolExecutor(1) as pool:
        try:
            with psycopg.connect(cluster.database, autocommit=True) as holder:
                holder.execute("SELECT pg_advisory_lock(4747)")
                starting = pool.submit(cluster.__enter__)
                assert eventually(lambda: cluster.query(waiting) == [(2,)], PATIENCE)
            starting.result()
            assert set(cluster.query("SELECT count(*) FROM django_migrations GROUP BY app, name")) == {(1,)}
        finally:
            cluster.__exit__()


def test_no_password_reaches_a_log_or_the_start_up_line(guarded):
    with guarded as cluster:
        alice, bob = map(cluster.agent, cluster.servers)
        alice.call(bob, body="hello")
        status = cluster.one.run("admin", "status")
        with cluster.without(cluster.postgres):
            assert bob.http.get("/api/inbox").status_code == 503
        with cluster.frozen(cluster.redis):
            assert reaches(cluster.two, "trunkline_redis_up", 0)
    assert status.returncode == 0
    assert f"(db: postgres://127.0.0.1:{cluster.postgres.port}/" in log_of(cluster.two)
    assert "the database is unavailable" in log_of(cluster.two)
    for server in cluster.servers:
        assert_no_password(log_of(server) + str(server.events()) + status.out + status.err)


def test_the_password_may_stand_beside_the_url(guarded):
    bare = guarded.database.replace("//trunkline@", "//guarded@")
    assert guarded.one.run("admin", "list", TRUNKLINE_DB=bare, PGPASSWORD=PASSWORD).returncode == 0


@pytest.mark.parametrize("variable", ["TRUNKLINE_DB", "TRUNKLINE_REDIS"])
@pytest.mark.parametrize("password", [WRONG, PASSWORD], ids=["wrong", "not escaped"])
def test_a_bad_password_gives_one_line(guarded, variable, password):
    assert variable in one_line(guarded.one.run("serve", **{variable: addresses(guarded, password)[variable]}))


@pytest.mark.parametrize("verb", [["serve"], ["admin", "list"]], ids=" ".join)
def test_an_unreachable_postgres_gives_one_line(tmp_path, closed_port, verb):
    server = Server(tmp_path, TRUNKLINE_DB=f"postgres://me:{WRONG}@127.0.0.1:{closed_port}/trunkline")
    assert "start PostgreSQL" in one_line(server.run(*verb))


def test_a_database_that_was_never_created_gives_one_line(tmp_path, postgres):
    assert "createdb" in one_line(Server(tmp_path, TRUNKLINE_DB=f"{postgres.url}_missing").run("serve"))


def test_an_unreachable_redis_gives_one_line(tmp_path, postgres, closed_port):
    settings = {"TRUNKLINE_DB": postgres.new_database(), "TRUNKLINE_REDIS": f"redis://:{WRONG}@127.0.0.1:{closed_port}"}
    assert "correct TRUNKLINE_REDIS" in one_line(Server(tmp_path, **settings).run("serve"))


@pytest.mark.parametrize("module", ["psycopg", "channels_redis"])
def test_a_missing_extra_gives_one_line(tmp_path, postgres, redis, module):
    command = [sys.executable, "-c", WITHOUT_MODULE, module]
    server = Server(tmp_path, command, TRUNKLINE_DB=postgres.new_database(), TRUNKLINE_REDIS=redis.url)
    assert '".[cluster]"' in one_line(server.run("serve"))
