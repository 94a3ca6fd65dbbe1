"""Deadlines, revoked and absent peers, and questions to a role."""

from functools import partial

import pytest

from phonebook.models import Agent
from phonebook.presence import presence
from phonebook.signals import went_away
from tests.calls.questions import answers, ask, goes_on, notices, owed, sweep, waiting_for
from tests.in_process import bodies, refused
from trunkline_core.clock import MINUTE, SECOND

PICKUP = 300 * SECOND


@pytest.fixture
def reviewers(ann, ben, cat):
    for agent in (ann, ben, cat):
        agent.checkin(roles=["reviewer"])


def go_away(office, agent):
    row = Agent.objects.filter(name=agent.name)
    row.update(away_since=office.now)
    went_away.send(sender=None, agent_id=row.get().id)
    sweep()


def later(office, milliseconds):
    office.later(milliseconds)
    sweep()


def closed(waited):
    return [row["state"] for row in waited["closed"]], [message["kind"] for message in waited["messages"]]


def test_a_deadline_closes_the_question_with_one_notice_to_the_asker(office, ann, ben):
    question = ask(ann, "ben", deadlineSeconds=60)
    later(office, MINUTE - 1)
    assert goes_on(ann)
    later(office, 1)
    later(office, MINUTE)
    assert closed(ann.wait()) == (["expired"], ["system"])
    (notice,) = ann.mail()
    assert notice["questionId"] == question and f"#{question}" in notice["body"] and "deadline" in notice["body"]
    assert (waiting_for(ann), owed(ben), bodies(ben.mail())) == ([], [], ["ready?"])


@pytest.mark.parametrize("swept", [False, True])
def test_a_late_answer_is_ordinary_mail(office, ann, ben, swept):
    question = ask(ann, "ben", deadlineSeconds=60)
    (later if swept else type(office).later)(office, MINUTE)
    assert "questionId" not in ben.send(replyTo=question, body="late")["message"]
    sweep()
    waited = ann.wait(questionIds=[question])
    assert waited["answers"] == [] and "late" in bodies(waited["messages"]) and len(waited["messages"]) == 2


def test_an_answer_in_time_leaves_no_notice(office, ann, ben):
    ben.send(replyTo=ask(ann, "ben", deadlineSeconds=60), body="yes")
    later(office, MINUTE)
    assert bodies(ann.mail()) == ["yes"]


def test_a_revoke_closes_what_the_agent_owed_and_what_it_asked(office, ann, ben, cat):
    question, _ = ask(ann, "ben"), ask(ben, "cat")
    office.revoke(name="ben")
    sweep()
    assert closed(ann.wait()) == (["revoked"], ["system"])
    assert notices(ann) == [f"question #{question} closed, unanswered: ben was revoked. Ask another agent"]
    assert (owed(cat), bodies(cat.mail())) == ([], ["ready?"])


def test_more_than_a_step_of_questions_all_close(office, ann, ben):
    for _ in range(2):
        ann.ask(questions=[{"to": "ben", "body": "x"}] * 40, deadlineSeconds=1)
    later(office, SECOND)
    assert (waiting_for(ann), len(notices(ann))) == ([], 80)


def test_who_waits_on_an_agent_that_goes_away_is_told_once_and_the_questions_stay(office, ann, ben):
    asked = [ask(ann, "ben"), ask(ann, "ben")]
    go_away(office, ben)
    later(office, PICKUP)
    assert closed(ann.wait()) == ([], ["system"])
    assert "ben is away" in notices(ann)[0] and goes_on(ann) and owed(ben) == asked


def test_a_role_goes_to_one_other_holder_and_the_least_busy(reviewers, ann, ben, cat):
    ask(ann, "ben")
    sent = ann.ask(questions=[{"to": "@Reviewer", "body": str(number)} for number in range(3)])["questions"]
    assert [message["recipient"] for message in sent] == ["cat", "ben", "cat"]
    assert (len(owed(ben)), len(owed(cat)), owed(ann)) == (2, 2, [])


