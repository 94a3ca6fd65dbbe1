"""Real sessions on a machine where only `trunkline setup` was run."""

import json
import os
import signal
import time

import psutil
import pytest

from tests.harnesses.stage import PATIENCE, TOOLS
from tests.rig import INSTALLED, eventually

pytestmark = pytest.mark.harness
every_harness = pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "opencode"])


@pytest.fixture(autouse=True)
def set_up(stage):
    if stage:
        stage.machine.ok("setup")


def order(tool, **arguments):
    return f"ORDER {tool} `{json.dumps(arguments)}`"


def in_a_terminal(stage, *args):
    return json.loads(stage.machine.ok(*args, "--json"))


def seats(stage):
    agents = in_a_terminal(stage, "phonebook")["agents"]
    return {agent["name"]: agent for agent in agents if "presence" in agent}


def await_presence(stage, wanted, seconds=PATIENCE):
    """`wakeable` stands for idle, and able to be woken."""

    def now():
        time.sleep(1)
        return {name: "wakeable" if seat["wakeable"] else seat["presence"] for name, seat in seats(stage).items()}

    assert eventually(lambda: now() == wanted, seconds), now()


def answers(stage):
    return [(message["sender"], message["body"]) for message in in_a_terminal(stage, "inbox")["messages"]]


def leave_mail(stage, name, body):
    stage.machine.ok("call", name, "--subject", "SUBJECT", "-m", body)


@pytest.mark.harness("codex")
@pytest.mark.parametrize("harness", ["claude", "gemini", "opencode"])
def test_it_asks_codex_in_another_repository_by_role_and_gets_the_answer(stage, harness):
    stage.open_terminal("codex", folder="api").prompt("hello")
    await_presence(stage, {"api-codex": "wakeable"})

    stage.run_headless(harness, order("ask", to="@api", body="which port", waitMs=50_000), folder="shop")

    assert '"sender":"api-codex"' in stage.heard('"answer":{').replace('\\"', '"')
    assert "pong to which port" in stage.heard('"answer":{')
    assert set(seats(stage)) == {"api-codex", f"shop-{harness}"}
    assert [path.name for name in ("shop", "api") for path in stage.machine.folder(name).iterdir()] == [".git"] * 2


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_two_sessions_in_one_repository_keep_their_mail_apart(stage, harness):
    first, second = f"shop-{harness}", f"shop-{harness}-2"
    stage.open_terminal(harness, folder="shop").prompt("WINDOW-1")
    await_presence(stage, {first: "wakeable"})
    stage.open_terminal(harness, folder="shop").prompt("WINDOW-2")
    await_presence(stage, {first: "wakeable", second: "wakeable"})

    leave_mail(stage, first, "MAIL-1")
    leave_mail(stage, second, "MAIL-2")

    assert eventually(lambda: len(answers(stage)) == 2, PATIENCE)
    assert sorted(answers(stage)) == [(first, "pong to MAIL-1"), (second, "pong to MAIL-2")]
    pairs = [(who, what) for who in ("WINDOW-1", "WINDOW-2") for what in ("MAIL-1", "MAIL-2")]
    met = [(who, what) for who, what in pairs if any(who in each and what in each for each in stage.model.contexts)]
    assert met == [("WINDOW-1", "MAIL-1"), ("WINDOW-2", "MAIL-2")]


@every_harness
def test_a_new_session_answers_mail_that_was_left_for_one_that_had_ended(stage, harness):
    seat = f"shop-{harness}"
    stage.run_headless(harness, "hello", folder="shop")
    await_presence(stage, {seat: "away"}, 60)
    leave_mail(stage, seat, "for tomorrow")

    terminal = stage.open_terminal(harness, folder="shop")
    if harness != "claude":  # which the mail itself wakes
        terminal.prompt("good morning")

    assert eventually(lambda: answers(stage), PATIENCE) == [(seat, "pong to for tomorrow")]
    assert list(seats(stage)) == [seat]


@every_harness
def test_its_tools_and_its_shell_are_one_agent_wherever_the_shell_goes(stage, harness):
    flags = ["--sandbox", "danger-full-access"] if harness == "codex" else []  # its sandbox has no network
    command = f"cd {stage.machine.folder('api')} && {INSTALLED} whoami"
    flags += ["--auto"] if harness == "opencode" else []

    stage.run_headless(harness, f"ORDER shell `{command}`", *flags, folder="shop")
    stage.run_headless(harness, order("checkin", status="by tool"), folder="shop", TRUNKLINE_NAME="chosen")

    assert stage.heard(f"shop-{harness} at http://127.0.0.1:")
    assert {name: seat["status"] for name, seat in seats(stage).items() if seat["status"]} == {"chosen": "by tool"}
    assert set(seats(stage)) == {f"shop-{harness}", "chosen"}


@every_harness
def test_a_headless_run_is_not_handed_waiting_mail_and_one_that_is_off_gets_nothing(stage, harness):
    stage.run_headless(harness, "hello", folder="shop", TRUNKLINE_OFF="1")
    assert (stage.model.heard, seats(stage)) == ([], {})
    stage.run_headless(harness, "hello", folder="shop")
    await_presence(stage, {f"shop-{harness}": "away"}, 60)
    leave_mail(stage, f"shop-{harness}", "not for a script")

    stage.run_headless(harness, "ORDER inbox", folder="shop")

    assert stage.model.offered == TOOLS
    assert answers(stage) == []
    assert set(seats(stage)) == {f"shop-{harness}", f"shop-{harness}-2"}


