import itertools
import re

import pytest

from tests.console.support import Console, secret_in
from tests.rig import Agent, Server

_serial = itertools.count(1)


@pytest.fixture(scope="package")
def exchange(tmp_path_factory):
    """A server of these tests' own, because the console shows everybody's calls."""
    running = Server(tmp_path_factory.mktemp("exchange"), TRUNKLINE_RATE_LIMIT="0").start()
    yield running
    running.kill()


@pytest.fixture(scope="package")
def console(exchange):
    with Console(exchange) as running:
        yield running.sign_in()


@pytest.fixture
def hire(exchange, console):
    """Makes new agents by the console's invites, which is quicker than starting `admin add`."""
    hired = []

    def hire(name=None):
        name = name or f"agent-{next(_serial):03}"
        code = secret_in(console.post("/invites/new", name=name, ttlHours=1).text).split()[-1]
        token = console.http.post(f"{exchange.url}/api/register", json={"inviteCode": code}).json()["token"]
        hired.append(Agent(exchange, name, token))
        return hired[-1]

    yield hire
    for agent in hired:
        agent.http.close()


@pytest.fixture
def empty_inbox(exchange, console):
    """Leaves nothing waiting for the person."""
    yield
    while waiting := re.findall(r'<li id="needs-(\d+)"', console.get("/")):
        for key in waiting:
            console.post(f"/needs-you/{key}/reply", body="done")
            console.post(f"/needs-you/{key}/dismiss")


@pytest.fixture
def caller(hire):
    return hire()


@pytest.fixture
def callee(hire):
    return hire()
