"""Agents that answer each other for ever are told, and flagged for the operator."""

import json

import pytest

from calls import loops
from tests.in_process import refused
from tests.mcp_bridge.test_requests import tool
from trunkline_core import clock

VERBS = {
    "send": lambda agent, to, mail: agent.send(replyTo=mail["id"], body="Thanks!"),
    "send without an ack": lambda agent, to, mail: agent.send(threadId=mail["threadId"], body="Thanks!"),
    "call": lambda agent, to, mail: agent.call(to=to.name, subject="new", body="Thanks!"),
    "ask": lambda agent, to, mail: agent.ask(replyTo=mail["id"], body="And you?"),
    "ask many": lambda agent, to, mail: agent.ask(questions=[{"to": to.name, "body": "And you?"}]),
    "mcp": lambda agent, to, mail: tool(agent, "send", replyTo=mail["id"], body="Thanks!"),
}


@pytest.fixture(autouse=True)
def by_default(settings):
    settings.RATE_LIMIT = 600


@pytest.fixture
def few_hops(monkeypatch):
    monkeypatch.setattr(loops, "HOPS", 3)


def rounds(ring, count, verb="send", begin=True):
    """For each round, whether each agent's send was warned."""
    if begin:
        ring[-1].call(to=ring[0].name, subject="start", body="Thanks!")
    pairs = list(zip(ring, [*ring[1:], ring[0]], strict=True))
    return [["warning" in VERBS[verb](agent, to, agent.mail()[-1]) for agent, to in pairs] for _ in range(count)]


def test_a_ring_of_three_on_new_threads_is_warned_from_its_fiftieth_hop_on(office, ann, ben, cat):
    assert rounds([ann, ben, cat], 52, "call") == [[False] * 3] * 49 + [[True] * 3] * 3
    assert office.admin("status").out.count("LOOPING") == 3


@pytest.mark.parametrize("verb", VERBS)
def test_each_way_to_send_counts_and_is_warned(ann, ben, few_hops, verb):
    assert rounds([ann, ben], 3, verb) == [[False, False], [False, False], [True, True]]


def test_the_flag_holds_for_every_send_and_ends_with_the_loop(office, ann, ben, cat, few_hops):
    rounds([ann, ben], 3)
    began = loops.looping()
    office.later(clock.MINUTE)
    rounds([ann, ben], 1, begin=False)
    assert loops.looping() == began and list(began.values()) == [office.now - clock.MINUTE] * 2
    assert "looks like a loop" in ann.cli("call", "cat", "--subject", "s", "-m", "no hop").err
    agents = json.loads(office.admin("status", "--json").out)["agents"]
    assert [agent["name"] for agent in agents if agent["looping"]] == ["ann", "ben"]
    office.later(loops.WINDOW_MS)
    assert loops.looping() == {} and rounds([ann, ben], 1, begin=False) == [[False, False]]


def test_a_slow_exchange_is_no_loop(office, ann, ben, few_hops):
    for number in range(5):
        assert rounds([ann, ben], 1, begin=not number) == [[False, False]]
        office.later(loops.WINDOW_MS // 2)


def test_neither_writing_without_reading_nor_working_off_a_backlog_is_a_loop(ann, ben, thread, few_hops):
    for _ in range(5):
        assert not any("warning" in agent.send(threadId=thread, body="news") for agent in (ann, ben))
    assert not any("warning" in ben.send(replyTo=mail["id"], body="done") for mail in ben.mail())


def test_a_setting_pauses_the_agent_until_it_is_resumed(office, ann, ben, settings, few_hops):
    settings.LOOPS = "pause"
    rounds([ann, ben], 2)
    assert "paused" in ann.send(replyTo=ann.mail()[-1]["id"], body="the last")["warning"]
    assert ben.mail()[-1]["body"] == "the last"
    with refused("PAUSED", "a loop"):
        ann.send(to="ben", body="one more")
    office.resume(name="ann")
    ben.send(to="ann", body="go on")
    ann.send(replyTo=ann.mail()[-1]["id"], body="again")
    assert "paused" not in ann.whoami()


def test_no_rate_limit_turns_it_off(ann, ben, settings, few_hops):
    settings.RATE_LIMIT, settings.LOOPS = 0, "pause"
    assert rounds([ann, ben], 5) == [[False, False]] * 5 and loops.looping() == {}
