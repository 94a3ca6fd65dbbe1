import os

import pytest

from tests.rig import INHERITED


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
