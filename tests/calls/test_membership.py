"""Adding members to a thread, and leaving it."""

from tests.calls.questions import ask, notices, owed, waiting_for
from tests.in_process import bodies, ids, refused


def test_a_newcomer_reads_the_history_and_gets_only_new_mail(ann, ben, cat, thread):
    ann.write(thread, "before", attachments=[file := ann.put_file()])
    added = ann.add_members(threadId=thread, names=["cat", "ben"])
    assert (added["thread"]["members"], added["message"]["kind"]) == (["ann", "ben", "cat"], "system")
    ben.write(thread, "after")
    assert bodies(cat.mail()) == [added["message"]["body"], "after"] and "added cat" in notices(ben)[0]
    assert bodies(cat.history(threadId=thread)["messages"])[0] == "before"
    assert cat.download(attachmentId=file)["content"] == b"content" and ids(cat.threads()["threads"]) == [thread]


def test_a_name_no_longer_leads_to_a_thread_that_others_can_read(ann, ben, cat, thread):
    ann.add_members(threadId=thread, names=["cat"])
    assert ann.ask(to="ben", body="in private")["message"]["threadId"] != thread


def test_adding_is_for_members_and_has_a_limit(office, ann, ben, cat, thread):
    with refused("NOT_FOUND"):
        cat.add_members(threadId=thread, names=["ann"])
    assert ann.add_members(threadId=thread, names=["ben"])["message"] is None
    ann.add_members(threadId=thread, names=[office.hire(f"w{number}").name for number in range(14)])
    with refused("VALIDATION_ERROR", "16"):
        ann.add_members(threadId=thread, names=["cat"])


def test_one_who_left_gets_and_reads_nothing_newer(ann, ben, cat, group):
    before = ann.write(group, "word before")
    left = cat.leave(threadId=group)
    assert (left["thread"]["members"], left["thread"]["status"]) == (["ann", "ben"], "open")
    after = ann.write(group, "word after", attachments=[file := ann.put_file()])
    assert ids(cat.mail()) == ids(cat.search(text="word")["messages"]) == [before]
    assert ids(cat.history(threadId=group)["messages"]) == [before, left["message"]["id"]]
    assert ids(cat.search(text="word", threadId=group)["messages"]) == [before]
    assert cat.threads(status="all")["threads"] == [] and notices(ben) == ["cat left the thread"]
    for attempt in (lambda: cat.read(messageId=after), lambda: cat.download(attachmentId=file)):
        with refused("NOT_FOUND"):
            attempt()
    for target in ({"threadId": group}, {"replyTo": before}):
        with refused("NOT_FOUND", "you have left"):
            cat.send(body="x", **target)
    assert ann.receipts(before) == {"ben": "shown", "cat": "shown"} and ann.receipts(after) == {"ben": "shown"}


def test_one_who_left_can_be_added_again(ann, cat, group):
    cat.leave(threadId=group)
    ann.write(group, "meanwhile")
    ann.add_members(threadId=group, names=["cat"])
    assert "meanwhile" in bodies(cat.history(threadId=group)["messages"]) and len(cat.mail()) == 1
    assert cat.write(group)


def test_leaving_closes_the_leavers_questions_both_ways(ann, ben, cat, group):
    question, _ = ask(ann, threadId=group), ask(cat, threadId=group)
    cat.leave(threadId=group)
    assert (waiting_for(cat), owed(cat), owed(ann), owed(ben)) == ([], [], [], [question])
    assert ann.wait()["closed"] == [{"messageId": question, "peer": "cat", "state": "left"}]


def test_a_thread_ends_when_one_member_is_left(ann, ben, thread):
    assert ben.leave(threadId=thread)["thread"]["status"] == "ended"
    with refused("NOT_FOUND", "has left"):
        ann.write(thread)
    assert ann.ask(to="ben", body="x")["message"]["threadId"] != thread
    assert ann.leave(threadId=thread)["message"] is None
