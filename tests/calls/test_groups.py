import pytest

from tests.in_process import bodies, ids, refused

EVERYONE = ["ann", "ben", "cat"]


def test_a_group_has_members_and_participants_stay_a_pair(ann, ben, cat):
    opened = ben.call(to="cat", also=["ann"], subject="release", body="ready?")
    assert opened["thread"]["participants"] == ["ben", "cat"]
    assert opened["thread"]["members"] == opened["message"]["members"] == ["ben", "cat", "ann"]
    assert [peer["name"] for peer in opened["peers"]] == ["cat", "ann"]
    assert ann.threads()["threads"] == [opened["thread"]]


def test_the_recipient_is_the_reader_or_else_the_first_other_member(ann, ben, cat, group):
    sent = cat.send(threadId=group, body="x")["message"]
    views = [agent.history(threadId=group)["messages"][0] for agent in (ann, ben, cat)]
    assert [view["recipient"] for view in [*views, sent]] == ["ann", "ben", "ann", "ann"]
    assert [view["members"] for view in [*views, *ben.mail()]] == [EVERYONE] * 4


def test_each_member_has_its_own_delivery(ann, ben, cat, group):
    message = ann.write(group)
    ben.ack(throughMessageId=ben.listen()["cursor"])
    assert ann.receipts(message) == {"ben": "acked", "cat": "queued"}
    assert (ids(ben.mail()), ids(cat.mail())) == ([], [message])


def test_crossed_is_about_each_readers_own_messages(ann, ben, cat, group):
    from_ben = ben.write(group)
    from_cat = cat.write(group)
    last = ann.write(group)
    crossed = {agent.name: [m["crossed"] for m in agent.mail()] for agent in (ann, ben, cat)}
    assert crossed == {"ann": [None, None], "ben": [from_ben, from_ben], "cat": [None, from_cat]}
    assert ann.read(messageId=last)["message"]["crossed"] == from_ben


def test_a_name_never_picks_a_group(ann, ben, group):
    with refused("NOT_FOUND"):
        ann.send(to="ben", body="private")
    private = ann.ask(to="ben", body="private")["message"]["threadId"]
    assert private != group
    ann.hangup(threadId=private)
    assert ben.send(to="ann", body="private")["message"]["threadId"] == private


def test_a_group_has_16_members_at_most(office, ann, ben):
    others = [office.hire(f"agent-{number}").name for number in range(15)]
    assert len(ann.call(to="ben", also=others[:14], subject="s")["thread"]["members"]) == 16
    with refused("VALIDATION_ERROR", "also", "16 members"):
        ann.call(to="ben", also=others, subject="s")


@pytest.mark.parametrize(
    ("also", "code"),
    [
        (["ben"], "VALIDATION_ERROR"),
        (["cat", "cat"], "VALIDATION_ERROR"),
        (["ann"], "VALIDATION_ERROR"),
        (["cta"], "NOT_FOUND"),
    ],
)
def test_one_bad_member_refuses_the_call(ann, ben, cat, also, code):
    with refused(code):
        ann.call(to="ben", also=also, subject="s", body="x")
    assert ben.threads(status="all")["threads"] == []


def test_a_revoked_member_does_not_block_the_rest(office, ann, ben, cat, group):
    ben.write(group, "before")
    office.revoke(name="ben")
    sent = ann.send(threadId=group, body="after")
    assert [peer["name"] for peer in sent["peers"]] == ["cat"]
    assert ann.receipts(sent["message"]["id"]) == {"cat": "queued"}
    ann.hangup(threadId=group, note="bye")
    assert bodies(cat.mail()) == ["before", "after", "bye"]
    assert cat.threads(status="all")["threads"][0]["members"] == EVERYONE


def test_a_later_agent_of_a_members_name_is_no_member(office, ann, ben, cat, group):
    office.revoke(name="ben")
    successor = office.hire("ben")
    ann.write(group)
    assert successor.mail() == []
    with refused("NOT_FOUND"):
        successor.history(threadId=group)


def test_the_last_member_cannot_write_but_can_hang_up(office, ann, ben, cat, group):
    office.revoke(name="ben")
    office.revoke(name="cat")
    with refused("NOT_FOUND", "revoked"):
        ann.write(group)
    assert ann.hangup(threadId=group, note="alone")["thread"]["status"] == "ended"
