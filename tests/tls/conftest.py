import pytest

from tests.onboarding.machine import InProcessMachine


@pytest.fixture(autouse=True)
def own_databases(django_db_blocker):
    """These tests open databases of their own, which pytest-django would forbid."""
    with django_db_blocker.unblock():
        yield


@pytest.fixture
def machine(tmp_path):
    return InProcessMachine(tmp_path)
