"""Notifications, through the real Apprise to a loopback endpoint. The tests move the clock, and run the sweep."""

import threading
import time
from collections import defaultdict

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from calls import loops
from calls.models import Cursor
from calls.overview import STUCK_AFTER_MS
from phonebook.models import Agent
from tests.admin.support import admin, listing, refusal
from tests.local import Installation
from tests.operator_mail.conftest import SECRET
from tests.rig import Server, eventually, new_postgres_database
from trunkline_admin.notifications import Notifier, sending
from trunkline_core import environment

MINUTE = 60_000
FROM_ANN = "1 message for you from ann. Run: trunkline admin inbox"


def senders():
    return [thread for thread in threading.enumerate() if thread.name == "notifier"]


@pytest.fixture
def sweep(transactional_db, office, settings, receiver):
    """Lets that much time pass, and runs the watcher's step to its end. Gives what the endpoint was newly told."""
    settings.NOTIFY, usual = [receiver.url], Notifier()

    def run(after_ms=0, notifier=usual, finish=True):
        before = len(receiver.told)
        office.later(after_ms)
        transaction.atomic(notifier.sweep)()
        for thread in senders() if finish else ():
            thread.join()
        return receiver.told[before:]

    return run


def write(agent, body="private words"):
    return agent.send(to="operator", body=body)["message"]["id"]


def test_the_first_goes_out_at_once_and_the_next_sums_up_a_minute(sweep, ann, ben):
    assert sweep() == []
    write(ann)
    assert sweep() == [FROM_ANN]
    for agent in (ben, ann, ben):
        write(agent)
    assert sweep(MINUTE - 1) == []
    assert sweep(1) == ["3 messages for you from ann, ben. Run: trunkline admin inbox"]
    assert sweep(5 * MINUTE) == []
    write(ann)
    assert sweep() == [FROM_ANN]


def test_mail_that_was_dealt_with_is_not_announced(sweep, office, ann, ben):
    office.operator_ack(messageIds=[write(ben)])
    write(ann)
    assert sweep() == [FROM_ANN]


def test_an_agent_is_announced_each_time_that_it_becomes_stuck(sweep, office, ann, ben, cat):
    stuck, thread = ["Stuck, with mail unacked for 10 minutes: ben"], ann.thread_with(ben, cat)
    ann.write(thread)
    cat.ack(throughMessageId=2**62, discard=True)
    assert sweep(STUCK_AFTER_MS - 1) == []
    assert sweep(1) == stuck
    cat.write(cat.thread_with(ben))
    assert sweep(2 * STUCK_AFTER_MS) == []
    ben.ack(throughMessageId=2**62, discard=True)
    cat.write(cat.thread_with(ben))
    assert sweep(STUCK_AFTER_MS) == stuck


def test_mail_that_was_left_for_a_seat_that_is_away_is_no_news(sweep, office, ann, ben, cat):
    ann.write(ann.thread_with(ben, cat))
    Agent.objects.filter(name="cat").update(away_since=office.now)
    assert sweep(STUCK_AFTER_MS) == ["Stuck, with mail unacked for 10 minutes: ben"]


def test_a_loop_is_announced_once_and_one_from_before_the_url_was_set_is_not(
    sweep, office, settings, monkeypatch, ann, ben, cat
):
    settings.RATE_LIMIT = 600
    monkeypatch.setattr(loops, "_hops", defaultdict(loops.Hops))
    Cursor.objects.filter(agent__name="cat").update(looping_since=office.now - 60 * MINUTE)
    ann.write(ann.thread_with(ben))
    for agent in [ben, ann] * (loops.HOPS + 1):
        agent.send(replyTo=agent.mail()[-1]["id"], body="thanks")
    assert sweep(1000) == ["Warned of a loop of messages: ann, ben"]
    assert "warning" in ben.send(replyTo=ben.mail()[-1]["id"], body="thanks")
    assert sweep(2 * MINUTE) == []


def test_an_excerpt_is_short_and_rings_nobody(sweep, settings, ann):
    settings.NOTIFY_EXCERPT = True
    write(ann, "<!channel> @everyone\n[a](http://b) &lt;\x1b " + "x" * 500)
    (told,) = sweep()
    first, excerpt = told.splitlines()
    assert first == FROM_ANN and "channel" in excerpt and len(excerpt) < 250
    assert not set(excerpt) & set("<>@[]&\x1b")


def test_a_failing_endpoint_is_retried_and_reported_and_the_other_is_told_once(
    sweep, office, settings, receivers, ann, caplog, capfd
):
    failing, sound = receivers
    settings.NOTIFY, failing.status = [failing.url, sound.url], 500
    write(ann)
    assert [(sweep(pause), failing.tries) for pause in (0, 4999, 1)] == [([], 1), ([], 1), ([], 2)]
    status = admin(office, "status")
    assert "warning: notifications to URL 1 of TRUNKLINE_NOTIFY (json://) fail (tries: 2)" in status
    assert "are retried" in caplog.text and SECRET not in status + caplog.text + capfd.readouterr().err
    failing.status = 200
    assert sweep(MINUTE) == sound.told == [FROM_ANN]
    assert listing(office, "status")["warnings"] == []