def test_a_holder_that_listens_comes_first_and_one_that_is_away_last(office, monkeypatch, reviewers, ann, ben, cat):
    ask(ann, "cat")
    monkeypatch.setattr(presence, "listening", lambda among=None: {Agent.objects.get(name="cat").id})
    assert ann.ask(to="@reviewer", body="x")["message"]["recipient"] == "cat"
    go_away(office, cat)
    assert ann.send(to="@reviewer", body="x")["message"]["recipient"] == "ben"
    assert ann.call(to="@reviewer", subject="s")["thread"]["members"] == ["ann", "ben"]


def test_without_a_holder_the_refusal_names_the_roles(office, ann, ben, cat):
    ann.checkin(roles=["reviewer"])
    ben.checkin(roles=["tester"])
    cat.checkin(roles=["reviewer"])
    office.revoke(name="cat")
    with refused("NOT_FOUND", '"reviewer"', "are @tester"):
        ask(ann, "@reviewer")


def test_a_role_is_never_ambiguous(reviewers, ann, ben):
    threads = ann.thread_with(ben), ann.thread_with(ben)
    assert ann.ask(to="@reviewer", body="x")["message"]["threadId"] == threads[1]


@pytest.mark.parametrize("way", ["declines", "leaves", "is revoked", "goes away", "is slow"])
def test_the_question_moves_on_under_the_same_id(office, reviewers, ann, ben, cat, way):
    question = ask(ann, "@reviewer", files=[{"name": "a.diff", "text": "+1"}], deadlineSeconds=3600)
    (first,) = ben.mail()
    newer = ann.call(to="cat", subject="other", body="newer")["message"]["id"]
    {
        "declines": lambda: ben.send(replyTo=question, decline=True, body="busy"),
        "leaves": lambda: ben.leave(threadId=first["threadId"]),
        "is revoked": lambda: (office.revoke(name="ben"), sweep()),
        "goes away": lambda: go_away(office, ben),
        "is slow": lambda: later(office, PICKUP),
    }[way]()
    assert goes_on(ann)
    posed = cat.mail()[-1]
    assert (posed["sender"], posed["body"], posed["question"], owed(cat)) == ("ann", "ready?", True, [posed["id"]])
    assert posed["id"] > newer and cat.download(attachmentId=posed["attachments"][0]["id"])["content"] == b"+1"
    assert [(row["messageId"], row["peer"]) for row in ann.pending()["waitingFor"]] == [(question, "cat")]
    if way != "is revoked":
        assert (owed(ben), len(notices(ben))) == ([], way != "leaves")
    cat.send(replyTo=posed["id"], body="yes")
    waited = ann.wait(questionIds=[question])
    assert (answers(waited), waited["closed"], waited["messages"]) == ({question: "yes"}, [], [])


def test_a_holder_that_never_saw_the_question_hears_nothing(office, reviewers, ann, ben, cat):
    ask(ann, "@reviewer", pickupSeconds=5, subject="review")
    later(office, 5 * SECOND)
    assert (ben.mail(), [message["subject"] for message in cat.mail()]) == ([], ["review"])


def test_a_holder_that_acked_in_time_keeps_it_until_the_deadline(office, reviewers, ann, ben, cat):
    question = ask(ann, "@reviewer", deadlineSeconds=3600)
    ben.ack(throughMessageId=ben.listen()["cursor"])
    later(office, 2 * PICKUP)
    assert (owed(ben), cat.mail()) == ([question], [])
    later(office, 60 * MINUTE)
    assert closed(ann.wait()) == (["expired"], ["system"])


def test_with_no_holder_left_the_asker_is_told(office, reviewers, ann, ben, cat):
    question = ask(ann, "@reviewer")
    ben.send(replyTo=question, decline=True)
    later(office, PICKUP)
    assert closed(ann.wait()) == (["unclaimed"], ["system"])
    assert "no other holder of @reviewer" in notices(ann)[0] and waiting_for(ann) == []


