"""The crash test's load over two servers, while a server, Redis and PostgreSQL are killed in turn."""

import pytest

from tests.crash.checks import Guarantee
from tests.crash.run import run_under

pytestmark = pytest.mark.cluster

MESSAGES_PER_STEP = 50


@pytest.fixture(scope="module")
def run(cluster):
    def havoc(load, wiretap):
        for server in cluster.servers:
            for part in (server, cluster.redis):
                load.wait_for_messages(MESSAGES_PER_STEP)
                with cluster.without(part):
                    load.wait_for_messages(MESSAGES_PER_STEP)
            load.wait_for_messages(MESSAGES_PER_STEP)
            wanted = wiretap.counts["503"] + 10
            with cluster.without(cluster.postgres):
                load.wait_until(lambda wanted=wanted: wiretap.counts["503"] >= wanted, "refusals")
        load.wait_for_messages(MESSAGES_PER_STEP)

    # Without the mailbox locks, later ids would overtake these.
    with cluster.slow_commits("NEW.id % 20 = 0", 0.1):
        return run_under(havoc, cluster.servers)


class TestTwoServers(Guarantee):
    def test_both_servers_took_sends(self, run, cluster):
        for server in cluster.servers:
            assert any(event["op"] == "send" and event["outcome"] == "ok" for event in server.events())

    def test_postgres_recovered_from_crashes_and_met_no_deadlock(self, run, cluster):
        assert "automatic recovery in progress" in (cluster.postgres.folder / "output.log").read_text()
        assert cluster.deadlocks() == 0
