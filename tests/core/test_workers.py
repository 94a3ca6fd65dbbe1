"""Group commit: the jobs that queue up behind a busy writer share one transaction."""

import asyncio
import threading
from functools import partial

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from calls.models import Cursor
from phonebook import agents
from phonebook.models import Agent
from trunkline_core.errors import ClientLeft, Refusal
from trunkline_core.workers import Workers

pytestmark = pytest.mark.django_db(transaction=True)


def in_one_batch(*jobs):
    """Each job's result, or its exception."""

    async def run():
        writer = Workers("test", threads=1, batch=100, atomic=True)
        busy, queued = threading.Event(), threading.Event()
        blocker = writer.submit(lambda: (busy.set(), queued.wait(30)))
        assert busy.wait(30)
        futures = [writer.submit(job) for job in jobs]
        queued.set()
        _, *outcomes = await asyncio.gather(blocker, *futures, return_exceptions=True)
        # A connection left open would keep PostgreSQL from dropping the test database.
        await writer.submit(lambda: transaction.on_commit(connection.close))
        return outcomes

    return asyncio.run(run())


def add(name, then=lambda: None):
    def job():
        agents.add(name=name)
        then()
        return name

    return job


def fail(error):
    raise error


def stored():
    return sorted(Agent.objects.values_list("name", flat=True))


def test_queued_jobs_share_one_commit():
    happened = []

    def job(number):
        happened.append(f"work {number}")
        transaction.on_commit(partial(happened.append, f"committed {number}"))

    in_one_batch(partial(job, 1), partial(job, 2))
    assert happened == ["work 1", "work 2", "committed 1", "committed 2"]


@pytest.mark.parametrize("error", [Refusal("NOT_FOUND", "no"), ClientLeft(), ZeroDivisionError()], ids=repr)
def test_a_job_that_fails_is_undone_rings_nobody_and_does_not_harm_its_batch(error):
    rung = []

    def ring_and_fail():
        transaction.on_commit(partial(rung.append, "rung"))
        raise error

    assert in_one_batch(add("first"), add("failing", ring_and_fail), add("last")) == ["first", error, "last"]
    assert (stored(), rung) == (["first", "last"], [])


def test_a_broken_constraint_does_not_harm_the_batch():
    def second_cursor():
        Cursor.objects.create(agent=Agent.objects.get(name="failing"))

    first, failed, last = in_one_batch(add("first"), add("failing", second_cursor), add("last"))
    assert isinstance(failed, IntegrityError)
    assert [first, last] == stored() == ["first", "last"]


def test_a_job_sees_those_before_it_in_its_batch():
    _, second = in_one_batch(add("twin"), add("twin"))
    assert (second.code, stored()) == ("NAME_TAKEN", ["twin"])


def test_a_failing_job_on_its_own_is_undone():
    error = Refusal("NOT_FOUND", "no")
    assert in_one_batch(add("failing", partial(fail, error))) == [error]
    assert stored() == []


def test_when_the_database_fails_no_job_of_the_batch_reports_success():
    error = OperationalError("database or disk is full")
    assert in_one_batch(add("first"), add("failing", partial(fail, error)), add("last")) == [error] * 3
    assert stored() == []


def test_when_the_commit_fails_no_job_of_the_batch_reports_success():
    outcomes = in_one_batch(add("first"), partial(Cursor.objects.create, agent_id=2**40))
    assert [type(outcome) for outcome in outcomes] == [IntegrityError] * 2
    assert stored() == []
