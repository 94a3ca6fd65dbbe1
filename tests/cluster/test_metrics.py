"""Metrics, on SQLite and on PostgreSQL."""

import socket
import time

import pytest

from tests.cluster.cluster import metrics, park, reaches
from tests.rig import Server, free_port

OPERATIONS = "trunkline_operations_total"
SECONDS = "trunkline_operation_seconds"
BACKLOG, OLDEST = "trunkline_backlog_messages", "trunkline_oldest_unacked_seconds"


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    on_sqlite = request.param == "sqlite"
    database = str(folder / "trunkline.db") if on_sqlite else request.getfixturevalue("postgres").new_database()
    running = Server(folder, TRUNKLINE_DB=database, TRUNKLINE_METRICS_PORT=str(free_port())).start()
    yield running
    running.kill()


@pytest.fixture(scope="module")
def pair(server):
    return server.agent(), server.agent()


def test_operations_are_counted_by_surface_and_outcome(server, pair):
    alice, bob = pair
    alice.ok("PATCH", "/agents/me", json={"status": "a private matter"})
    alice.ok("PATCH", "/agents/me", 422, json={"status": 1})
    bob.tool("checkin")
    bob.tool("checkin")
    alice.ok("GET", "/inbox", 401, headers={"Authorization": "Bearer tl_wrong"})
    found = metrics(server)
    assert found[OPERATIONS, "checkin", "ok", "http"] == 1
    assert found[OPERATIONS, "checkin", "VALIDATION_ERROR", "http"] == 1
    assert found[OPERATIONS, "checkin", "ok", "mcp"] == 2
    assert found[OPERATIONS, "auth", "UNAUTHORIZED", "http"] == 1
    assert found[f"{SECONDS}_count", "checkin"] == 4
    assert not any(text in str(found) for text in (alice.name, alice.token, "private"))


def test_a_parked_poll_is_counted_and_its_wait_is_not_latency(server, pair, pool):
    alice, bob = pair
    began = time.monotonic()
    parked = park(pool, bob, lambda bob: bob.ok("GET", "/inbox/summary", params={"waitMs": 25_000}))
    time.sleep(1.5)
    alice.call(bob, body="wake up")
    parked.result()
    took = time.monotonic() - began
    bob.reset()
    assert reaches(server, "trunkline_parked_polls", 0)
    assert metrics(server)[f"{SECONDS}_sum", "summary"] < took - 1


def test_the_backlog_is_the_unacked_mail_of_living_agents(server, pair):
    (alice, bob), leaver = pair, server.agent()
    assert (metrics(server)[BACKLOG], metrics(server)[OLDEST]) == (0, 0)
    first = alice.call(bob, body="first", also=[leaver.name])["message"]
    time.sleep(0.2)
    alice.send(first["threadId"], "second")
    earliest, found, latest = time.time(), metrics(server), time.time()
    assert found[BACKLOG] == 4
    assert earliest - 0.01 <= first["createdAt"] / 1000 + found[OLDEST] <= latest + 0.01
    server.run("admin", "revoke", leaver.name)
    assert metrics(server)[BACKLOG] == 2
    bob.reset()
    assert (metrics(server)[BACKLOG], metrics(server)[OLDEST]) == (0, 0)


def test_without_redis_there_is_no_gauge_for_it(server):
    found = metrics(server)
    assert found["trunkline_database_up"] == 1
    assert "trunkline_redis_up" not in found


def test_the_agents_port_has_no_metrics(pair):
    assert pair[0].http.get("/metrics").status_code == 404


def test_a_metrics_port_that_is_in_use_gives_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        done = Server(tmp_path, TRUNKLINE_METRICS_PORT=str(squatter.getsockname()[1])).run("serve")
    (line,) = done.err.splitlines()
    assert done.returncode == 1
    assert "TRUNKLINE_METRICS_PORT" in line


def test_the_agents_port_is_refused_as_the_metrics_port(tmp_path):
    server = Server(tmp_path)
    done = server.run("serve", TRUNKLINE_METRICS_PORT=str(server.port))
    (line,) = done.err.splitlines()
    assert done.returncode == 1
    assert "TRUNKLINE_METRICS_PORT" in line
