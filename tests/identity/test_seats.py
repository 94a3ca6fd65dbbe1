"""Every session has its own agent: which, for how long, and what comes before it."""

import json
import os
import sys
import time
from contextlib import chdir
from functools import partial
from unittest.mock import Mock, patch

import pytest

from tests.identity.test_bindings import git, repository
from tests.phonebook.seating import let_pass
from trunkline.commands.support import lease_runner
from trunkline.errors import NO_SEAT, UNREACHABLE, TrunklineError
from trunkline.harness import presence
from trunkline.identity import machine, processes, seats
from trunkline.identity.repositories import checkout_of


def entries(agent):
    return {entry["name"]: entry for entry in agent.phonebook()["agents"] if "machine" in entry}


def presences(agent):
    return {name: entry.get("presence") for name, entry in entries(agent).items()}


def leave_mail(agent, name, body="for tomorrow"):
    agent.call(to=name, subject="topic", body=body)


def sleep_through_the_holds(office):
    office.later(60_000)
    for seat in seats.held():
        os.utime(seat.path, (0, 0))


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_the_hooks_the_relay_and_the_shell_of_each_session_are_one_agent(laptop, ann, harness):
    sessions = {f"shop-{harness}{end}": laptop.started(harness) for end in ("", "-2")}
    for name, session in sessions.items():
        assert session.briefing.startswith(f"trunkline: you are {name}.")
        assert session.whoami(folder="elsewhere") == session.relay().name == name
    leave_mail(ann, f"shop-{harness}-2")
    assert [bool(session.stop()) for session in sessions.values()] == [False, True]
    assert set(entries(ann)) == set(sessions)


def test_the_chats_of_cursor_share_a_seat_that_outlasts_each(laptop, ann):
    first, second = laptop.started("cursor"), laptop.started("cursor")
    first.end()
    assert presences(ann) == {"shop-cursor": "idle"}
    assert first.whoami() == second.whoami() == second.relay().name == "shop-cursor"


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_a_tool_call_before_any_hook_takes_the_seat_that_the_hooks_then_find(laptop, ann, harness):
    session = laptop.session(harness)
    with pytest.raises(TrunklineError) as refusal:
        session.relay(take_seat=False)
    assert (refusal.value.code, entries(ann)) == (NO_SEAT, {})

    assert session.relay().name == session.whoami(folder="elsewhere") == f"shop-{harness}"
    assert f"you are shop-{harness}." in session.start()


@pytest.mark.parametrize("then", ["start", "relay"])
def test_a_shell_command_before_any_hook_takes_the_seat_that_the_rest_then_finds(laptop, ann, then):
    session = laptop.session()
    assert session.whoami() == "shop-claude"
    getattr(session, then)()
    assert (session.relay().name, session.whoami(), list(entries(ann))) == (*["shop-claude"] * 2, ["shop-claude"])
    session.end()
    assert presences(ann) == {"shop-claude": "away"}


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_a_seat_stays_through_compaction_and_clear_and_goes_with_the_end(laptop, ann, harness):
    session, name = laptop.started(harness), f"shop-{harness}"
    session.prompt()
    assert f"you are {name}." in session.start("compact")
    if harness != "codex":
        session.end("clear")
    assert presences(ann)[name] != "away"
    old_id, session.id = session.id, "cleared"
    said = [session.start("clear"), session.prompt()]
    assert [f"you are {name}." in each for each in said] == [harness != "gemini", harness == "gemini"]

    if harness == "codex":  # it ends the old thread much later
        laptop.session(harness, id=old_id).end()
    assert presences(ann) == {name: "working"}
    session.end()
    assert presences(ann) == {name: "away"}


def test_a_cleared_codex_thread_that_may_be_either_of_two_takes_the_seat_of_neither(laptop):
    laptop.started("codex"), laptop.started("codex")
    assert laptop.started("codex", source="clear").whoami() == "shop-codex-3"


def test_sessions_in_a_row_make_one_agent_whether_they_end_or_die(laptop, ann):
    for number in range(6):
        session = laptop.started()
        session.die() if number % 2 else session.end()
    assert list(entries(ann)) == ["shop-claude"]


