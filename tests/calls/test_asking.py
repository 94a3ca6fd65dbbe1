"""Ask, without the waiting: a repeat with the same key looks again, as a woken request does."""

import uuid

import pytest

from tests.in_process import bodies, ids, refused
from trunkline_core.clock import MINUTE


class Question:
    def __init__(self, asker, **fields):
        self.asker, self.fields = asker, {"body": "ready?", "key": str(uuid.uuid4()), **fields}
        self.first = self.look()
        self.id, self.thread = self.first["message"]["id"], self.first["message"]["threadId"]

    def look(self, **fields):
        return self.asker.ask(**self.fields, **fields)

    def outcome(self, **fields):
        return outcome(self.look(**fields))


def outcome(reply):
    return reply["answer"] and reply["answer"]["body"], bodies(reply["messages"])


NOT_YET = (None, [])


@pytest.fixture
def question(ann, ben, thread):
    asked = Question(ann, threadId=thread)
    ben.mail()
    return asked


@pytest.mark.parametrize(
    ("body", "subject"),
    [
        ("is it up?\nIt was down.", "is it up?"),
        ("\r\n  is it up?  \r\nmore", "is it up?"),
        ("x" * 500, "x" * 79 + "…"),
        (" \n ", "question"),
    ],
    ids=["first-line", "blank-line", "long", "blank"],
)
def test_without_a_thread_it_opens_a_call_named_after_the_first_line(ann, ben, body, subject):
    assert outcome(ann.ask(to="ben", body=body)) == NOT_YET
    assert [thread["subject"] for thread in ben.threads()["threads"]] == [subject]
    assert bodies(ben.mail()) == [body]


def test_it_finds_the_thread_as_send_does(ann, ben, thread):
    assert Question(ben, to="ann").thread == thread
    ann.hangup(threadId=thread)
    assert Question(ann, to="ben").thread == thread
    ann.thread_with(ben)
    with refused("AMBIGUOUS_THREAD"):
        Question(ann, to="ben")


def test_a_subject_always_opens_a_call(ann, ben, thread):
    opened = Question(ann, to="ben", subject="new topic").thread
    assert {t["id"]: t["subject"] for t in ben.threads()["threads"]} == {thread: "topic", opened: "new topic"}
    with refused("VALIDATION_ERROR", "subject"):
        Question(ann, threadId=thread, subject="new topic")


def test_a_refused_question_opens_no_call(ann, ben):
    with refused("NOT_FOUND", "upload"):
        ann.ask(to="ben", attachments=[7])
    assert ben.threads(status="all")["threads"] == []


@pytest.mark.parametrize("way", ["replyTo", "ackThrough", "ack first", "ack by id first"])
def test_the_answer_is_written_having_acked_the_question(ann, ben, thread, question, way):
    if way == "ack first":
        ben.ack(throughMessageId=question.id)
    elif way == "ack by id first":
        ben.ack(messageIds=[question.id])
    acking = {"replyTo": {"replyTo": question.id}, "ackThrough": {"threadId": thread, "ackThrough": question.id}}
    ben.send(body="yes", **acking.get(way, {"threadId": thread}))
    assert question.outcome() == ("yes", [])
    assert ann.mail() == []


def test_being_shown_the_question_is_not_enough(ann, ben, thread, question):
    ben.write(thread, "about something else")
    assert question.outcome() == (None, ["about something else"])
    assert bodies(ann.mail()) == ["about something else"]


def test_a_reply_answers_even_a_question_that_was_never_shown(ann, ben, thread):
    question = Question(ann, threadId=thread)
    ben.send(replyTo=question.id, body="yes")
    assert question.outcome() == ("yes", [])
    assert ids(ben.mail()) == [question.id]


def test_an_ack_after_the_message_does_not_make_it_the_answer(ben, thread, question):
    ben.write(thread, "early")
    ben.ack(throughMessageId=question.id)
    assert question.outcome() == (None, ["early"])
    ben.write(thread, "yes")
    assert question.outcome() == ("yes", ["early"])


def test_an_ack_alone_or_a_message_elsewhere_is_no_answer(ann, ben, question):
    ben.ack(throughMessageId=question.id)
    assert question.outcome() == NOT_YET
    ben.call(to="ann", subject="other", body="elsewhere")
    assert question.outcome() == (None, ["elsewhere"])


def test_it_acks_the_first_answer_alone(ann, ben, cat, thread):
    ben.write(thread, "old")
    ann.mail()
    question = Question(ann, threadId=thread)
    cat.call(to="ann", subject="s", body="from cat")
    ben.mail()
    ben.send(replyTo=question.id, body="yes")
    ben.send(replyTo=question.id, body="and more")
    assert question.outcome() == ("yes", ["and more"])
    assert bodies(ann.mail()) == ["old", "from cat", "and more"]


def test_the_answer_to_an_earlier_question_is_not_this_ones(ann, ben, thread, question):
    second = Question(ann, threadId=thread, body="and now?")
    ben.mail()
    ben.send(replyTo=question.id, body="to the first")
    assert second.outcome() == NOT_YET
    assert question.outcome() == ("to the first", [])


def test_a_repeat_gives_the_answer_again_and_asks_only_once(ann, ben, thread, question):
    ben.send(replyTo=question.id, body="yes")
    assert question.outcome() == question.outcome(waitMs=5, pageChars=9) == ("yes", [])
    assert bodies(ann.history(threadId=thread)["messages"]) == ["ready?", "yes"]


def test_without_ack_the_answer_is_shown_and_stays(ann, ben, question):
    answer = ben.send(replyTo=question.id, body="yes")["message"]["id"]
    assert question.outcome(ack=False) == ("yes", [])
    assert ben.receipts(answer) == {"ann": "shown"}


