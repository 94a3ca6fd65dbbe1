"""Seats on the local server, with sessions that are processes, and so can be killed."""

import json

import pytest

from tests.onboarding.machine import Machine
from tests.onboarding.stand_in import StandIn
from tests.rig import eventually
from trunkline import Phone, local


@pytest.fixture
def machine(local_server, tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.shut_down()


def entry_of(phone, name):
    return next((entry for entry in phone.phonebook()["agents"] if entry["name"] == name), {})


def test_an_idle_asker_is_woken_when_the_session_that_it_asked_is_killed(machine):
    asker, worker = StandIn(machine, "asker"), StandIn(machine, "worker", folder=machine.folder("api"))
    asker.hook("SessionStart", source="startup")  # it launches the server, and does not wait for it
    said_to_asker = asker.start_waiter()
    worker.start_waiter()
    assert eventually(local.running, 60)
    with Phone.from_profile() as terminal:
        for name in ("project-claude", "api-claude"):
            assert eventually(lambda name=name: entry_of(terminal, name).get("wakeable"), 60)
        worker.hook("UserPromptSubmit")  # at work, its waiter stays
        code, out, err = asker.shell("ask", "@api", "-m", "ready?", "--wait", "0", "--json")
        assert json.loads(out)["message"]["recipient"] == "api-claude", (code, err)
        assert said_to_asker() == ""

        worker.process.kill()

        assert eventually(lambda: entry_of(terminal, "api-claude")["presence"] == "away", 25)  # before its hold ends
        assert "1 unacked message from operator" in eventually(said_to_asker, 60)


def test_a_waiter_and_the_end_of_a_session_leave_a_stopped_server_stopped(machine):
    local.start(wait=120)
    session = StandIn(machine)
    assert eventually(lambda: session.hook("SessionStart", source="startup"), 60)
    local.stop()
    session.start_waiter()
    (state,) = machine.home.rglob("hooks/*.json")
    assert eventually(lambda: json.loads(state.read_text())["runs"]["claude:one"]["waiter"], 60)
    session.hook("SessionEnd", reason="exit")
    assert local.stopped()

    later = StandIn(machine, "two")
    later.hook("SessionStart", source="startup")

    assert not local.stopped()
    assert later.whoami() == "project-claude"