def test_mail_waits_for_the_next_session_but_not_for_a_headless_one(laptop, ann):
    first, second = laptop.started(), laptop.started()
    first.end(), second.end()
    leave_mail(ann, "shop-claude-2")

    headless = laptop.started(CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    assert headless.briefing == "trunkline: you are shop-claude. No mail is waiting."
    assert laptop.started(CLAUDE_CODE_ENTRYPOINT="sdk-cli").whoami() == "shop-claude-3"
    named = laptop.started(CLAUDE_CODE_ENTRYPOINT="sdk-cli", TRUNKLINE_NAME="shop-claude-2")
    assert "1 unacked message from ann" in named.briefing
    named.end(), headless.end()
    assert "you are shop-claude-2. 1 unacked message from ann" in laptop.started().briefing


def test_mail_for_a_worktree_waits_there_until_that_is_removed_and_follows_a_repository_that_moves(laptop, ann):
    shop = repository(laptop.folder("shop"))
    git(shop, "worktree", "add", shop.with_name("fix"))
    laptop.started(folder="fix").end()
    leave_mail(ann, "shop-claude")
    assert laptop.started(folder="shop").relay().name == "shop-claude-2"

    git(shop, "worktree", "remove", shop.with_name("fix"))
    heir = laptop.started(folder="shop")
    assert heir.relay().name == "shop-claude"
    heir.end()
    shop.rename(shop.with_name("store"))
    assert laptop.started(folder="store").relay().name == "shop-claude"


def test_a_resumed_session_gets_its_own_seat_back_if_that_is_free(laptop):
    first, second = laptop.started(), laptop.started()
    first.end(), second.end()
    resumed = laptop.session(id=second.id)
    resumed.id = "stale"
    assert resumed.relay().name == "shop-claude"
    resumed.id = second.id
    resumed.start("resume")
    assert resumed.whoami() == resumed.relay().name == "shop-claude-2"


def test_one_conversation_that_is_open_twice_is_two_agents(laptop, ann):
    first = laptop.started()
    twin = laptop.started(id=first.id, source="resume")
    assert [first.whoami(), twin.whoami()] == ["shop-claude", "shop-claude-2"]
    twin.end()
    assert presences(ann) == {"shop-claude": "idle", "shop-claude-2": "away"}


def test_the_end_of_a_codex_session_is_undone_by_its_next_event(laptop, ann):
    session = laptop.started("codex")
    session.end()
    session.prompt()
    assert presences(ann) == {"shop-codex": "working"}


@pytest.mark.parametrize("believes_it_holds", [False, True])
def test_a_session_that_lost_its_seat_takes_another_and_is_told(laptop, office, ann, believes_it_holds):
    sleeper = laptop.started()
    (lost,) = seats.held()
    laptop.suspended.add(sleeper.process)
    sleep_through_the_holds(office)
    assert laptop.started().whoami() == "shop-claude"
    laptop.suspended.clear()
    leave_mail(ann, "shop-claude")
    if believes_it_holds:
        os.utime(lost.path)

    assert sleeper.prompt() == "trunkline: you are shop-claude-2. No mail is waiting."


def test_the_phonebook_shows_the_place_and_whether_a_session_works(laptop, ann):
    shop = repository(laptop.folder("shop"))
    git(shop, "worktree", "add", "-b", "fix/login", shop.with_name("fix"))
    session = laptop.started(folder="fix/src")
    entry = entries(ann)["shop-claude"]
    assert (entry["folder"], entry["branch"], entry["roles"]) == (str(shop.with_name("fix")), "fix/login", ["shop"])

    seen = []
    for event in (session.prompt, session.use_tool, session.stop):
        event()
        seen.append(presences(ann)["shop-claude"])
    assert seen == ["working", "working", "idle"]

    git(shop.with_name("fix"), "switch", "-c", "other")
    presence.report(session.relay().seat, by_waiter=True)
    assert entries(ann)["shop-claude"].items() >= {"branch": "other", "wakeable": True}.items()


@pytest.mark.parametrize("keeper", ["relay", "terminal", "shell"])
def test_whatever_runs_on_the_machine_keeps_the_seats_of_the_living_and_frees_those_of_the_dead(
    laptop, office, ann, keeper
):
    own, _, dead, suspended = (laptop.started() for _ in range(4))
    dead.die()
    laptop.suspended.add(suspended.process)
    sleep_through_the_holds(office)
    with chdir(laptop.folder("shop")):
        keepers = {"relay": partial(presence.renew_seats_of, "claude", own.process), "terminal": laptop.whoami}
        keepers.get(keeper, own.whoami)()
    let_pass(office, 1)
    assert [presences(ann)[f"shop-claude{end}"] for end in ("", "-2", "-3", "-4")] == ["idle", "idle", "away", "away"]


def test_a_newcomer_does_not_get_the_seat_of_a_live_session_that_nothing_has_renewed(laptop, office, ann):
    laptop.started("gemini")
    leave_mail(ann, "shop-gemini")
    sleep_through_the_holds(office)
    assert laptop.started("gemini").briefing == "trunkline: you are shop-gemini-2. No mail is waiting."


def test_a_shell_that_sees_no_other_process_does_not_take_their_sessions_for_dead(laptop, ann, monkeypatch):
    _, sandboxed = laptop.started(), laptop.started()
    for seat in seats.held():
        os.utime(seat.path, (time.time() - 35,) * 2)
    monkeypatch.setattr(processes, "has_ended", lambda _: True)
    with monkeypatch.context() as sandbox:
        sandbox.setattr(processes, "namespace", lambda: "its own")
        assert sandboxed.whoami() == "shop-claude-2"
    assert presences(ann)["shop-claude"] == "idle"
    laptop.whoami()
    assert presences(ann)["shop-claude"] == "away"


@pytest.mark.parametrize("keeper", ["relay", "terminal"])
def test_a_session_whose_start_found_the_server_down_is_seated_without_a_prompt(laptop, ann, monkeypatch, keeper):
    with monkeypatch.context() as outage:
        outage.setattr(seats, "_ask_for", Mock(side_effect=TrunklineError("down", UNREACHABLE)))
        late, gone = laptop.started("gemini"), laptop.started("gemini")
    gone.die()
    assert entries(ann) == {}
    presence.renew_seats_of("gemini", late.process) if keeper == "relay" else laptop.whoami()
    assert set(entries(ann)) - {"shop-shell"} == {"shop-gemini"}
    assert "you are shop-gemini." in late.prompt()


def test_a_relay_behind_another_process_finds_its_session_by_the_id_of_its_start(laptop):
    laptop.started()
    session = laptop.started()
    behind = laptop.session(id=session.id, process="launcher")
    assert behind.relay().name == "shop-claude-2"
    session.end("clear")
    session.id = "cleared"
    session.start("clear")
    assert behind.relay().name == "shop-claude-2"


@pytest.mark.parametrize(
    ("harness", "variable"), [("claude", "CLAUDE_CODE_SESSION_ID"), ("codex", "CODEX_SESSION_ID"), ("gemini", "OTHER")]
)
def test_a_shell_without_its_harness_s_mark_is_still_the_session(laptop, harness, variable):
    session = laptop.started(harness)
    assert laptop.whoami(by=session.process, **{variable: session.id}) == f"shop-{harness}"
    assert laptop.whoami() == "shop-shell"


@pytest.mark.parametrize(("harness", "word"), [("claude", "-p"), ("codex", "exec"), ("gemini", "-p")])
def test_a_command_line_shows_that_a_run_is_headless(laptop, ann, harness, word):
    laptop.started(harness).end()
    leave_mail(ann, f"shop-{harness}")
    laptop.command_lines["script"] = [harness, word, "fix it"]
    assert laptop.started(harness, process="script").whoami() == f"shop-{harness}-2"


def test_a_session_s_lease_run_holds_for_no_longer_than_its_seat_would(laptop, office):
    for runner, seconds in ((laptop.started(), 45), (laptop, 600)):
        office.exchange.requests.clear()
        with patch.object(lease_runner, "run", lambda tenure, _: tenure.end() or tenure.ttl // 5):
            assert runner.run("lease", "run", "ci", "--ttl", "600", "--", sys.executable).returncode == seconds // 5
        takes = [json.loads(each.content) for each in office.exchange.requests if each.url.path == "/api/leases"]
        assert {take["ttlSeconds"] for take in takes} == {seconds}


def test_variables_choose_the_name_and_the_role_and_a_refusal_reaches_the_person_once(laptop, ann):
    lead = laptop.started(TRUNKLINE_NAME=" Lead ", TRUNKLINE_ROLE="@reviewer")
    assert (lead.relay().name, entries(ann)["lead"]["roles"]) == ("lead", ["reviewer"])

    second = laptop.started(TRUNKLINE_NAME="lead")

    assert "held by a live session" in second.briefing
    assert second.prompt() == ""
    assert "held by a live session" in second.whoami()
    assert list(entries(ann)) == ["lead"]


def test_a_session_that_is_off_asks_the_server_nothing(laptop, office):
    office.exchange.requests.clear()
    session = laptop.started(TRUNKLINE_OFF="1")
    assert (session.briefing, session.stop(), session.end()) == ("", "", "")
    assert "TRUNKLINE_OFF" in session.whoami()
    assert office.exchange.requests == []
    assert laptop.started(TRUNKLINE_OFF="0").briefing


def test_a_terminal_is_the_repository_s_shell_also_with_an_editor_s_mark(laptop, ann):
    repository(laptop.folder("shop"))
    laptop.started()
    assert laptop.whoami(folder="shop/src") == laptop.whoami(CLAUDECODE="1") == "shop-shell"
    assert entries(ann)["shop-shell"]["roles"] == []
    assert "all plain terminals there share it" in laptop.run("whoami").out


def test_a_harness_in_the_shell_of_another_is_itself(laptop):
    outer, inner = laptop.started(), laptop.started("codex")
    inherited = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": outer.id}
    assert inner.whoami(**inherited) == "shop-codex"
    assert "may be either's" in laptop.session("codex").whoami(**inherited)


def test_what_chose_an_agent_before_comes_first_except_the_only_profile(unseated, office, ann, ben):
    unseated.run("join", office.url, "--token", "-", stdin=ben.token, folder="api")
    earlier = unseated.started()
    assert unseated.whoami() == "ben"

    laptop = unseated.switch_on()

    assert earlier.whoami() == laptop.started(folder="api").whoami() == "ben"
    seated = laptop.started()
    assert (laptop.whoami(), seated.whoami(folder="api")) == ("shop-shell", "shop-claude")
    assert seated.whoami(**ann.env) == "ann"
    assert seated.run("whoami", "--as", "ben").out.startswith("ben ")
    machine.switch_off()
    assert "setup --remove" in seated.whoami()


def test_a_seated_session_that_joins_as_an_agent_gives_up_its_seat(laptop, office, ann, ben):
    session = laptop.started()
    session.run("join", office.url, "--token", "-", stdin=ben.token)
    assert (session.whoami(), presences(ann)) == ("ben", {"shop-claude": "away"})


def test_joining_as_a_machine_saves_its_key_and_changes_no_session_yet(unseated, office):
    line = ("join", f"{office.url}/", "--invite", f" {unseated.invite()} ")
    assert "leave out --name" in unseated.run(*line, "--name", "bob").err

    done = unseated.run(*line)

    assert "as the machine laptop" in done.out and "trunkline setup" in done.out
    assert machine.joined().key not in done.out + repr(machine.joined())
    assert os.name == "nt" or machine.machine_path().stat().st_mode & 0o077 == 0
    assert "trunkline setup" in unseated.whoami()


def test_whoami_says_how_others_reach_a_seat(laptop):
    session = laptop.started()
    assert "others reach it as shop-claude or @shop" in session.run("whoami").out
    assert json.loads(session.run("whoami", "--json").out)["roles"] == ["shop"]


@pytest.mark.parametrize(
    "url",
    ["git@example.com:team/shop.git", "https://me:secret@example.com/Team/shop/", "ssh://example.com:22/team/shop"],
)
def test_a_repository_s_origin_is_the_same_however_a_clone_signs_in(home, url):
    git(repository(home / "shop"), "remote", "add", "origin", url)
    assert checkout_of(home / "shop").origin == "example.com/team/shop"


@pytest.mark.parametrize("bare", ["shop.git", "shop/.bare"])
def test_the_worktree_of_a_bare_repository_has_its_name(home, bare):
    git(home, "clone", "--bare", repository(home / "source"), bare)
    git(home / bare, "worktree", "add", home / "fix")
    assert checkout_of(home / "fix").repository == home / "shop"
