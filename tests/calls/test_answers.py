"""Which message answers which question, and what `pending` says meanwhile."""

from functools import partial

import pytest

from calls.models import Delivery, Message, Question
from phonebook.models import Agent
from tests.calls.questions import answers, ask, goes_on, notices, owed, waiting_for
from tests.in_process import START, bodies, ids, refused
from trunkline_admin.storage import pruning


def peer(name):
    return Agent.objects.get(name=name)


@pytest.fixture
def two(ann, ben, thread):
    """Two questions in one thread, both acked."""
    asked = ask(ann, "ben", "first?"), ask(ann, "ben", "second?")
    ben.ack(throughMessageId=ben.listen()["cursor"])
    return asked


def test_mail_says_what_it_is(ann, ben, thread):
    question, plain = ask(ann, "ben"), ann.write(thread)
    assert [(it["subject"], it["question"], it["replyTo"]) for it in ben.mail()] == [
        ("topic", True, None),
        ("topic", False, None),
    ]
    ben.send(replyTo=plain, body="yes")
    (answer,) = ann.mail()
    assert (answer["replyTo"], answer["questionId"], answer["question"]) == (plain, question, False)


def test_replies_answer_in_either_order(ann, ben, two):
    ben.send(replyTo=two[1], body="two")
    ben.send(replyTo=two[0], body="one")
    assert answers(ann.wait()) == {two[0]: "one", two[1]: "two"}


def test_plain_messages_answer_the_oldest_first(ann, ben, thread, two):
    for body in ("one", "two", "three"):
        ben.write(thread, body)
    waited = ann.wait()
    assert (answers(waited), bodies(waited["messages"])) == ({two[0]: "one", two[1]: "two"}, ["three"])


def test_once_a_later_one_is_answered_only_a_reply_answers_the_earlier(ann, ben, thread, two):
    ben.send(replyTo=two[1], body="two")
    ben.write(thread, "PS on two")
    assert owed(ben) == [two[0]]
    ben.send(replyTo=two[0], body="one")
    assert answers(ann.wait()) == {two[0]: "one", two[1]: "two"}


def test_a_second_reply_to_one_question_does_not_answer_another(ben, two):
    ben.send(replyTo=two[0], body="one")
    ben.send(replyTo=two[0], body="more on one")
    assert owed(ben) == [two[1]]


def test_a_reply_to_ones_own_question_answers_nothing(ann, ben, thread):
    own = ask(ben, "ann")
    question = ask(ann, threadId=thread)
    ben.ack(throughMessageId=ben.listen()["cursor"])
    ben.send(replyTo=own, body="I mean today")
    assert owed(ben) == [question]


def test_progress_acks_and_neither_ends_nor_interrupts(ann, ben, thread):
    question = ask(ann, "ben")
    ben.mail()
    for body in ("started", "half way"):
        sent = ben.send(replyTo=question, body=body, progress=True)["message"]
    assert (sent["progress"], sent["questionId"], ben.mail()) == (True, question, [])
    assert goes_on(ann)
    assert [(row["state"], row["progress"]) for row in ann.pending()["waitingFor"]] == [("acked", "half way")]
    ben.write(thread, "by the way")
    assert owed(ben) == [question]
    ben.send(replyTo=question, body="done")
    assert answers(ann.wait()) == {question: "done"}


def test_a_decline_ends_the_question_without_an_answer(ann, ben):
    question = ask(ann, "ben")
    ben.mail()
    ben.send(replyTo=question, decline=True)
    waited = ann.wait()
    assert (waited["answers"], [it["declined"] for it in waited["messages"]]) == ([], [True])
    assert waited["closed"] == [{"messageId": question, "peer": "ben", "state": "declined"}]
    assert owed(ben) == ben.mail() == []


def test_progress_and_decline_name_their_question(ann, ben, thread):
    plain = ann.write(thread)
    for flag in ("progress", "decline"):
        with refused("VALIDATION_ERROR", flag, "replyTo"):
            ben.send(threadId=thread, body="x", **{flag: True})
    with refused("VALIDATION_ERROR", "not a question"):
        ben.send(replyTo=plain, decline=True)
    with refused("VALIDATION_ERROR", "one of them"):
        ben.send(replyTo=ask(ann, "ben"), body="x", decline=True, progress=True)


def test_a_question_is_pending_on_both_sides_however_often_it_is_acked(ann, ben, thread):
    question = ask(ann, "ben", "x" * 100, deadlineSeconds=60)
    row = {"messageId": question, "threadId": thread, "subject": "topic", "askedAt": START}
    row |= {"deadlineAt": START + 60_000, "progress": None, "excerpt": "x" * 80 + "…", "role": None}
    steps = {"queued": ben.summary, "shown": ben.mail, "acked": lambda: ben.ack(messageIds=[question])}
    for state, step in [*steps.items(), ("acked", steps["acked"])]:
        step()
        assert ann.pending() == {"waitingFor": [{**row, "peer": "ben", "state": state}], "owed": []}
        assert ben.pending() == {"waitingFor": [], "owed": [{**row, "peer": "ann", "state": state}]}
    assert ben.snapshot()["owed"] == ben.pending()["owed"]


