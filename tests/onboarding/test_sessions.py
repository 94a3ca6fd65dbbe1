"""A session keeps its agent, and shares it with another session without doubling the work."""

import json
import sys

import psutil
import pytest

from tests.onboarding.stand_in import StandIn
from tests.onboarding.test_hook import NOTICE, patiently
from tests.rig import eventually


@pytest.fixture
def elsewhere(machine, alice, bob):
    """Alice's folder, beside the project, which is Bob's."""
    machine.join(bob)
    machine.join(alice, cwd=machine.folder("elsewhere"))
    return machine.folder("elsewhere")


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_the_shell_and_the_hooks_of_a_session_keep_its_agent_in_any_folder(machine, elsewhere, alice, bob, harness):
    session = StandIn(machine, harness=harness)
    session.hook("SessionStart", source="startup")
    alice.call(bob, body="hello")

    assert session.whoami(cwd=elsewhere) == "bob"
    assert machine.whoami(cwd=elsewhere) == "alice"
    end_of_turn = "AfterAgent" if harness == "gemini" else "Stop"
    assert patiently(session.hook, end_of_turn, cwd=elsewhere)["reason"].startswith(NOTICE)


def test_a_session_keeps_its_agent_through_clear_and_a_new_one_takes_the_folder_s(machine, elsewhere):
    session = StandIn(machine)
    session.hook("SessionStart", source="startup")
    assert "keep their agent" in machine.ok("join", "--as", "alice")

    session.hook("SessionEnd", reason="clear")
    session.id = "two"
    session.hook("SessionStart", source="clear")

    assert session.whoami() == "bob"
    later = StandIn(machine, "three")
    later.hook("SessionStart", source="startup")
    assert later.whoami() == "alice"


def test_a_session_that_joins_in_its_own_folder_becomes_the_new_agent(machine, elsewhere, carol):
    session = StandIn(machine)
    session.hook("SessionStart", source="startup")
    line = ("join", carol.server.url, "--token", "-")

    assert "add --as carol" in session.shell(*line, stdin=carol.token, cwd=machine.folder("third"))[2]
    assert session.whoami() == "bob"
    session.shell("join", "--as", "carol")
    assert session.whoami() == "carol"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no Ctrl-Z")
def test_a_suspended_session_leaves_the_mail_to_a_live_one(bobs_machine, proxy, alice, bob):
    first, second = StandIn(bobs_machine, "one"), StandIn(bobs_machine, "two")
    said_to_first = first.start_waiter()
    assert eventually(lambda: alice.sees_listening(bob) and proxy.requests, 60)
    psutil.Process(first.process.pid).suspend()
    said_to_second = second.start_waiter()

    alice.call(bob, body="hello")

    assert eventually(said_to_second, 60).startswith(NOTICE)
    assert said_to_first() == ""


def test_new_mail_rings_after_a_restore(machine, own_server, tmp_path):
    alice, bob = own_server.agent("alice"), own_server.agent("bob")
    machine.join(bob)
    session, thread = StandIn(machine), alice.thread_with(bob)
    own_server.run("admin", "backup", tmp_path / "backup.db").check_returncode()
    lost = alice.send(thread, "lost")
    assert patiently(session.hook, "Stop")
    own_server.stop()
    own_server.env["TRUNKLINE_DB"] = str(tmp_path / "backup.db")
    own_server.start()

    assert alice.send(thread, "new")["id"] == lost["id"]

    assert patiently(session.hook, "Stop")["reason"].startswith(NOTICE)


def test_join_in_the_home_folder_says_how_far_it_reaches(machine, alice, bob):
    assert "whole home folder" in machine.join(alice, cwd=machine.home)
    assert "whole home folder" not in machine.join(bob)
    assert json.loads(machine.ok("whoami", "--json", cwd=machine.folder("other")))["name"] == "alice"
