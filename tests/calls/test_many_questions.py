"""Batches, and waiting on."""

import pytest

from tests.calls.questions import answers, ask, goes_on, waiting_for
from tests.in_process import bodies, ids, refused

JOBS = [{"to": "ben", "body": "lint"}, {"to": "cat", "body": "test"}, {"to": "ben", "body": "build"}]
BY_MODEL = {"fixed": {"by_model": True}}


@pytest.fixture
def asked(ann, ben, cat):
    return ids(ann.ask(questions=JOBS, key="jobs")["questions"])


def answer_all(*agents):
    for agent in agents:
        for message in agent.mail()[::-1]:
            agent.send(replyTo=message["id"], body=f"{message['body']} done")


def test_a_batch_goes_out_once_and_comes_back_in_one_reply(ann, ben, cat, asked):
    assert (bodies(ben.mail()), len(ben.threads()["threads"])) == (["lint", "build"], 1)
    answer_all(ben)
    assert ann.stays_parked("ask", questions=JOBS, key="jobs")
    answer_all(cat)
    reply = ann.ask(questions=JOBS, key="jobs")
    assert answers(reply) == dict(zip(asked, ["lint done", "test done", "build done"], strict=True))
    assert (ids(reply["questions"]), reply["waitingFor"], ann.mail(), cat.mail()) == (asked, [], [], [])


def test_a_subject_opens_a_thread_and_leaves_the_others_where_a_single_ask_would_go(ann, ben, thread):
    jobs = [{"to": "ben", "body": "a", "subject": "own"}, {"to": "ben", "body": "b"}]
    first, second = ann.ask(questions=jobs)["questions"]
    assert (first["subject"], second["threadId"]) == ("own", thread)


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ({"to": "nobody", "body": "x"}, "NOT_FOUND"),
        ({"to": "cat"}, "VALIDATION_ERROR"),
        ({"to": "cat", "attachments": [99]}, "NOT_FOUND"),
        ({"to": "@nobody", "body": "x"}, "NOT_FOUND"),
    ],
)
def test_a_batch_is_all_or_none(ann, ben, cat, last, code):
    with refused(code, f'question 2 (to "{last["to"]}")'):
        ann.ask(questions=[JOBS[0], last])
    assert ben.mail() == ben.threads(status="all")["threads"] == waiting_for(ann) == []


@pytest.mark.parametrize("fields", [{"questions": []}, {"questions": JOBS * 17}, {"questions": JOBS, "to": "ben"}])
def test_a_batch_has_1_to_50_questions_and_no_other_target(ann, ben, cat, fields):
    with refused("VALIDATION_ERROR", "questions"):
        ann.ask(**fields)


def test_any_ends_the_wait_at_the_first_answer(ann, cat, asked):
    assert goes_on(ann, any=True)
    answer_all(cat)
    assert goes_on(ann) and not goes_on(ann, any=True, ack=False)
    waited = ann.wait(any=True)
    assert (list(answers(waited)), [row["messageId"] for row in waited["waitingFor"]]) == ([asked[1]], asked[::2])
    assert goes_on(ann, any=True)


def test_an_answer_is_not_shown_while_the_wait_goes_on(ann, cat, asked):
    answer = cat.send(replyTo=asked[1], body="done")["message"]["id"]
    assert goes_on(ann)
    assert cat.receipts(answer) == {"ann": "queued"}


def test_by_id_an_acked_answer_comes_again(ann, ben, cat, asked):
    answer_all(ben, cat)
    assert len(ann.wait()["answers"]) == 3
    assert ann.wait()["answers"] == [] and not goes_on(ann)
    assert answers(ann.wait(questionIds=[asked[1]])) == {asked[1]: "test done"}


def test_it_acks_only_the_answers_that_it_gives(ann, ben, cat, asked):
    answer_all(ben, cat)
    ben.send(to="ann", body="by the way")
    waited = ann.wait(questionIds=asked[:1])
    assert (list(answers(waited)), bodies(waited["messages"])) == (asked[:1], ["by the way"])
    assert bodies(ann.mail()) == ["build done", "test done", "by the way"]