def test_pending_comes_by_the_page(ann, ben):
    asked = [ask(ann, "ben") for _ in range(3)]
    page = ben.pending(limit=2)
    assert ([row["messageId"] for row in page["owed"]], page["moreOwed"]) == (asked[:2], 1)
    assert [row["messageId"] for row in ann.pending(limit=2, afterId=asked[1])["waitingFor"]] == asked[2:]


def test_each_member_of_a_group_owes_its_own_answer(ann, ben, cat, group):
    question = ask(ann, threadId=group)
    cat.send(replyTo=question, body="yes")
    assert (owed(ben), owed(cat), [row["peer"] for row in ann.pending()["waitingFor"]]) == ([question], [], ["ben"])
    assert goes_on(ann, questionIds=[question])
    ben.send(replyTo=question, body="no")
    assert sorted(bodies(ann.wait(questionIds=[question])["answers"])) == ["no", "yes"]


def test_cancel_tells_a_peer_that_was_shown_the_question(ann, ben):
    question = ask(ann, "ben")
    ben.mail()
    assert ann.cancel(messageId=question) == {"messageId": question, "cancelled": True, "told": ["ben"]}
    assert ann.cancel(messageId=question) == {"messageId": question, "cancelled": False, "told": []}
    assert notices(ben) == [f"question #{question} was cancelled by ann: do not answer it"]
    assert waiting_for(ann) == owed(ben) == ann.mail() == []


def test_cancel_takes_back_a_question_that_was_never_shown(ann, ben, cat, group):
    question = ask(ann, threadId=group)
    cat.mail()
    assert ann.cancel(messageId=question)["told"] == ["cat"]
    assert (ben.mail(), len(notices(cat))) == ([], 1)


def test_only_the_asker_can_cancel_or_wait(ann, ben, thread):
    for agent, message_id in ((ben, ask(ann, "ben")), (ann, ann.write(thread))):
        with refused("NOT_FOUND", "pending"):
            agent.cancel(messageId=message_id)
        with refused("NOT_FOUND", "pending"):
            agent.wait(questionIds=[message_id])


@pytest.mark.parametrize("note", [{}, {"note": "bye"}])
def test_a_hangup_closes_the_questions_of_its_thread_and_ends_the_wait(ann, ben, cat, thread, two, note):
    elsewhere = ask(ann, "cat")
    assert goes_on(ann)
    assert ben.hangup(threadId=thread, **note)["thread"]["status"] == "ended"
    waited = ann.wait()
    assert [(row["messageId"], row["state"]) for row in waited["closed"]] == [(it, "hungup") for it in two]
    assert [message["kind"] for message in waited["messages"]] == ["system"]
    assert (waiting_for(ann), owed(ben)) == ([elsewhere], [])


def test_the_askers_own_hangup_tells_nobody(ann, ben, thread):
    question = ask(ann, "ben")
    ann.hangup(threadId=thread)
    assert (waiting_for(ann), ann.mail(), ids(ben.mail())) == ([], [], [question])
    assert not goes_on(ann, questionIds=[question])


def test_search_finds_a_subject_as_the_first_message_of_its_thread(ann, ben, cat):
    first = ann.call(to="ben", subject="Deploy Überall", body="one")["message"]
    ann.write(first["threadId"], "two")
    reply, other = ben.write(first["threadId"], "three"), ann.call(to="ben", subject="s", body="überall")["message"]
    assert ids(ben.search(text="ÜBERALL")["messages"]) == [other["id"], first["id"]]
    assert ids(ben.search(text="deploy", **{"from": "ben"})["messages"]) == [reply]
    assert ben.search(text="deploy", beforeId=first["id"])["messages"] == cat.search(text="deploy")["messages"] == []


@pytest.mark.parametrize("acked_first", [True, False])
def test_an_answer_through_a_server_of_the_last_release_ends_the_wait(ann, ben, thread, acked_first):
    question = ask(ann, "ben")
    ben.mail()
    ben.ack(throughMessageId=question if acked_first else 0)
    written = Message.objects.create(thread_id=thread, sender=peer("ben"), kind="message", created_at=0, body="yes")
    Delivery.objects.create(message=written, agent=peer("ann"), thread_id=thread, sender=peer("ben"))
    ben.ack(throughMessageId=question)
    assert (answers(ann.wait()), owed(ben)) == (({question: "yes"}, []) if acked_first else ({}, [question]))


def test_prune_keeps_an_open_question_and_an_answer_that_waits(office, ann, ben, two):
    ben.send(replyTo=two[1], body="two")
    office.later()
    assert pruning.prune(days=0)["messages"] == 1
    assert ([row["excerpt"] for row in ben.pending()["owed"]], answers(ann.wait())) == (["first?"], {two[1]: "two"})
    assert (pruning.prune(days=0)["messages"], Question.objects.count()) == (1, 1)


def test_questions_from_before_and_after_the_upgrade_do_not_get_each_others_answers(ann, ben, thread):
    repeat = partial(ann.ask, to="ben", body="old?", key="k")
    old = repeat()["message"]["id"]
    Question.objects.all().delete()
    Message.objects.update(is_question=None)
    new = [ask(ann, "ben"), ask(ann, "ben")]
    ben.mail()
    ben.send(replyTo=new[0], body="new")
    ben.ack(throughMessageId=new[1])
    ben.send(replyTo=old, body="soon", progress=True)
    assert repeat()["answer"] is None
    ben.send(replyTo=old, body="old")
    assert (repeat()["answer"]["body"], owed(ben)) == ("old", new[1:])
