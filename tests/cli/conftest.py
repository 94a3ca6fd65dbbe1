from functools import partialmethod
from pathlib import Path

import pytest

from tests.in_process import Office
from tests.local import run_here
from tests.proxy import Proxy
from tests.rig import INSTALLED, Agent
from trunkline import Phone


@pytest.fixture(autouse=True)
def commands_run_here(monkeypatch):
    """Tests that need a real server still run its commands here, unless they use `support.in_a_process`."""

    def cli(agent, *args, stdin=b"", **env):
        return run_here(args, env={**agent.server.env, **agent.env, **env}, cwd=agent.server.folder, stdin=stdin)

    monkeypatch.setattr(Agent, "cli", cli)


@pytest.fixture(autouse=True)
def the_command_is_on_the_path(monkeypatch):
    monkeypatch.setattr(Office, "cli", partialmethod(Office.cli, PATH=str(Path(INSTALLED).parent)))


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as running:
        yield running


@pytest.fixture
def phone_of():
    """Gives an agent's Phone, by default straight to its server."""
    phones = []

    def connect(agent, url=None, **options):
        phones.append(Phone(url or agent.env["TRUNKLINE_URL"], agent.token, **options))
        return phones[-1]

    yield connect
    for phone in phones:
        phone.close()
