import pytest

from tests.local import Installation
from tests.rig import new_postgres_database
from tests.upgrade.released import load_database, recorded

KINDS = ["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)]


def installation(folder, kind):
    made = Installation(folder, new_postgres_database() if kind == "postgresql" else None)
    load_database(made.env["TRUNKLINE_DB"])
    made.known = recorded(kind)
    return made


@pytest.fixture(params=KINDS)
def released(request, tmp_path, django_db_blocker):
    """The release's database, on each kind, which today's code has not opened yet. `.known` is its data/KIND.json."""
    with django_db_blocker.unblock():
        yield installation(tmp_path, request.param)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """Today's server on the release's SQLite database, for a whole module."""
    with installation(tmp_path_factory.mktemp("upgraded"), "sqlite").serving() as server:
        yield server