def test_an_answer_that_a_background_listen_took_still_reaches_the_asker(ann, ben, question):
    ben.send(replyTo=question.id, body="yes")
    ann.listen(fixed={"ack": True})
    assert question.outcome() == ("yes", [])


def test_the_mail_of_others_is_left_alone(ann, ben, cat, thread):
    before = cat.call(to="ann", subject="s", body="before")["message"]
    question = Question(ann, threadId=thread)
    after = cat.write(before["threadId"], "after")
    assert outcome(question.first) == question.outcome() == NOT_YET
    assert cat.receipts(before["id"]) == cat.receipts(after) == {"ann": "queued"}


def test_a_later_agent_of_a_members_name_is_one_of_the_others(office, ann, question):
    office.revoke(name="ben")
    office.hire("ben").call(to="ann", subject="s", body="I am new")
    assert question.outcome() == NOT_YET


def test_in_a_shared_group_only_the_asked_member_interrupts(ben, cat, group, question):
    cat.write(group, "from cat")
    ben.write(group, "from ben")
    assert question.outcome() == (None, ["from ben"])


def test_unseen_mail_from_a_member_interrupts_at_once_and_the_question_stays(ann, ben, thread):
    other = ben.call(to="ann", subject="other", body="I need you first")["message"]["id"]
    question = Question(ann, threadId=thread)
    assert outcome(question.first) == (None, ["I need you first"])
    assert ben.receipts(other) == {"ann": "shown"}
    assert ids(ben.mail()) == [question.id]


@pytest.mark.parametrize("clock_step", [0, -MINUTE, MINUTE])
def test_mail_that_was_shown_before_does_not_interrupt_whatever_the_clock_does(office, ann, ben, thread, clock_step):
    ben.write(thread, "known")
    ann.mail()
    office.later(clock_step)
    question = Question(ann, threadId=thread)
    assert outcome(question.first) == question.outcome() == NOT_YET


@pytest.mark.parametrize("clock_step", [0, -MINUTE, MINUTE])
def test_mail_that_a_background_listen_was_shown_still_interrupts(office, ann, ben, thread, question, clock_step):
    office.later(clock_step)
    ben.write(thread, "my own question")
    ann.mail()
    assert question.outcome() == (None, ["my own question"])


def test_a_repeat_shows_the_interruption_again_as_the_first_reply_may_be_lost(ann, ben, thread):
    ben.write(thread, "news")
    ann.read(messageId=ben.write(thread, "known"))
    question = Question(ann, threadId=thread)
    assert outcome(question.first) == question.outcome() == (None, ["news"])


def test_a_model_that_has_read_the_interruption_can_wait_on(ben, thread, question):
    afresh = {"fixed": {"by_model": True}}
    ben.write(thread, "news")
    assert question.outcome(**afresh) == (None, ["news"])
    assert question.outcome(**afresh) == NOT_YET
    ben.send(replyTo=question.id, body="yes")
    assert question.outcome(**afresh) == ("yes", [])


def test_a_hangup_note_interrupts_and_is_never_the_answer(ann, ben, thread, question):
    ben.ack(throughMessageId=question.id)
    ben.hangup(threadId=thread, note="gone for today")
    assert question.outcome() == (None, ["gone for today"])
    assert bodies(ann.mail()) == ["gone for today"]


def test_a_members_note_in_another_thread_interrupts(ann, ben, question):
    ben.hangup(threadId=ben.thread_with(ann), note="gone for today")
    assert question.outcome() == (None, ["gone for today"])


def test_the_operator_interrupts_only_in_this_thread(office, ann, ben, thread, question):
    office.say(threadId=ann.thread_with(ben), body="elsewhere")
    assert question.outcome() == NOT_YET
    office.say(threadId=thread, body="stop")
    assert question.outcome() == (None, ["stop"])


def test_in_a_group_the_first_member_to_answer_wins(ann, ben, cat, group):
    question = Question(ann, threadId=group)
    ben.ack(throughMessageId=ben.listen()["cursor"])
    cat.mail()
    cat.send(replyTo=question.id, body="cat says yes")
    ben.write(group, "ben says no")
    assert question.outcome() == ("cat says yes", ["ben says no"])


def test_a_question_can_be_the_answer_to_a_question(ann, ben, question):
    back = Question(ben, replyTo=question.id, body="ready for what?")
    assert outcome(back.first) == NOT_YET
    assert question.outcome() == ("ready for what?", [])
    ann.send(replyTo=back.id, body="the deploy")
    assert back.outcome() == ("the deploy", [])


def test_interruptions_come_by_the_page(ann, ben, thread):
    sent = [ben.write(thread, "x" * 900) for _ in range(3)]
    reply = ann.ask(threadId=thread, body="ready?", pageChars=1000)
    assert (ids(reply["messages"]), reply["more"]) == (sent[:1], 2)
    assert ben.receipts(sent[1]) == {"ann": "queued"}


def test_mail_that_does_not_fit_beside_the_answer_stays_unseen(ben, thread, question):
    ben.send(replyTo=question.id, body="y" * 900)
    rest = ben.write(thread, "x" * 900)
    reply = question.look(pageChars=1000)
    assert (outcome(reply), reply["more"]) == (("y" * 900, []), 1)
    assert ben.receipts(rest) == {"ann": "queued"}


def test_if_current_refuses_a_question_too(ann, ben, thread):
    ben.write(thread, "STOP")
    with refused("NOT_CURRENT"):
        ann.ask(to="ben", body="ready?", ifCurrent=True)
    assert ben.mail() == []
