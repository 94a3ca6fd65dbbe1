import pytest

from tests.onboarding.machine import InProcessMachine, Machine
from tests.proxy import Proxy


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.shut_down()


@pytest.fixture
def in_process_machine(tmp_path):
    return InProcessMachine(tmp_path)


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as running:
        yield running


@pytest.fixture
def bobs_machine(machine, bob, proxy):
    """Bob has joined through the proxy, which passes everything on until a test says otherwise."""
    machine.join(bob, proxy.url)
    proxy.requests.clear()
    return machine
