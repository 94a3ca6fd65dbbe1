import os
from types import SimpleNamespace

import psutil
import pytest

from tests.rig import INHERITED, eventually
from trunkline import local
from trunkline.identity import machine


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """This process has an empty home folder as its current one, and none of the user's variables."""
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    for name in set(os.environ) - set(INHERITED) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def unseated(office, monkeypatch):
    """A laptop on which the user-level `setup` has not run."""
    from tests.identity.stand_in import Laptop

    return Laptop(office, monkeypatch)


@pytest.fixture
def laptop(unseated):
    return unseated.switch_on()


@pytest.fixture
def local_server(home):
    """It is switched on as by `setup`, and is not running yet."""
    local.enable()
    machine.switch_on()
    yield SimpleNamespace(kill=_kill_local_server)
    local.disable()


def _kill_local_server():
    psutil.Process(local.running().pid).kill()
    assert eventually(lambda: not local.running())