@pytest.mark.parametrize("by_id", [False, True])
def test_answers_come_by_the_page_and_a_repeat_gets_on(ann, ben, cat, asked, by_id):
    for agent, question in zip((ben, cat, ben), asked, strict=True):
        agent.send(replyTo=question, body="x" * 900)
    pages = [ann.wait(pageChars=1000, **({"questionIds": asked} if by_id else {})) for _ in asked]
    assert [(list(answers(page)), page["moreAnswers"]) for page in pages] == [
        ([it], 2 - n) for n, it in enumerate(asked)
    ]


def test_mail_from_one_who_was_asked_interrupts_once_or_again_for_a_retry(office, ann, cat, asked):
    office.hire("dan").call(to="ann", subject="s", body="from a stranger")
    assert goes_on(ann)
    cat.send(to="ann", body="which branch?")
    assert bodies(ann.wait()["messages"]) == ["which branch?"]
    assert goes_on(ann)
    assert bodies(ann.wait(again=True)["messages"]) == ["which branch?"]


def test_a_question_in_answer_to_another_question_interrupts(ann, ben, asked):
    ask(ben, replyTo=asked[0], body="which linter?")
    assert bodies(ann.wait(questionIds=asked[2:])["messages"]) == ["which linter?"]


@pytest.mark.parametrize("verb", ["ask", "wait"])
@pytest.mark.parametrize(
    "moved_on", ["listen", "snapshot", "history", "read", "wait", "command", "ask", "summary", "pending", "parallel"]
)
def test_a_dropped_call_leaves_the_answer_once_its_model_has_moved_on(office, ann, ben, thread, verb, moved_on):
    parked = ann.park("ask", to="ben", body="ready?", **BY_MODEL)
    (question,) = ben.mail()
    if verb == "wait":
        parked = ann.park("wait", **BY_MODEL)
    office.later(30_000 if moved_on == "ask" else 0)
    if moved_on in ("wait", "command"):
        ann.wait(fixed={"by_model": moved_on == "wait"})
    elif moved_on in ("ask", "parallel"):
        ask(ann, "ben", "and this?", **BY_MODEL)
    else:
        getattr(ann, moved_on)(threadId=thread, messageId=question["id"])
    answer = ben.send(replyTo=question["id"], body="yes")["message"]["id"]
    reply = parked()
    still_waiting = moved_on in ("summary", "pending", "parallel")
    assert ben.receipts(answer) == {"ann": "acked" if still_waiting else "queued"}
    assert ("leftInInbox" in reply) != still_waiting


def test_a_list_of_names_is_a_batch_and_a_deadline_may_have_a_unit(office, ann, ben, cat):
    asked = ann.ask(to=["ben", "cat"], body="green?", deadlineSeconds="10m")
    assert [(row["peer"], row["deadlineAt"] - office.now) for row in asked["waitingFor"]] == [
        ("ben", 600_000),
        ("cat", 600_000),
    ]
    assert bodies(ben.mail()) == bodies(cat.mail()) == ["green?"]


@pytest.mark.parametrize(
    "fields",
    [
        {"questions": [{"to": "ben", "body": "x", "deadlineSeconds": 5}]},
        {"to": "ben", "body": "x", "deadlineSeconds": "soon"},
        {"to": "ben", "body": "x", "deadlineSeconds": "31d"},
    ],
)
def test_a_deadline_that_would_not_hold_is_refused(ann, ben, fields):
    with refused("VALIDATION_ERROR", "deadlineSeconds"):
        ann.ask(**fields)


@pytest.mark.parametrize("name", ["ids", "messageIds"])
def test_ids_under_another_name_do_not_take_every_answer(ann, ben, cat, asked, name):
    answer_all(ben, cat)
    assert list(answers(ann.wait(**{name: asked[:1]}))) == asked[:1]
