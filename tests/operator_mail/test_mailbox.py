"""The person's mailbox: reaching it, and the admin verbs that answer from it."""

import json
import time

import httpx
import pytest

from calls import handover, operator_mail
from phonebook import tokens
from phonebook.models import Agent
from tests.admin.support import admin, exported, listing, refusal
from tests.in_process import Member, bodies, ids, refused

CHOICES = ["yes", "no \uffff 已"]


def ask(agent, body="Deploy now?", **fields):
    return agent.ask(to="operator", body=body, **fields)["message"]["id"]


def inbox(office):
    return listing(office, "inbox")["messages"]


def test_a_reply_ends_the_agents_ask_with_the_answer(office, ann):
    office.meanwhile(lambda: office.reply(messageId=inbox(office)[0]["id"], body="yes"))
    asked = ann.cli("ask", "operator", "-m", "Deploy now?")
    assert asked.returncode == 0 and "from=operator" in asked.out and "| yes\n" in asked.out
    assert "last seen never" in asked.out + asked.err
    assert admin(office, "inbox") == "nothing waits for you\n"
    assert listing(office, "check")["faults"] == []


def test_the_answer_is_a_message_from_the_operator(office, ann):
    question = ask(ann, choices=CHOICES)
    (waiting,) = inbox(office)
    assert (waiting["sender"], waiting["question"], waiting["choices"]) == ("ann", True, CHOICES)
    assert [(row["peer"], row["state"]) for row in ann.pending()["waitingFor"]] == [("operator", "shown")]
    assert f"trunkline admin reply {question}" in admin(office, "inbox")
    assert f"the answer to #{question}" in admin(office, "reply", f"#{question}", "-m", "yes")
    (answer,) = ann.wait()["answers"]
    assert (answer["sender"], answer["kind"], answer["questionId"]) == ("operator", "message", question)
    assert "choices" not in answer and ann.pending()["waitingFor"] == []
    assert ids(ann.search(text="yes", **{"from": "operator"})["messages"]) == [answer["id"]]


def test_send_call_and_a_batch_reach_the_person_with_their_choices(office, ann, ben):
    ann.send(to="operator", body="sent", choices=["a"])
    ann.call(to="ben", also=["operator"], subject="both", body="called", choices=["b"])
    ben.ask(questions=[{"to": "operator", "body": "asked", "choices": ["c"]}])
    assert [(it["body"], *it["choices"]) for it in inbox(office)] == [("sent", "a"), ("called", "b"), ("asked", "c")]
    assert ben.mail()[0]["choices"] == ["b"]


@pytest.mark.parametrize("tool", ["ask", "send", "call"])
def test_choices_over_mcp(office, ann, tool):
    more = {"ask": {"waitMs": 0}, "send": {}, "call": {"subject": "s"}}[tool]
    arguments = {"to": "operator", "body": "Deploy?", "choices": CHOICES, **more}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    httpx.post(f"{office.url}/mcp", json=request, headers={"Authorization": f"Bearer {ann.token}"}, trust_env=False)
    assert [message["choices"] for message in inbox(office)] == [CHOICES]


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (list("abcdefg"), "the limit is 6"),
        (["x" * 101], "the limit is 100"),
        (["a\nb"], "one line"),
        (["a\u2028"], "one line"),
        ([" "], "one line"),
        ([""], "cannot be empty"),
        (["a", "a"], "twice"),
    ],
)
def test_choices_that_are_refused(office, ann, choices, cause):
    with refused("VALIDATION_ERROR", "choices", cause):
        ask(ann, choices=choices)
    assert inbox(office) == []


def test_choices_need_a_body(ann):
    with refused("VALIDATION_ERROR", "body", "choices"):
        ann.call(to="operator", subject="s", choices=["a"])


def test_choices_move_on_with_a_roles_question(office, ann, ben, cat):
    for holder in (ben, cat):
        holder.checkin(roles=["reviewer"])
    ann.ask(to="@reviewer", body="Merge?", choices=CHOICES, pickupSeconds=1)
    office.later(1000)
    handover.sweep()
    assert [message["choices"] for message in cat.mail()] == [CHOICES]


def test_a_deadline_closes_a_question_to_the_person(office, ann):
    question = ask(ann, deadlineSeconds=60)
    office.later(60_000)
    handover.sweep()
    assert ann.wait(questionIds=[question])["closed"] == [
        {"messageId": question, "peer": "operator", "state": "expired"}
    ]
    assert [message["question"] for message in inbox(office)] == [False]
    assert "answer" not in admin(office, "reply", question, "-m", "late")
    assert bodies(ann.mail())[-1] == "late"


def test_ack_clears_mail_but_not_a_question(office, ann):
    note, question = ann.send(to="operator", body="Done.")["message"]["id"], ask(ann)
    assert "2 messages for you" in admin(office, "status")
    assert f"#{question} stays until you answer" in admin(office, "ack", note, question)
    assert ids(inbox(office)) == [question] and listing(office, "status")["forOperator"] == 1


def test_a_reply_to_something_else_is_never_taken_for_the_decision(office, ann):
    question, note = ask(ann), ann.send(to="operator", body="The tests pass.")["message"]["id"]
    inbox(office)
    admin(office, "reply", note, "-m", "ok")
    assert ann.wait()["answers"] == [] and ids(inbox(office)) == [question]


def test_the_console_can_look_without_marking_anything(ann):
    question = ask(ann)
    assert (list(operator_mail.owed_ids()), operator_mail.count()) == ([question], 1)
    assert ann.receipts(question) == {"operator": "queued"}


