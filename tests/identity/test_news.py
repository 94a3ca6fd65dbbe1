"""Which session of an agent hears of which mail. The mailbox is a list, and the processes' states are given."""

import json
import time

import pytest

from trunkline.harness.hook_state import WORKING_SECONDS, HookState, Memory
from trunkline.harness.news import News
from trunkline.identity import Identity, processes
from trunkline.identity.sessions import Session


class Mailbox:
    def __init__(self):
        self.unacked, self.memory = {}, Memory()

    def receive(self, *ids):
        time.sleep(0.002)
        self.unacked |= {number: {"at": int(time.time() * 1000), "seen": False} for number in ids}

    def open(self):
        for message in self.unacked.values():
            message["seen"] = True

    def summary(self, after):
        above = {number: message for number, message in self.unacked.items() if number > after}
        unseen = sum(not message["seen"] for message in above.values())
        dated = {"newestAt": above[max(above)]["at"]} if above else {}
        return {"unacked": len(above), "unseen": unseen, "newestId": max(above, default=0), "senders": [], **dated}

    def end_turn(self, session):
        """How many messages keep the session going."""
        news = News.look(session, self.memory, self.summary, for_turn=True)
        self.memory.run(session.name).worked_at = 0
        if mail := news.due_for_turn(self.memory):
            news.record_wake(mail, self.memory)
        return mail["unacked"] if mail else 0


@pytest.fixture
def box():
    return Mailbox()


@pytest.fixture
def states(monkeypatch):
    given = {}
    monkeypatch.setattr(processes, "has_ended", lambda name: given.get(name) == "ended")
    monkeypatch.setattr(processes, "is_suspended", lambda name: given.get(name) == "suspended")
    return given


@pytest.fixture
def pair(home, states):
    both = [Session("claude", name, str(home), name, time.time()) for name in ("first", "second")]
    for session in both:
        session.save()
    return both


def test_a_message_is_for_one_session_and_the_next_for_whichever_is_free(box, pair):
    first, second = pair
    box.receive(1)
    assert (box.end_turn(first), box.end_turn(second)) == (1, 0)
    box.open()
    box.receive(2)
    assert (box.end_turn(second), box.end_turn(first)) == (1, 0)


@pytest.mark.parametrize("state", ["ended", "suspended"])
def test_mail_passes_on_from_a_session_that_is_not_running(box, pair, states, state):
    first, second = pair
    box.receive(1)
    assert box.end_turn(first)
    box.open()
    assert not box.end_turn(second)
    states["first"] = state
    assert box.end_turn(second)


def test_mail_passes_on_from_a_session_that_stopped_without_opening_it(box, pair):
    first, second = pair
    box.receive(1)
    assert box.end_turn(first)
    box.memory.run(first.name).worked_at -= WORKING_SECONDS
    assert box.end_turn(second)


@pytest.mark.parametrize("new_id", [3, 5])
def test_a_message_whose_id_came_before_a_restore_is_news(box, pair, new_id):
    box.receive(3, 4, 5)
    assert box.end_turn(pair[0]) == 3
    del box.unacked[5]
    assert not box.end_turn(pair[0])

    box.unacked.clear()
    box.receive(new_id)

    assert [box.end_turn(pair[0]) for _ in range(2)] == [1, 0]


def test_the_state_of_the_first_release_opens_and_keeps_its_shape(box, pair):
    box.receive(7)
    state = HookState(Identity("url", "token"))
    run = {"told": 7, "rung": 7, "rung_at": 1.0, "worked_at": 0, "waiter": "abc", "warned": True}
    released = {"wakes": [time.time()], "runs": {"claude:first": run}}
    state.path.parent.mkdir(parents=True)
    time.sleep(0.02)  # file times come from a coarse clock
    state.path.write_text(json.dumps(released))

    with state.editing() as box.memory:
        assert not box.end_turn(pair[0])

    assert json.loads(state.path.read_text()).items() >= released.items()
