from hypothesis import given, settings
from hypothesis import strategies as st

from calls.models import Message, Thread
from tests.in_process import bodies, ids
from trunkline_core.stored_text import pack, unpack

AWKWARD = "a\0b \uffff0 \uffff\0 \uffff\uffff0"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("\0\uffff0a"))
def test_any_text_is_stored_without_nul_and_comes_back_the_same(text):
    assert "\0" not in pack(text)
    assert unpack(pack(text)) == text


def test_imported_text_with_nul_is_read_and_found_whole(ann, ben):
    message = ann.call(to="ben", subject="s", body="x")["message"]
    Message.objects.update(body=f"{AWKWARD} needle")
    Thread.objects.update(subject=AWKWARD)
    assert bodies(ben.mail()) == [f"{AWKWARD} needle"]
    assert ben.threads()["threads"][0]["subject"] == AWKWARD
    assert ids(ben.search(text="needle")["messages"]) == [message["id"]]


def test_the_escape_mark_survives_in_every_text_that_an_agent_writes(ann, ben):
    text = "\uffff0\uffff\uffff"
    thread = ann.call(to="ben", subject=text, body=text, key=text)["thread"]
    ended = ann.hangup(threadId=thread["id"], note=text)["thread"]
    lease = ann.lease_take(name="ci", note=text)["lease"]
    repeated = ann.call(to="ben", subject=text, body=text, key=text)["message"]["body"]
    texts = [ended["subject"], ended["endNote"], lease["note"], ann.checkin(status=text)["status"], repeated]
    assert texts + bodies(ben.mail()) == [text] * 7
    assert len(ben.search(text=text)["messages"]) == 2