@pytest.mark.parametrize("harness", ["claude", "gemini", "opencode"])
def test_a_session_keeps_its_seat_through_clear_and_is_away_once_it_is_killed(stage, harness):
    seat, at_rest = f"shop-{harness}", "idle" if harness == "gemini" else "wakeable"
    terminal = stage.open_terminal(harness, folder="shop")
    terminal.prompt("hello")
    stage.heard("hello")
    await_presence(stage, {seat: at_rest})

    terminal.type("/new" if harness == "opencode" else "/clear")
    terminal.prompt(order("checkin", status="cleared"))

    assert eventually(lambda: seats(stage)[seat]["status"] == "cleared", PATIENCE)
    assert seat in stage.heard("ORDER checkin")  # it was briefed anew
    await_presence(stage, {seat: at_rest})
    os.killpg(terminal.process_id(), signal.SIGKILL)
    await_presence(stage, {seat: "away"}, 60)


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_resumed_session_gets_its_own_seat_back(stage, harness):
    stage.run_headless(harness, "hello", folder="shop")
    stage.run_headless(harness, "hello", folder="shop", TRUNKLINE_NAME="chosen")
    await_presence(stage, {f"shop-{harness}": "away", "chosen": "away"}, 60)

    resume = {"claude": ["--continue"], "codex": ["resume", "--last"]}[harness]
    stage.run_headless(harness, order("checkin", status="resumed"), *resume, folder="shop")

    assert {name: seat["status"] for name, seat in seats(stage).items() if seat["status"]} == {"chosen": "resumed"}


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_it_is_briefed_after_compaction_and_a_second_window_may_choose_its_name(stage, harness):
    terminal = stage.open_terminal(harness, folder="shop")
    terminal.prompt("hello")
    await_presence(stage, {f"shop-{harness}": "wakeable"})

    terminal.type("/compact")
    terminal.see("ompacted")
    terminal.type("AFTERWARDS")
    stage.heard("AFTERWARDS")
    assert stage.model.contexts[-1].count(f"you are shop-{harness}.") == 1

    stage.machine.env["TRUNKLINE_NAME"] = "chosen"
    second = stage.open_terminal(harness, *["--no-daemon"] * (harness == "codex"), folder="shop")
    del stage.machine.env["TRUNKLINE_NAME"]
    second.prompt("hello")
    await_presence(stage, {f"shop-{harness}": "wakeable", "chosen": "wakeable"}, 40)


@pytest.mark.parametrize("harness", ["gemini"])
def test_the_relay_keeps_the_seat_of_a_session_that_has_no_waiter(stage, harness):
    stage.open_terminal(harness, folder="shop").prompt("hello")
    stage.heard("hello")
    time.sleep(60)  # a hold lasts 45 s; that a killed session does go away is tested above
    assert seats(stage)["shop-gemini"]["presence"] == "idle"


@pytest.mark.parametrize("harness", ["claude"])
def test_a_session_that_is_open_during_setup_does_not_undo_it(stage, harness):
    stage.machine.ok("setup", "--remove")
    terminal = stage.open_terminal(harness, folder="shop")
    stage.machine.ok("setup")  # it is still starting, and writes its settings often
    written, process = stage.machine.settings("../.claude.json"), psutil.Process(terminal.process_id())

    terminal.type("/exit")

    assert eventually(lambda: not process.is_running(), PATIENCE)
    rewritten = stage.machine.settings("../.claude.json")
    assert rewritten != written
    assert rewritten["mcpServers"] == written["mcpServers"]


@pytest.mark.parametrize("harness", ["claude"])
def test_a_project_that_is_set_up_as_well_gets_each_notice_once(stage, harness):
    stage.machine.ok("setup", harness, cwd=stage.machine.folder("shop"))
    stage.model.before_reply = lambda: len(stage.model.heard) == 1 and leave_mail(stage, "shop-claude", "ping")

    stage.run_headless(harness, "ORDER phonebook", folder="shop")

    assert stage.model.contexts[-1].count("1 unacked message") == 1
    assert answers(stage) == [("shop-claude", "pong to ping")]


@pytest.mark.parametrize("harness", ["claude"])
def test_a_tool_call_starts_a_server_that_was_killed(stage, harness):
    """With `-rP` it prints the times and the memory that the docs give."""

    def server():
        return psutil.Process(in_a_terminal(stage, "local", "status")["pid"])

    def seconds_to_the_answer():
        stage.model.heard.clear()
        times = [time.monotonic()]
        stage.model.before_reply = lambda: times.append(time.monotonic())
        stage.run_headless(harness, "ORDER checkin", folder="shop")
        assert '"name":"shop-claude"' in stage.model.heard[1]
        return round(times[2] - times[0], 1)

    unused, cold, warm = server().memory_info().rss, [], []
    for _ in range(3):
        server().kill()
        cold.append(seconds_to_the_answer())
        warm.append(seconds_to_the_answer())
    print(
        f"MEASURED cold {cold} s, warm {warm} s; {unused >> 20} MiB unused, {server().memory_info().rss >> 20} MiB used"
    )
