import asyncio

import pytest

from tests.in_process import refused
from trunkline_core.wakeups import Switchboard, Wait, mailbox


@pytest.fixture
def board():
    return Switchboard()


def parked(board, agent_id, topic=None):
    wait = Wait()
    board.park(wait, agent_id, topic)
    return wait


def test_a_ring_reaches_all_who_wait_for_it_and_nobody_else(board):
    waiters = [parked(board, 1), parked(board, 1, "lease:a"), parked(board, 2, "lease:b"), parked(board, 2)]
    board.ring([mailbox(1), "lease:b"])
    assert [wait.rung for wait in waiters] == [True, True, True, False]


def test_a_ring_between_the_read_and_the_wait_is_not_lost(board):
    wait = parked(board, 1)
    board.ring([mailbox(1)])
    asyncio.run(asyncio.wait_for(wait.until_rung(3600), 30))
    assert not wait.rung


def test_an_agent_listens_until_its_last_wait_for_mail_ends(board):
    first, second = parked(board, 1), parked(board, 1)
    parked(board, 1, "lease:a")
    board.release(first)
    board.release(first)
    assert board.is_listening(1)
    board.release(second)
    assert not board.is_listening(1)


def test_a_client_that_left_before_it_was_parked_is_never_parked(board):
    wait = Wait()
    board.release(wait)
    board.park(wait, 1, None)
    assert (board.parked_count, board.topics()) == (0, [])


def test_one_agent_parks_1000_requests_at_most(board):
    waiters = [parked(board, 1) for _ in range(1000)]
    with refused("RATE_LIMITED", "1000"):
        parked(board, 1, "lease:a")
    parked(board, 2)
    board.release(waiters[0])
    parked(board, 1)
    assert board.parked_count == 1001
