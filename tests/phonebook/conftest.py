import pytest

from tests.phonebook.seating import Machine


@pytest.fixture
def laptop(office):
    return Machine(office, "laptop")


@pytest.fixture
def desktop(office):
    return Machine(office, "desktop")
