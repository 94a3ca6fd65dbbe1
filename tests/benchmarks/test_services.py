import pytest

from benchmarks.services import Postgres, Redis

pytestmark = pytest.mark.cluster


def test_postgres_keeps_its_port_and_data_through_a_kill_and_a_stop():
    import psycopg

    with Postgres() as postgres:
        url = postgres.new_database()
        assert url != postgres.new_database()
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7 AS value")
        for end in (postgres.kill, postgres.stop):
            with psycopg.connect(url, autocommit=True) as held:
                end()
                with pytest.raises(psycopg.OperationalError):
                    held.execute("SELECT 1")
            postgres.start()
            with psycopg.connect(url) as connection:
                assert connection.execute("SELECT value FROM kept").fetchall() == [(7,)]
    assert not postgres.folder.exists()


def test_redis_comes_back_on_its_port():
    import redis

    with Redis() as service, redis.Redis.from_url(service.url) as client:
        for end in (service.kill, service.stop):
            end()
            with pytest.raises(redis.ConnectionError):
                client.ping()
            service.start()
            assert client.ping()
