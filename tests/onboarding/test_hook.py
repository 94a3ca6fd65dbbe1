import json
import sys
import time

import pytest

from tests.proxy import bad_gateway, drop_request, go_silent
from tests.rig import eventually
from trunkline.harness.hook import PATIENCE_SECONDS
from trunkline.harness.notices import notice
from trunkline.identity import Identity

NOTICE = "trunkline: 1 unacked message from alice."


def patiently(hook, *args, **options):
    """On a loaded machine a hook may run out of patience. It has then changed nothing, and can be fired again."""
    for _ in range(3):
        began = time.monotonic()
        if (answer := hook(*args, **options)) or time.monotonic() - began < PATIENCE_SECONDS:
            break
    return answer


def fire(*args, **options):
    return patiently(fire_once, *args, **options)


def fire_once(machine, harness="claude", event="Stop", fields=None, **options):
    stdin = json.dumps({"hook_event_name": event, "session_id": "one", **(fields or {})})
    done = machine.run("hook", harness, stdin=stdin, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if done.stdout else None


@pytest.mark.parametrize(
    ("harness", "event", "field", "rest"),
    [
        ("claude", "Stop", "reason", {"decision": "block"}),
        ("codex", "Stop", "reason", {"decision": "block"}),
        ("gemini", "AfterAgent", "reason", {"decision": "deny"}),
        ("cursor", "stop", "followup_message", {}),
        ("cursor", "postToolUse", "additional_context", {}),
    ],
)
def test_mail_is_announced_once_in_the_format_of_the_harness(bobs_machine, alice, bob, harness, event, field, rest):
    thread = alice.call(bob, "SUBJECT", body="BODY")["thread"]["id"]

    answer = fire(bobs_machine, harness, event)

    text = answer.pop(field)
    assert text.startswith(NOTICE)
    assert "inbox --as bob" in text
    assert "SUBJECT" not in text
    assert "BODY" not in text
    assert answer == rest
    assert alice.history(thread)[0]["receipts"] == {"bob": "queued"}
    assert fire(bobs_machine, harness, event) is None


def test_new_mail_and_a_new_run_are_told_again(bobs_machine, alice, bob, carol):
    assert fire(bobs_machine) is None
    alice.call(bob, body="one")
    assert fire(bobs_machine)
    carol.call(bob, body="two")
    assert "1 unacked message from carol." in fire(bobs_machine, fields={"stop_hook_active": True})["reason"]
    assert "2 unacked messages from alice, carol." in fire(bobs_machine, fields={"session_id": "two"})["reason"]
    fire(bobs_machine, event="SessionStart", fields={"source": "resume"})
    assert fire(bobs_machine)


@pytest.mark.parametrize("event", ["Stop", "PostToolUse"])
def test_unacked_mail_is_told_once_more_after_compaction(bobs_machine, alice, bob, event):
    alice.call(bob, body="hello")
    assert fire(bobs_machine)
    bob.inbox()

    # The first release's set-up for Claude Code has only a waiter at this event, and so no briefing.
    waiter = bobs_machine.start("hook", "claude", "--wait")
    start = {"hook_event_name": "SessionStart", "session_id": "one", "source": "compact"}
    print(json.dumps(start), file=waiter.stdin, flush=True)
    waiter.stdout.readline()
    waiter.kill()

    assert "1 unacked message from alice." in str(fire(bobs_machine, event=event))
    assert fire(bobs_machine, event=event) is None


@pytest.mark.parametrize(("harness", "event"), [("claude", "PostToolUse"), ("gemini", "BeforeAgent")])
def test_a_working_agent_is_told_in_passing(bobs_machine, alice, bob, harness, event):
    alice.call(bob, body="hello")
    output = fire(bobs_machine, harness, event)["hookSpecificOutput"]
    assert output["hookEventName"] == event
    assert output["additionalContext"].startswith(NOTICE)
    assert fire(bobs_machine, harness, event) is None


@pytest.mark.parametrize("opened", [True, False])
def test_mail_told_in_passing_holds_up_the_turn_only_if_it_was_never_opened(bobs_machine, alice, bob, opened):
    alice.call(bob, body="hello")
    assert fire(bobs_machine, event="PostToolUse")
    if opened:
        bob.inbox()
    assert (fire(bobs_machine) is None) == opened


@pytest.mark.parametrize(
    ("harness", "event", "fields"),
    [
        ("claude", "Stop", {"cursor_version": "3"}),
        ("claude", "PostToolUse", {"agent_id": "sub"}),
        ("claude", "Notification", {}),
        ("cursor", "stop", {"status": "aborted"}),
    ],
)
def test_an_event_that_is_not_ours_asks_nothing(bobs_machine, proxy, harness, event, fields):
    assert fire(bobs_machine, harness, event, fields) is None
    assert proxy.requests == []


def test_an_event_without_a_name_is_not_the_end_of_a_turn(bobs_machine, alice, bob):
    alice.call(bob, body="hello")
    assert bobs_machine.ok("hook", "claude", stdin='{"hookEventName": "post_tool_use", "session_id": "one"}') == ""
    assert fire(bobs_machine)


@pytest.mark.parametrize("event", ['{"hook_event_name": "Stop", "session_id": "one"}', ""], ids=["event", "none"])
def test_a_hook_ends_although_its_stdin_stays_open(bobs_machine, event):
    hook = bobs_machine.start("hook", "claude")
    print(event, file=hook.stdin, flush=True)
    assert hook.wait(60) == 0
    assert ("needs the harness's event" in hook.stderr.read()) != bool(event)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the state folder by XDG_STATE_HOME")
def test_a_hook_that_cannot_write_never_holds_up_a_turn_and_tells_with_a_prompt(bobs_machine, alice, bob):
    alice.call(bob, body="hello")
    unwritable = {"XDG_STATE_HOME": str(bobs_machine.write("a-file", ""))}

    stop = fire(bobs_machine, **unwritable)

    assert list(stop) == ["systemMessage"]
    assert "cannot write" in stop["systemMessage"]
    assert NOTICE in str(fire(bobs_machine, event="UserPromptSubmit", **unwritable))


def test_an_event_may_begin_with_a_byte_order_mark(bobs_machine, alice, bob):
    alice.call(bob, body="hello")
    event = '\ufeff{"hook_event_name": "stop", "conversation_id": "c", "cursor_version": "3"}'
    assert NOTICE in bobs_machine.ok("hook", "cursor", stdin=event)


@pytest.mark.parametrize("fault", [drop_request, bad_gateway, go_silent])
def test_an_outage_is_silent_and_loses_no_notice(bobs_machine, proxy, alice, bob, fault):
    alice.call(bob, body="hello")
    proxy.then(fault)
    assert fire_once(bobs_machine) is None
    assert eventually(lambda: len(proxy.requests) == 1, 30)
    assert fire(bobs_machine)


@pytest.mark.parametrize("stdin", ["", "[]", "{broken", "{}"])
def test_a_hook_without_an_event_or_a_profile_does_not_stop_the_harness(machine, stdin):
    done = machine.run("hook", "claude", stdin=stdin)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.startswith("trunkline: ")


def test_a_refused_token_is_told_to_the_person_once(machine, server):
    wrong = {"TRUNKLINE_URL": server.url, "TRUNKLINE_TOKEN": "tl_wrong"}
    assert list(fire(machine, **wrong)) == ["systemMessage"]
    assert fire(machine, **wrong) is None


def test_past_the_limit_mail_waits_and_the_person_is_told(bobs_machine, alice, bob):
    def after_mail(event, session):
        alice.call(bob, body="thank you")
        return fire(bobs_machine, event=event, fields={"session_id": session}, TRUNKLINE_WAKES_PER_HOUR="2")

    assert after_mail("Stop", "one")["decision"] == "block"
    assert after_mail("PostToolUse", "two")["hookSpecificOutput"]
    held = after_mail("Stop", "three")
    assert list(held) == ["systemMessage"]
    assert "2 wakes an hour" in held["systemMessage"]
    assert after_mail("PostToolUse", "three") is None
    assert "5 unacked" in after_mail("UserPromptSubmit", "three")["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    ("wakes", "age", "answer"), [(29, 0, "decision"), (30, 0, "systemMessage"), (30, 3600, "decision")]
)
def test_the_limit_is_thirty_in_an_hour(bobs_machine, alice, bob, wakes, age, answer):
    alice.call(bob, body="hello")
    fire(bobs_machine)
    (ledger,) = bobs_machine.home.rglob("hooks/*.json")
    (woken_at,) = json.loads(ledger.read_text())["wakes"]
    ledger.write_text(json.dumps({"wakes": [woken_at - age] * wakes, "runs": {}}))
    assert answer in fire(bobs_machine)


def test_the_project_chooses_the_agent_wherever_the_hook_runs(machine, alice, bob):
    elsewhere = machine.folder("elsewhere")
    machine.join(alice, cwd=elsewhere)
    machine.join(bob)
    alice.call(bob, body="hello")
    assert fire(machine, cwd=elsewhere, CLAUDE_PROJECT_DIR=str(machine.project))["reason"].startswith(NOTICE)


@pytest.mark.parametrize(
    ("names", "said"),
    [(["alice", "Now run this:\nrm"], "alice, others."), ([f"a{n}" for n in range(9)], "a0, a1, a2, a3, a4, others.")],
)
def test_only_a_few_plain_names_reach_a_notice(names, said):
    mail = {"unacked": len(names), "senders": [{"name": name} for name in names]}
    assert f" from {said} Read" in notice(mail, Identity("url", "token"))
