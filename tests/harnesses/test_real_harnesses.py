"""Each harness, set up in one project that has joined a shared server."""

import psutil
import pytest

from tests.harnesses.model import NOTICE
from tests.harnesses.stage import PATIENCE, TOOLS
from tests.rig import INSTALLED, eventually

pytestmark = pytest.mark.harness
every_harness = pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "opencode"])
those_that_go_on_headless = pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
those_that_can_be_woken = pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])


def ring_during_requests(stage, shared, numbers):
    """Mail arrives while the model is thinking about these of its requests, counted from 1."""
    stage.model.before_reply = lambda: (
        len(stage.model.heard) in numbers and shared.ring(f"ping {len(stage.model.heard)}")
    )


def waiters():
    return [each for each in psutil.process_iter(["cmdline"]) if "--wait" in (each.info["cmdline"] or ())]


@those_that_go_on_headless
def test_it_answers_mail_at_the_end_of_a_turn(stage, shared, harness):
    ring_during_requests(stage, shared, [1])

    stage.run_headless(harness, "hello")

    assert shared.answers() == [("bob", "pong to ping 1")]
    assert NOTICE.search(stage.model.heard[1])
    assert "ping 1" not in stage.model.heard[1]
    assert "SUBJECT" not in stage.model.heard[1]


@every_harness
def test_it_has_our_tools_and_guide_and_hears_of_mail_in_the_middle_of_a_turn(stage, shared, harness):
    ring_during_requests(stage, shared, [1])

    stage.run_headless(harness, "ORDER phonebook")

    assert stage.model.offered == TOOLS
    assert "never reply just to thank" in stage.model.contexts[-1]
    assert shared.answers() == [("bob", "pong to ping 1")]
    assert stage.model.turns_ended == 1


@those_that_go_on_headless
def test_it_keeps_going_through_ten_messages_in_a_row(stage, shared, harness):
    turn_ends = range(1, 31, 3)  # each round is a notice, the mail, and the reply's receipt
    ring_during_requests(stage, shared, turn_ends)

    stage.run_headless(harness, "hello")

    assert shared.answers() == [("bob", f"pong to ping {number}") for number in turn_ends]


@every_harness
def test_its_shell_acts_as_its_own_agent(stage, shared, harness):
    stage.run_headless(harness, f"ORDER shell `{INSTALLED} whoami`")

    assert f"bob at {shared.server.url} (chosen by {harness} in" in stage.model.heard[1]


@those_that_can_be_woken
def test_it_is_woken_while_idle_also_after_a_restart_of_the_server(stage, shared, harness):
    terminal = stage.open_terminal(harness)
    terminal.prompt("hello")
    assert eventually(lambda: stage.model.turns_ended == 1 and shared.bob_is_listening(), PATIENCE)

    shared.ring("ping 1")
    assert eventually(lambda: stage.model.turns_ended == 2 and shared.bob_is_listening(), PATIENCE)
    shared.server.kill()
    shared.server.start()
    shared.ring("ping 2")
    assert eventually(lambda: stage.model.turns_ended == 3 and shared.bob_is_listening(), PATIENCE)

    assert shared.answers() == [("bob", "pong to ping 1"), ("bob", "pong to ping 2")]
    assert eventually(lambda: len(waiters()) == 1, PATIENCE)
    terminal.type("/exit")
    assert eventually(lambda: not waiters(), 2 * PATIENCE)


@pytest.mark.parametrize("harness", ["claude"])
def test_voicemail_wakes_a_new_session_that_nobody_has_prompted(stage, shared, harness):
    shared.ring("ping")
    stage.open_terminal(harness)
    assert eventually(shared.answers, PATIENCE) == [("bob", "pong to ping")]


@every_harness
def test_the_person_sees_that_the_wakes_are_used_up(stage, shared, harness):
    stage.machine.env["TRUNKLINE_WAKES_PER_HOUR"] = "1"
    ring_during_requests(stage, shared, [1, 4])
    terminal = stage.open_terminal(harness)

    terminal.prompt("hello")

    terminal.see("its mail waits until")
    assert shared.answers() == [("bob", "pong to ping 1")]
