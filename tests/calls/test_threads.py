import pytest

from tests.in_process import START, bodies, ids, refused
from trunkline_core.clock import DAY, HOUR, MINUTE


def listed(agent, **fields):
    return ids(agent.threads(**fields)["threads"])


def thread_by_name(agent, to):
    return agent.send(to=to, body="by name")["message"]["threadId"]


def test_a_call_opens_a_thread_and_leaves_its_message(ann, ben):
    opened = ann.call(to="ben", subject="build 42", body="it is live")
    thread, message = opened["thread"], opened["message"]
    assert thread == {
        "id": thread["id"],
        "subject": "build 42",
        "participants": ["ann", "ben"],
        "members": ["ann", "ben"],
        "openedBy": "ann",
        "status": "open",
        "endedBy": None,
        "endNote": None,
        "openedAt": START,
        "lastActivityAt": START,
    }
    assert message == {
        "id": message["id"],
        "threadId": thread["id"],
        "sender": "ann",
        "recipient": "ben",
        "body": "it is live",
        "kind": "message",
        "createdAt": START,
        "crossed": None,
        "attachments": [],
        "subject": "build 42",
        "replyTo": None,
        "question": False,
    }
    assert ben.mail() == [message]
    assert ben.threads()["threads"] == [thread]
    assert ann.mail() == []


def test_a_call_without_content_leaves_no_mail(ann, ben):
    opened = ann.call(to="ben", subject="later")
    assert opened["message"] is None
    assert ben.mail() == []
    assert listed(ben) == [opened["thread"]["id"]]


def test_a_call_to_oneself_or_to_nobody_is_refused(ann, ben):
    with refused("VALIDATION_ERROR", "to:", "your own name"):
        ann.call(to="ann", subject="s")
    with refused("NOT_FOUND", 'did you mean "ben"'):
        ann.call(to="benn", subject="s")
    assert listed(ann, status="all") == []


def test_threads_come_by_latest_activity_then_by_highest_id(office, ann, ben):
    first, second, third = (ann.thread_with(ben) for _ in range(3))
    office.later()
    ben.write(first)
    assert listed(ann) == [first, third, second]
    assert [ann.threads(limit=limit)["more"] for limit in (1, 3, 4)] == [2, 0, 0]
    assert listed(ann, limit=2) == [first, third]


def test_a_hangup_ends_the_thread_for_both_and_its_note_is_system_mail(ann, ben, thread):
    ended = ben.hangup(threadId=thread, note="done here")["thread"]
    assert (ended["status"], ended["endedBy"], ended["endNote"]) == ("ended", "ben", "done here")
    assert [(m["kind"], m["sender"], m["body"]) for m in ann.mail()] == [("system", "ben", "done here")]
    for agent in (ann, ben):
        assert [listed(agent, status=status) for status in ("open", "ended", "all")] == [[], [thread], [thread]]


@pytest.mark.parametrize("note", [{}, {"note": ""}])
def test_a_hangup_without_words_sends_nothing(ann, ben, thread, note):
    assert ann.hangup(threadId=thread, **note)["thread"]["status"] == "ended"
    assert ben.mail() == []


def test_a_send_reopens_a_thread(ann, ben, thread):
    ann.hangup(threadId=thread, note="bye")
    ben.write(thread)
    (reopened,) = ann.threads()["threads"]
    assert (reopened["status"], reopened["endedBy"], reopened["endNote"]) == ("open", None, None)


def test_an_idle_thread_reads_as_ended_and_its_mail_still_comes(office, ann, ben, thread):
    office.later(30 * MINUTE)
    ann.write(thread, "still here")
    office.later(DAY)
    assert listed(ben) == [thread]
    office.later()
    assert (listed(ben), listed(ben, status="ended")) == ([], [thread])
    assert ben.threads(status="all")["threads"][0]["status"] == "ended"
    assert bodies(ben.mail()) == ["still here"]
    ben.write(thread)
    assert (listed(ann), listed(ann, status="ended")) == ([thread], [])


def test_a_thread_in_steady_use_stays_open_for_both(office, ann, ben, thread):
    for _ in range(5):
        office.later(23 * HOUR)
        assert listed(ann) == listed(ben) == [thread]
        ann.write(thread)


def test_a_name_picks_the_one_open_thread_whoever_opened_it(office, ann, ben, cat, thread):
    office.later()
    ann.hangup(threadId=ann.thread_with(ben))
    ann.thread_with(cat)
    assert thread_by_name(ann, "ben") == thread_by_name(ben, "ann") == thread


def test_a_name_falls_back_on_the_latest_ended_thread(office, ann, ben, thread):
    ann.hangup(threadId=ann.thread_with(ben))
    office.later()
    ann.hangup(threadId=thread)
    assert thread_by_name(ben, "ann") == thread


def test_several_open_threads_are_listed_until_all_but_one_are_idle(office, ann, ben, thread):
    office.later(MINUTE)
    second = ben.thread_with(ann)
    with refused("AMBIGUOUS_THREAD", f"#{thread} ", f"#{second} "):
        thread_by_name(ann, "ben")
    office.later(DAY)
    assert thread_by_name(ann, "ben") == second


def test_a_name_without_a_thread_names_the_cure(ann, ben):
    with refused("NOT_FOUND", "`call`"):
        thread_by_name(ann, "ben")


@pytest.mark.parametrize("targets", [(), ("to", "threadId"), ("to", "replyTo"), ("threadId", "replyTo")])
@pytest.mark.parametrize("verb", ["send", "ask"])
def test_there_must_be_exactly_one_target(ann, ben, thread, verb, targets):
    values = {"to": "ben", "threadId": thread, "replyTo": ben.write(thread)}
    with refused("VALIDATION_ERROR", *targets):
        getattr(ann, verb)(body="lost?", **{name: values[name] for name in targets})


def test_a_target_beside_the_path_must_agree_with_it(ann, ben, cat, thread):
    here, elsewhere = ben.write(thread), cat.write(ann.thread_with(cat))
    assert ann.send_in_thread(threadId=thread, to="ben", replyTo=here, body="x")["message"]["threadId"] == thread
    for target in ({"to": "cat"}, {"to": "ann"}, {"replyTo": elsewhere}):
        with refused("VALIDATION_ERROR", *target):
            ann.send_in_thread(threadId=thread, body="x", **target)


@pytest.mark.parametrize("verb", ["send", "send_in_thread", "ask", "hangup", "history", "search"])
def test_the_thread_of_others_is_like_one_that_does_not_exist(cat, thread, verb):
    for thread_id in (thread, 2**63 - 1):
        with refused("NOT_FOUND", f"you have no thread #{thread_id}"):
            getattr(cat, verb)(threadId=thread_id, body="x", text="x")


@pytest.mark.parametrize(("verb", "field"), [("send", "replyTo"), ("ask", "replyTo"), ("read", "messageId")])
def test_the_message_of_others_is_like_one_that_does_not_exist(ann, cat, thread, verb, field):
    for message_id in (ann.write(thread), 2**63 - 1):
        with refused("NOT_FOUND", f"you have no message #{message_id}"):
            getattr(cat, verb)(body="x", **{field: message_id})


def test_the_operator_reaches_every_member_with_a_system_message(office, ann, ben, thread):
    office.say(threadId=thread, body="stop")
    for agent in (ann, ben):
        (message,) = agent.mail()
        assert (message["sender"], message["recipient"], message["kind"]) == ("operator", agent.name, "system")
    with refused("NOT_FOUND"):
        office.say(threadId=thread + 1, body="stop")
