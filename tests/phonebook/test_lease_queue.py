"""The order in which waiters get a lease. A `parked` try stands for a request that goes on waiting."""

import pytest

from phonebook import lease_queue
from tests.in_process import refused

NAME = "ci/runner"


def gets(agent, **fields):
    try:
        return agent.lease_take(name=NAME, **fields)["lease"]["holder"] == agent.name
    except Exception as refusal:
        assert refusal.code == "LEASE_HELD"
        return False


def waiting(agent):
    return agent.lease_list()["leases"][0]["waiting"]


@pytest.fixture
def queue(ann, ben, cat):
    assert gets(ann) and not gets(ben, parked=True) and not gets(cat, parked=True)


def test_waiters_are_served_in_order_of_arrival_whoever_looks_first(office, ann):
    holder, waiters = ann, [office.hire(f"worker-{number}") for number in (5, 3, 7, 1, 2, 4, 6, 0)]
    assert gets(ann) and not any(gets(waiter, parked=True) for waiter in waiters)
    assert waiting(ann) == [waiter.name for waiter in waiters]
    while waiters:
        holder.lease_release(name=NAME)
        assert [waiter for waiter in waiters[::-1] if gets(waiter, parked=True)] == waiters[:1]
        holder = waiters.pop(0)
    assert waiting(ann) == []


def test_a_holder_that_comes_back_goes_to_the_end(queue, ann, ben):
    ann.lease_release(name=NAME)
    with refused("LEASE_HELD", "passing to ben") as caught:
        ann.lease_take(name=NAME)
    assert caught.value.details["lease"]["holder"] == "ben"
    assert not gets(ann, parked=True) and gets(ben, parked=True)
    assert waiting(ann) == ["cat", "ann"]


def test_a_renewal_needs_no_turn(queue, ann):
    assert ann.lease_take(name=NAME)["lease"]["waiting"] == ["ben", "cat"]


def test_the_place_is_kept_from_one_poll_to_the_next(office, queue, ann, ben, cat):
    ben.stop_waiting()
    ann.lease_release(name=NAME)
    office.later(lease_queue.BETWEEN_POLLS_MS - 1)
    assert not gets(cat, parked=True) and gets(ben, parked=True)


@pytest.mark.parametrize(
    ("gone_ms", "order"), [(lease_queue.PLACE_KEPT_MS - 1, ["ben", "cat"]), (lease_queue.PLACE_KEPT_MS, ["cat", "ben"])]
)
def test_a_waiter_that_was_gone_for_long_starts_anew(office, queue, ann, ben, cat, gone_ms, order):
    ben.stop_waiting()
    for step in (gone_ms // 2, gone_ms - gone_ms // 2):
        office.later(step)
        assert not gets(cat, parked=True)
    assert waiting(ann) == ["cat"]
    assert not gets(ben, parked=True)
    assert waiting(ann) == order


@pytest.mark.parametrize("way", ["poll ended", "server died", "revoked"])
def test_a_waiter_that_has_gone_is_passed_over(office, queue, ann, ben, cat, way):
    ann.lease_release(name=NAME)
    assert not gets(cat, parked=True)
    if way == "revoked":
        office.revoke(name="ben")
    elif way == "poll ended":
        ben.stop_waiting()
        office.later(lease_queue.BETWEEN_POLLS_MS)
    else:
        office.later(lease_queue.SILENT_MS)
    assert gets(cat, parked=True)


def test_one_that_cannot_wait_does_not_stand_back_for_an_ended_poll(ann, ben, cat):
    assert gets(ann) and not gets(ben, parked=True)
    ben.stop_waiting()
    ann.lease_release(name=NAME)
    assert gets(cat)


def test_a_try_without_a_wait_takes_no_place(ann, ben):
    assert gets(ann) and not gets(ben)
    assert waiting(ann) == []


def test_each_claim_of_one_agent_has_its_own_place(ann, ben):
    assert gets(ann) and not gets(ben, claim="first", parked=True) and not gets(ben, claim="second", parked=True)
    ann.lease_release(name=NAME)
    assert not gets(ben, claim="second", parked=True) and gets(ben, claim="first", parked=True)
