"""The selectors behind the front page, with a clock that stands still."""

from calls import overview
from calls.models import Message
from calls.overview import Backlog, Waiting
from trunkline_core import clock


def backlogs():
    return {agent.name: agent.backlog for agent in overview.agent_states()}


def test_a_backlog_counts_unacked_mail_and_names_the_oldest(office, ann, ben):
    thread = ann.thread_with(ben)
    first, second = ann.write(thread), ann.write(thread)
    ben.mail()
    ben.ack(messageIds=[first])
    office.say(threadId=thread, body="hello")
    assert backlogs()["ben"] == Backlog(unacked=2, unseen=1, oldest=Waiting(second, thread, "ann", office.now))
    assert backlogs()["ann"].oldest.sender == "operator"


def test_an_agent_is_stuck_once_its_oldest_mail_has_waited(office, ann, ben):
    ann.write(ann.thread_with(ben))
    office.later(overview.STUCK_AFTER_MS - 1)
    assert not backlogs()["ben"].stuck
    office.later()
    assert {name: backlog.stuck for name, backlog in backlogs().items()} == {"ann": False, "ben": True}


def test_mail_of_a_revoked_agent_counts_in_no_backlog(office, ann, ben):
    ann.write(ann.thread_with(ben))
    office.revoke(name="ben")
    office.hire("ben")
    assert overview.backlogs() == {} and backlogs() == {"ann": Backlog(), "ben": Backlog()}


def test_open_calls_leave_out_the_ended_and_the_idle(office, ann, ben):
    ann.thread_with(ben)
    office.later(clock.DAY + 1)
    ended, running = ann.thread_with(ben), ann.thread_with(ben)
    ann.hangup(threadId=ended)
    assert [call["id"] for call in overview.open_calls()] == [running]


def test_traffic_is_counted_by_the_hour_across_gaps_in_the_ids(office, ann, ben):
    assert [hour.messages for hour in overview.traffic()] == [0] * 24
    thread, written = ann.thread_with(ben), []
    office.later(-office.now % clock.HOUR)
    for wait in (0, clock.HOUR - 1, 1, 0, 0, 5 * clock.HOUR, 0, 18 * clock.HOUR):
        office.later(wait)
        written.append(ann.write(thread))
    Message.objects.filter(id__in=[written[2], written[5]]).delete()
    hours = overview.traffic()
    assert {place: hour.messages for place, hour in enumerate(hours) if hour.messages} == {0: 2, 5: 1, 23: 1}
    assert hours[-1].starts_at == office.now