def test_the_first_answer_closes_it_even_from_a_holder_that_was_passed_over(office, reviewers, ann, ben, cat):
    question = ask(ann, "@reviewer")
    ben.mail()
    later(office, PICKUP)
    (posed,) = cat.mail()
    ben.send(replyTo=question, body="first")
    assert (owed(cat), notices(cat)) == ([], [f"question #{posed['id']} was answered by another: do not answer it"])
    cat.send(replyTo=posed["id"], body="second")
    waited = ann.wait()
    assert (answers(waited), bodies(waited["messages"])) == ({question: "first"}, ["second"])


def test_what_a_holder_says_after_declining_is_no_answer(reviewers, ann, ben, cat):
    question = ask(ann, "@reviewer")
    ben.send(replyTo=question, decline=True)
    ben.send(replyTo=question, body="sorry")
    assert waiting_for(ann) == [question]


def test_a_question_for_holders_who_are_away_waits_for_the_first_live_one(office, reviewers, ann, ben, cat):
    go_away(office, ben)
    go_away(office, cat)
    question = ask(ann, "@reviewer")
    for _ in range(3):
        later(office, PICKUP)
    assert (owed(ben), len(notices(ann))) == ([question], 1)
    Agent.objects.filter(name="cat").update(away_since=None)
    later(office, PICKUP)
    assert (ben.mail(), bodies(cat.mail()), waiting_for(ann)) == ([], ["ready?"], [question])


def test_cancel_reaches_the_holder_that_has_it_now(reviewers, ann, ben, cat):
    question = ask(ann, "@reviewer")
    ben.send(replyTo=question, decline=True)
    (posed,) = cat.mail()
    assert ann.cancel(messageId=question)["told"] == ["cat"]
    assert notices(cat) == [f"question #{posed['id']} was cancelled by ann: do not answer it"]


def test_a_question_to_a_group_expires_with_one_notice(office, ann, ben, cat, group):
    question = ask(ann, threadId=group, deadlineSeconds=60)
    later(office, MINUTE)
    assert closed(ann.wait()) == (["expired", "expired"], ["system"])
    assert [text.startswith(f"question #{question} closed, unanswered: ben, cat ") for text in notices(ann)] == [True]


def test_an_ask_in_a_group_has_not_closed_while_a_member_may_answer(ann, ben, cat, group):
    repeat = partial(ann.ask, threadId=group, body="ready?", key="k")
    repeat()
    cat.leave(threadId=group)
    assert "closed" not in repeat()
    ben.leave(threadId=group)
    assert [row["state"] for row in repeat()["closed"]] == ["left", "left"]


def test_progress_counts_as_picking_up_though_the_question_was_never_shown(office, reviewers, ann, ben, cat):
    question = ask(ann, "@reviewer")
    ben.send(replyTo=question, body="on it", progress=True)
    later(office, PICKUP)
    assert (owed(ben), owed(cat)) == ([question], [])


@pytest.mark.parametrize("way", ["cancel", "pickup"])
def test_a_question_that_is_also_an_answer_is_never_taken_back(office, reviewers, ann, ben, cat, way):
    first = ask(ben, "ann")
    ann.ack(throughMessageId=ann.mail()[0]["id"])
    second = ask(ann, "@reviewer", "yes; and you?")
    if way == "cancel":
        assert ann.cancel(messageId=second)["told"] == ["ben"]
    later(office, PICKUP)
    assert answers(ben.wait()) == {first: "yes; and you?"}
    assert [f"#{second}" in text for text in notices(ben)] == [True]


@pytest.mark.parametrize(("to", "also"), [("@reviewer", "@reviewer"), ("@reviewer", "ben"), ("ben", "@reviewer")])
def test_a_role_brings_a_further_holder_to_a_group(reviewers, ann, to, also):
    assert sorted(ann.call(to=to, also=[also], subject="s")["thread"]["members"]) == ["ann", "ben", "cat"]
    with refused("VALIDATION_ERROR", "twice"):
        ann.call(to=to, also=[also, "@reviewer"], subject="s")
