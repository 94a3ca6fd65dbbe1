"""What the hot verbs cost on PostgreSQL, and that the statements which save a trip still take their locks."""

import sys
from types import SimpleNamespace

import pytest
from django.db import connection, transaction

from calls import letter_sql, mailbox_sql, sql
from phonebook.models import Agent
from phonebook.presence import presence
from trunkline_core import dialect
from trunkline_core.wakeups import switchboard

pytestmark = [
    pytest.mark.skipif(not dialect.POSTGRES or sys.platform != "linux", reason="reads libpq's trace"),
    pytest.mark.django_db(transaction=True),
]

# With BEGIN, the token and COMMIT. The recipient does not listen here, so a send asks if it does elsewhere.
# The loop check, which is off in the tests, is one more for a send.
TRIPS = {
    "send": (7, lambda it: it.ann.send(threadId=it.thread, body="x")),
    "send with a key": (10, lambda it: it.ann.send(threadId=it.thread, body="x", key=f"key-{it.unseen}")),
    "inbox": (6, lambda it: it.ben.listen()),
    "ack": (7, lambda it: it.ben.ack(throughMessageId=it.unseen)),
}


@pytest.mark.parametrize("verb", TRIPS)
def test_a_hot_verb_takes_this_many_round_trips(ann, ben, thread, verb, monkeypatch, tmp_path):
    monkeypatch.setattr(switchboard, "loop", SimpleNamespace())
    monkeypatch.setattr(presence, "_clock_lead", 0)
    count, run = TRIPS[verb]
    wire = connection.connection.pgconn
    for _ in range(3):  # a statement is prepared in its second run
        scene = SimpleNamespace(ann=ann, ben=ben, thread=thread, unseen=ann.write(thread))
        with (tmp_path / "trace").open("w") as trace:
            wire.trace(trace.fileno())
            run(scene)
            wire.untrace()
    assert (tmp_path / "trace").read_text().count("ReadyForQuery") == count


def locked(table):
    """The ids of its rows that another connection cannot lock."""
    key = "agent_id" if table == "calls_cursor" else "id"
    other = connection.copy()
    try:
        with other.cursor() as cursor:
            cursor.execute(f"SELECT {key} FROM {table} FOR NO KEY UPDATE SKIP LOCKED")
            free = set(cursor.fetchall())
            cursor.execute(f"SELECT {key} FROM {table}")
            return {row[0] for row in set(cursor.fetchall()) - free}
    finally:
        other.close()


def ids_of(*members):
    return set(Agent.objects.filter(name__in=[member.name for member in members]).values_list("id", flat=True))


def test_entering_a_thread_locks_it_and_its_members_mailboxes(ann, ben, cat, thread):
    for thread_id, members in ((thread, [ann, ben]), (ann.thread_with(ben, cat), [ann, ben, cat])):
        with transaction.atomic():
            sql.lock_conversation(thread_id)
            assert (locked("calls_thread"), locked("calls_cursor")) == ({thread_id}, ids_of(*members))


def test_marking_mail_locks_the_readers_mailbox(ann, ben, thread):
    message_id, (reader,) = ann.write(thread), ids_of(ben)
    with transaction.atomic():
        mailbox_sql.mark_shown(reader, [message_id], 1)
        assert locked("calls_cursor") == {reader}


def test_a_question_that_is_withdrawn_while_its_reader_awaits_the_lock_is_not_shown(ann, ben, monkeypatch):
    question, read = ann.ask(to="ben", body="still needed?")["message"]["id"], letter_sql.unacked_letters

    def read_and_be_overtaken(*arguments):
        monkeypatch.setattr(letter_sql, "unacked_letters", read)
        letters = read(*arguments)
        assert ann.cancel(messageId=question)["told"] == []
        return letters

    monkeypatch.setattr(letter_sql, "unacked_letters", read_and_be_overtaken)
    assert ben.mail() == []