def test_a_test_that_gets_through_ends_the_warning_and_the_wait_for_a_retry(sweep, office, receiver, ann):
    receiver.status = 500
    write(ann)
    sweep()
    receiver.status = 200
    admin(office, "notify-test")
    assert listing(office, "status")["warnings"] == [] and sweep() == [FROM_ANN]


def test_a_url_that_was_taken_out_is_no_longer_reported(sweep, office, settings, receiver, ann):
    receiver.status = 500
    write(ann)
    sweep()
    assert listing(office, "status")["warnings"]
    settings.NOTIFY = []
    sweep(notifier=Notifier())
    assert listing(office, "status")["warnings"] == []


def test_a_restart_neither_loses_nor_repeats_one(sweep, ann, ben):
    write(ann)
    assert sweep() == [FROM_ANN]
    write(ben)
    restarted = Notifier()
    assert sweep(1000, restarted) == []
    assert sweep(MINUTE, restarted) == [FROM_ANN.replace("ann", "ben")]


def test_the_turn_of_a_server_that_died_while_sending_comes_again(sweep, ann):
    write(ann)
    doomed = Notifier()
    doomed._start = lambda *_: None
    assert sweep(0, doomed) == sweep(MINUTE - 1) == []
    assert sweep(1) == [FROM_ANN]


def test_a_slow_endpoint_holds_up_no_sweep_and_a_second_server_leaves_it_alone(sweep, receiver, ann):
    receiver.answering.clear()
    write(ann)
    sweep(finish=False)
    assert eventually(lambda: receiver.tries)
    sweep(1000, Notifier(), finish=False)
    assert len(senders()) == 1
    receiver.answering.set()
    sweep(1000)
    assert (receiver.told, receiver.tries) == ([FROM_ANN], 1)


def test_notify_test_says_which_url_failed_without_repeating_it(office, settings, receivers):
    assert "setup --notify" in refusal(office.admin("notify-test"))
    settings.NOTIFY = [receiver.url for receiver in receivers]
    assert admin(office, "notify-test").count("sent to URL") == 2
    receivers[1].status = 500
    done = office.admin("notify-test")
    assert done.returncode == 1 and "nothing reached URL 2" in done.err and SECRET not in done.out + done.err
    assert [len(receiver.told) for receiver in receivers] == [2, 1]


def test_urls_as_people_type_them(monkeypatch, settings):
    monkeypatch.setenv("TRUNKLINE_NOTIFY", " a://x?to=1,2 ,b://y\r\nc://z a://x?to=1,2,")
    assert environment.urls("TRUNKLINE_NOTIFY", "") == ["a://x?to=1,2", "b://y", "c://z"]
    monkeypatch.setenv("TRUNKLINE_NOTIFY", SECRET)
    settings.NOTIFY = [f"nonesuch://{SECRET}"]
    for check in (lambda: environment.urls("TRUNKLINE_NOTIFY", "ntfy://TOPIC"), sending.require_usable):
        with pytest.raises(ImproperlyConfigured, match="ntfy://TOPIC") as caught:
            check()
        assert SECRET not in str(caught.value)


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)])
def test_two_real_servers_send_one_between_them_and_keep_the_url_to_themselves(tmp_path, receiver, kind, pool):
    first = Installation(tmp_path / "first", new_postgres_database() if kind == "postgresql" else None)
    first.env["TRUNKLINE_NOTIFY"] = receiver.url
    second = Server(tmp_path, TRUNKLINE_DB=first.env["TRUNKLINE_DB"], TRUNKLINE_NOTIFY=receiver.url)
    try:
        list(pool.map(Server.start, (first, second)))
        ann = first.agent("ann")
        receiver.answering.clear()
        asking = pool.submit(ann.ok, "POST", "/ask", 201, json={"to": "operator", "body": "Deploy now?"})
        assert eventually(lambda: receiver.tries, 20)
        assert first.run("admin", "reply", 1, "-m", "yes").returncode == 0
        assert asking.result()["answer"]["body"] == "yes"
        receiver.answering.set()
        assert eventually(lambda: first.query("SELECT mail_through FROM trunkline_admin_endpoint") == [(1,)], 20)

        # The control: with the quiet minute cut short, one arrives in this time.
        ann.send(1, "more")
        began = time.monotonic()
        first.query("UPDATE trunkline_admin_endpoint SET due_at = 0")
        assert eventually(lambda: len(receiver.told) > 1, 20)
        took = time.monotonic() - began
        ann.send(1, "within the minute")
        time.sleep(took + 1)
        assert receiver.told == [FROM_ANN] * 2
    finally:
        first.kill()
        second.kill()
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