def test_a_call_can_be_answered_and_say_does_not_come_back(office, ann, ben):
    assert "as operator" in admin(office, "call", "Ann", "ben", "ann", "--subject", "Release", stdin="Where are we?")
    (opening,) = ann.mail()
    assert (opening["sender"], opening["kind"], opening["members"]) == (
        "operator",
        "message",
        ["operator", "ann", "ben"],
    )
    ann.send(replyTo=opening["id"], body="Nearly there.")
    admin(office, "say", opening["threadId"], "-m", "Stop.")
    assert bodies(inbox(office)) == ["Nearly there."]
    assert [(message["sender"], message["kind"]) for message in ben.mail()][-1] == ("operator", "system")
    assert listing(office, "check")["faults"] == []


def test_inbox_waits_until_mail_comes_or_the_time_is_up(office, ann, monkeypatch):
    timed_out = office.admin("inbox", "--wait", 0.01, "--json")
    assert (timed_out.returncode, json.loads(timed_out.out)["messages"]) == (2, [])
    monkeypatch.setattr(time, "sleep", lambda _: ask(ann))
    assert "| Deploy now?" in admin(office, "inbox", "--wait", 600)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["reply", "ONE", "-m", "x"], "not a message to the operator"),
        (["ack", "TWO", "ONE"], "is not a message to the operator"),
        (["reply", "TWO", "-m", ""], "cannot be empty"),
        (["call", "anne", "--subject", "s", "-m", "x"], 'did you mean "ann"'),
        (["call", "operator", "--subject", "s", "-m", "x"], "your own name"),
        *(([verb, "operator"], "is the person") for verb in ("rotate", "revoke", "pause")),
        (["add", "operator"], "kept for the person"),
        (["invite", "--name", "operator"], "kept for the person"),
    ],
    ids=ascii,
)
def test_a_mistake_changes_nothing(office, ann, ben, args, cause):
    sent = {
        "ONE": ann.call(to="ben", subject="private", body="one")["message"]["id"],
        "TWO": ann.send(to="operator", body="two")["message"]["id"],
    }
    assert cause in refusal(office.admin(*(sent.get(word, word) for word in args)))
    assert (bodies(inbox(office)), bodies(ben.mail()), ann.mail()) == (["two"], ["one"], [])


def test_the_person_is_no_agent_and_is_never_stuck(office, ann):
    ask(ann)
    office.later(3_600_000)
    for listed in (ann.phonebook(), ann.snapshot(), listing(office, "list"), listing(office, "status")):
        assert [agent["name"] for agent in listed["agents"]] == ["ann"]
    assert Agent.objects.operator().get().token_hash is None
    with refused("NAME_TAKEN"):
        office.register(name="operator", inviteCode=office.invite()["code"])
    with refused("NOT_FOUND", 'did you mean "operator"'):
        ann.ask(to="operater", body="?")


def test_an_agent_that_0_2_named_operator_keeps_its_own_mail_and_never_gets_the_persons(office, ann):
    Agent.objects.create(name="operator", token_hash=tokens.digest("tl_old"), created_at=0, last_seen_at=0)
    ask(ann, "for the agent")
    assert bodies(Member("operator", "tl_old").mail()) == ["for the agent"] and inbox(office) == []
    assert "admin revoke operator" in admin(office, "status")
    assert "admin revoke operator" in refusal(office.admin("call", "ann", "--subject", "s", "-m", "x"))
    admin(office, "revoke", "operator")
    ask(ann, "for the person")
    assert bodies(inbox(office)) == ["for the person"] and listing(office, "status")["warnings"] == []


def test_export_shows_choices_and_prune_keeps_what_waits(office, ann):
    answered = ask(ann, choices=["`a`"], key="k")
    office.reply(messageId=answered, body="`a`")
    owed = ask(ann, "And now?")
    admin(office, "ack", owed)
    thread = inbox(office)[0]["threadId"]
    assert exported(office, thread)[0]["choices"] == ["`a`"]
    markdown = admin(office, "export", thread)
    assert "- Choices: `` `a` ``" in markdown and f"Answers question #{answered}" in markdown
    assert listing(office, "prune", "--older-than-days", 0)["messages"] == 1
    assert ids(inbox(office)) == [owed]
    assert "choices" not in ann.ask(to="operator", body="Deploy now?", choices=["`a`"], key="k")["message"]


def test_no_agent_can_take_the_persons_name_as_a_role(ann, ben):
    with refused("VALIDATION_ERROR", "would pass for the person"):
        ben.checkin(roles=["@Operator"])
    with refused("NOT_FOUND", "write operator without the @"):
        ann.ask(to="@operator", body="Deploy now?")


def test_a_blank_answer_is_no_decision(office, ann):
    question = ask(ann)
    assert "is blank" in refusal(office.admin("reply", question, "-m", " \n"))
    assert "is blank" in refusal(office.admin("call", "ann", "--subject", "s", "-m", " "))
    assert ids(inbox(office)) == [question] and ann.mail() == []


def test_the_person_is_told_when_a_reply_comes_too_late_to_answer(office, ann):
    question, note = ask(ann), ann.send(to="operator", body="a note")["message"]["id"]
    assert [office.admin("reply", key, "-m", "yes").err for key in (question, note)] == ["", ""]
    again = office.admin("reply", question, "-m", "no")
    assert again.returncode == 0 and "answered or closed before" in again.err


def test_each_verb_prints_json(office, ann):
    question = ask(ann)
    assert listing(office, "ack", question) == {"stillOwed": [question]}
    assert listing(office, "reply", question, "-m", "yes")["message"]["questionId"] == question
    thread = listing(office, "call", "ann", "--subject", "s", "-m", "hi")["thread"]["id"]
    assert listing(office, "say", thread, "-m", "stop")["message"]["threadId"] == thread
