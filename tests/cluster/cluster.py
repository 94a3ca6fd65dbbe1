"""Two real servers on a PostgreSQL and a Redis of their own, and ways to break each."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.rig import Agent, Server, eventually, free_port

PATIENCE = 60
_serial = itertools.count(1)


class Cluster:
    def __init__(self, folder, postgres, redis):
        self.postgres, self.redis, self.database = postgres, redis, postgres.new_database()
        self.servers = self.one, self.two = [self.new_server(folder / name) for name in ("one", "two")]

    def new_server(self, folder):
        folder.mkdir()
        settings = {"TRUNKLINE_DB": self.database, "TRUNKLINE_REDIS": self.redis.url, "TRUNKLINE_RATE_LIMIT": "0"}
        return Server(folder, TRUNKLINE_METRICS_PORT=str(free_port()), **settings)

    def __enter__(self):
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Server.start, self.servers))
            self.settle()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()

    def settle(self):
        """Waits until both servers have both services."""
        for server, gauge in itertools.product(self.servers, ("trunkline_database_up", "trunkline_redis_up")):
            assert reaches(server, gauge, 1), log_of(server)
            assert eventually(server.healthy, PATIENCE)

    def query(self, sql):
        return self.one.query(sql)

    def agent(self, server):
        name = f"member-{next(_serial)}"
        return Agent(server, name, server.enrol(name))

    def deadlocks(self):
        """From the log, which outlives a crash."""
        return (self.postgres.folder / "output.log").read_text().count("deadlock detected")

    @contextmanager
    def without(self, part):
        """Kills a server or a service, and starts it again afterwards."""
        part.kill()
        try:
            yield
        finally:
            part.start()
            self.settle()

    @contextmanager
    def frozen(self, part):
        """Its connections stay open, and nothing answers on them."""
        (parent,) = (child for child in psutil.Process().children() if _listens(child, part.port))
        parent.send_signal(signal.SIGSTOP)
        children = parent.children()
        try:
            _signal_all(children, signal.SIGSTOP)
            yield
        finally:
            _signal_all([parent, *children], signal.SIGCONT)
            self.settle()

    @contextmanager
    def slow_commits(self, condition, seconds):
        """A message that meets the SQL `condition` has its id for that long before it can commit."""
        self.query(
            f"CREATE FUNCTION dawdle() RETURNS trigger AS $$ BEGIN PERFORM pg_sleep({seconds}); RETURN NULL; END $$"
            " LANGUAGE plpgsql; CREATE TRIGGER dawdle AFTER INSERT ON calls_message"
            f" FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION dawdle()"
        )
        yield
        self.query("DROP FUNCTION dawdle CASCADE")


def _listens(process, port):
    try:
        return any(link.status == psutil.CONN_LISTEN and link.laddr.port == port for link in process.net_connections())
    except psutil.Error:
        return False


def _signal_all(processes, number):
    for process in processes:
        try:
            process.send_signal(number)
        except psutil.NoSuchProcess:
            continue


def via(server, agent):
    """The same agent, talking to another server."""
    return Agent(server, agent.name, agent.token)


def log_of(server):
    return Path(server.folder, "server.log").read_text()


def metrics(server):
    """Values by name, or by name and label values: metrics(server)["trunkline_operation_seconds_count", "send"]."""
    url = f"http://127.0.0.1:{server.env['TRUNKLINE_METRICS_PORT']}/metrics"
    text = httpx.get(url, trust_env=False, verify=False, timeout=PATIENCE).raise_for_status().text
    return {
        (sample.name, *dict(sorted(sample.labels.items())).values()) if sample.labels else sample.name: sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def reaches(server, metric, value):
    return eventually(lambda: metrics(server).get(metric) == value, PATIENCE)


def park(pool, agent, request=lambda agent: agent.inbox(25_000)):
    """Starts a request that waits, and gives its future once it is the one that is parked on its server."""
    assert reaches(agent.server, "trunkline_parked_polls", 0)
    future = pool.submit(request, agent)
    assert reaches(agent.server, "trunkline_parked_polls", 1)
    return future
