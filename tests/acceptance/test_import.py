"""A database that trunkline 0.2 wrote opens whole. `data/0.2.json` holds what 0.2 answered from it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.rig import Agent, Server

DATA = Path(__file__).parent / "data"
RECORDED = json.loads((DATA / "0.2.json").read_text(encoding="utf-8"))


@pytest.fixture
def moved(tmp_path):
    shutil.copyfile(DATA / "0.2.db", tmp_path / "trunkline.db")
    server = Server(tmp_path, TRUNKLINE_THREAD_TTL_HOURS="876000").start()
    yield server
    server.kill()


def agent(server, name):
    return Agent(server, name, RECORDED["tokens"][name])


def test_every_agent_reads_what_it_read_before_also_after_a_restart(moved):
    for _ in range(2):
        assert {name: agent(moved, name).everything() for name in RECORDED["views"]} == RECORDED["views"]
        moved.kill()
        moved.start()


def test_revoked_tokens_and_spent_invites_stay_dead_and_open_invites_work(moved):
    gone = agent(moved, "gone")
    assert gone.http.get("/api/inbox").status_code == 401
    for invite, status in (("spent", 410), ("open", 201)):
        request = {"name": "newcomer", "inviteCode": RECORDED["invites"][invite]}
        assert gone.http.post("/api/register", json=request).status_code == status


def test_the_conversation_goes_on_with_later_ids(moved):
    alice, bob = agent(moved, "alice"), agent(moved, "bob")
    bob.ack(bob.inbox()["cursor"])
    assert alice.send(1, "after the move")["id"] > RECORDED["lastMessageId"]
    assert bob.bodies() == ["after the move"]
