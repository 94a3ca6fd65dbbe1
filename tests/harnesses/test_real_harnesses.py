import psutil
import pytest

from tests.harnesses.model import NOTICE
from tests.harnesses.stage import PATIENCE
from tests.rig import INSTALLED, eventually

pytestmark = pytest.mark.harness
every_harness = pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
those_that_can_be_woken = pytest.mark.parametrize("harness", ["claude", "codex"])


def ring_during_requests(stage, numbers):
    """Mail arrives while the model is thinking about these of its requests, counted from 1."""
    stage.model.before_reply = lambda: (
        len(stage.model.heard) in numbers and stage.ring(f"ping {len(stage.model.heard)}")
    )


def waiters():
    return [each for each in psutil.process_iter(["cmdline"]) if "--wait" in (each.info["cmdline"] or ())]


@every_harness
def test_it_lists_our_tools_and_answers_mail_at_the_end_of_a_turn(stage):
    ring_during_requests(stage, [1])

    stage.run_headless("hello")

    assert stage.model.offered == stage.tools
    assert "never reply just to thank" in stage.model.context
    assert stage.answers() == [("bob", "pong to ping 1")]
    assert NOTICE.search(stage.model.heard[1])
    assert "ping 1" not in stage.model.heard[1]
    assert "SUBJECT" not in stage.model.heard[1]


@every_harness
def test_it_hears_of_mail_in_the_middle_of_a_turn(stage):
    ring_during_requests(stage, [1])

    stage.run_headless("ORDER phonebook")

    assert stage.answers() == [("bob", "pong to ping 1")]
    assert stage.model.turns_ended == 1


@every_harness
def test_it_keeps_going_through_ten_messages_in_a_row(stage):
    turn_ends = range(1, 31, 3)  # each round is a notice, the mail, and the reply's receipt
    ring_during_requests(stage, turn_ends)

    stage.run_headless("hello")

    assert stage.answers() == [("bob", f"pong to ping {number}") for number in turn_ends]


@every_harness
def test_its_shell_acts_as_its_own_agent(stage):
    allow = {"claude": ["--allowedTools", "Bash"], "codex": [], "gemini": ["--allowed-tools", "run_shell_command"]}

    stage.run_headless(f"ORDER shell `{INSTALLED} whoami`", *allow[stage.harness])

    assert f"bob at {stage.server.url} (chosen by {stage.harness} in" in stage.model.heard[1]


@those_that_can_be_woken
def test_it_is_woken_while_idle_also_after_a_restart_of_the_server(stage):
    stage.open_terminal()
    stage.prompt("hello")
    assert eventually(lambda: stage.model.turns_ended == 1 and stage.bob_is_listening(), PATIENCE)

    stage.ring("ping 1")
    assert eventually(lambda: stage.model.turns_ended == 2 and stage.bob_is_listening(), PATIENCE)
    stage.server.kill()
    stage.server.start()
    stage.ring("ping 2")
    assert eventually(lambda: stage.model.turns_ended == 3 and stage.bob_is_listening(), PATIENCE)

    assert stage.answers() == [("bob", "pong to ping 1"), ("bob", "pong to ping 2")]
    assert eventually(lambda: len(waiters()) == 1, PATIENCE)
    stage.type("/exit")
    assert eventually(lambda: not waiters(), 2 * PATIENCE)


@pytest.mark.parametrize("harness", ["claude"])
def test_voicemail_wakes_a_new_session_that_nobody_has_prompted(stage):
    stage.ring("ping")
    stage.open_terminal()
    assert eventually(stage.answers, PATIENCE) == [("bob", "pong to ping")]


@every_harness
def test_the_person_sees_that_the_wakes_are_used_up(stage):
    stage.machine.env["TRUNKLINE_WAKES_PER_HOUR"] = "1"
    ring_during_requests(stage, [1, 4])
    stage.open_terminal()

    stage.prompt("hello")

    stage.see("its mail waits until")
    assert stage.answers() == [("bob", "pong to ping 1")]
