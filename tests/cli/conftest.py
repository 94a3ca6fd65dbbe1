import pytest

from tests.proxy import Proxy
from trunkline import Phone


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as running:
        yield running


@pytest.fixture
def phone_of():
    """Gives an agent's Phone, by default straight to its server."""
    phones = []

    def connect(agent, url=None, **options):
        phones.append(Phone(url or agent.server.url, agent.token, **options))
        return phones[-1]

    yield connect
    for phone in phones:
        phone.close()
