"""Two races that are too narrow to hit from outside, so their order of events is staged."""

import asyncio
from types import SimpleNamespace

import pytest

from phonebook import presence as presence_module
from phonebook.models import Agent, Listening
from trunkline_core.wakeups import Switchboard, Wait
from trunkline_site.server import watcher


@pytest.fixture
def switchboard(monkeypatch):
    fresh = Switchboard()
    for module in (watcher, presence_module):
        monkeypatch.setattr(module, "switchboard", fresh)
    return fresh


def test_mail_that_commits_between_the_watchers_two_reads_still_rings(monkeypatch, switchboard):
    database = SimpleNamespace(commits=0)

    async def submit(work):
        return work()

    def mailbox_states(agent_ids):
        database.commits = 1
        return dict.fromkeys(agent_ids, "has mail")

    monkeypatch.setattr(watcher.workers, "writers", lambda: SimpleNamespace(submit=submit))
    monkeypatch.setattr(watcher.dialect, "change_mark", lambda: database.commits)
    monkeypatch.setattr(watcher.mailbox_sql, "mailbox_states", mailbox_states)
    lookout, waiter = watcher.Lookout(), Wait()
    asyncio.run(lookout.look())
    switchboard.park(waiter, 7, None)
    for _ in range(2):
        asyncio.run(lookout.look())
    assert waiter.rung


@pytest.mark.django_db
def test_presence_is_put_right_after_a_commit_that_only_seemed_to_fail(switchboard, django_capture_on_commit_callbacks):
    def publish(*, confirmed):
        with django_capture_on_commit_callbacks(execute=confirmed):
            presence.publish()
        return list(Listening.objects.filter(server_id=presence.server_id).values_list("agent_id", flat=True))

    presence, waiter = presence_module.Presence(), Wait()
    agent = Agent.objects.create(name="in-doubt", created_at=0, last_seen_at=0)
    assert publish(confirmed=True) == []
    switchboard.park(waiter, agent.id, None)
    assert publish(confirmed=False) == [agent.id]
    switchboard.release(waiter)
    assert publish(confirmed=True) == []
