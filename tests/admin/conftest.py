from types import SimpleNamespace

import pytest

from tests.admin.support import DATA, admin
from tests.local import Installation


@pytest.fixture(autouse=True)
def own_databases(django_db_blocker):
    """These tests open databases of their own, which pytest-django would forbid."""
    with django_db_blocker.unblock():
        yield


@pytest.fixture
def install(tmp_path):
    """An empty folder."""
    return Installation(tmp_path / "install")


@pytest.fixture
def old(install):
    """On the file that 0.2 wrote, not imported yet."""
    return install.holding(DATA / "0.2.db")


@pytest.fixture(scope="session")
def history(tmp_path_factory, django_db_blocker):
    """A stopped server's database, with one of everything. Bodies that prune may remove start with DONE."""
    install = Installation(tmp_path_factory.mktemp("history"))
    with django_db_blocker.unblock(), install.answering():
        ann, ben, cal, gone = map(install.added, ("ann", "ben", "cal", "gone"))
        done_file, kept_file = ({"files": [{"name": "a.txt", "text": f"{word} file"}]} for word in ("DONE", "KEPT"))
        opening = {"to": "ben", "subject": "pair", "body": "DONE first", **done_file}
        ann.ok("POST", "/calls", 201, json=opening, headers={"Idempotency-Key": "opening"})  # thread 1, #1
        ann.call(ben, "group", also=["cal"], body="KEPT: cal has not acked")  # thread 2, #2
        ann.call(gone, "farewell", body="DONE: its reader is revoked")  # thread 3, #3
        ben.send(1, "KEPT: shown, not acked \uffff\t\\N", **kept_file)  # 4
        ann.inbox()
        admin(install, "say", 1, "-m", "KEPT: ann has not seen it")  # 5
        ann.call(ben, "brief")  # thread 4
        ann.ok("POST", "/calls/4/hangup", json={"note": "DONE note"}, headers={"Idempotency-Key": "bye"})  # 6
        ben.ack(ben.inbox()["cursor"])
        ben.ok("POST", "/leases", json={"name": "ci/runner", "ttlSeconds": 86_400})
        admin(install, "revoke", "gone")
        invite = install.secret("invite")
    install.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    tokens = {agent.name: agent.token for agent in (ann, ben, cal)}
    return SimpleNamespace(file=install.file, tokens=tokens, invite=invite, opening=opening, last_id=6)


@pytest.fixture
def used(install, history):
    return install.holding(history.file)


@pytest.fixture
def pair(install):
    """Alice and Bob, whose requests are answered in this process."""
    with install.answering():
        yield install.agent("alice"), install.agent("bob")
