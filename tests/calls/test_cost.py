"""What the hot verbs ask of the database: how many statements, and that none of them grows with history."""

import re
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.db import connection

from calls import handover
from calls.models import Delivery, Message, Participant, Question, RetryKey, Thread
from phonebook.models import Agent
from tests.in_process import START
from trunkline_core import dialect
from trunkline_core.wakeups import switchboard

pytestmark = pytest.mark.skipif(dialect.POSTGRES, reason="PostgreSQL adds locks, and plans by its statistics")

# The number of statements includes the one that looks up the token.
HOT = {
    "send by thread": (6, lambda it: it.ann.send(threadId=it.thread, body="x")),
    "send by name": (8, lambda it: it.ann.send(to="ben", body="x")),
    "reply": (11, lambda it: it.ann.send(replyTo=it.shown, body="x")),
    "send by thread with a key": (8, lambda it: it.ann.send(threadId=it.thread, body="x", key=it.key)),
    "send by name with a key": (10, lambda it: it.ann.send(to="ben", body="x", key=it.key)),
    "reply with a key": (13, lambda it: it.ann.send(replyTo=it.shown, body="x", key=it.key)),
    "repeated send": (2, lambda it: it.ben.send(threadId=it.thread, body="unseen", key=it.key)),
    "inbox": (4, lambda it: it.ann.listen(pageChars=24_000)),
    "empty inbox": (4, lambda it: it.ben.listen()),
    "ack": (5, lambda it: it.ann.ack(throughMessageId=it.shown)),
    "ack by id": (6, lambda it: it.ann.ack(messageIds=[it.shown])),
    "history": (7, lambda it: it.ann.history(threadId=it.thread, newest=True, limit=3)),
    "threads": (3, lambda it: it.ann.threads()),
}
WARM = {
    "newest page of history": lambda it: it.ann.history(threadId=it.thread, afterId=it.shown - 2, pageChars=24_000),
    "summary": lambda it: it.ann.summary(),
    "snapshot": lambda it: it.ann.snapshot(),
    "read": lambda it: it.ann.read(messageId=it.shown),
    "call": lambda it: it.ann.call(to="cat", subject="s", body="x"),
    "ask": lambda it: it.ann.ask(to="ben", body="x", key=it.key),
    "wait": lambda it: it.ann.wait(),
    "pending": lambda it: it.ann.pending(limit=30),
    "send if current": lambda it: it.ben.send(threadId=it.thread, body="x", ifCurrent=True),
}
ALL = {**{name: run for name, (_, run) in HOT.items()}, **WARM}


@pytest.fixture(autouse=True)
def as_in_a_server(monkeypatch, cat):
    """A server knows its listeners from memory."""
    monkeypatch.setattr(switchboard, "loop", SimpleNamespace())


def conversation(ann, ben, thread, key="k"):
    """Ann has one message of her own, acked by Ben; then one that she was shown, and one that she was not."""
    ann.write(thread)
    for agent in (ann, ben):
        agent.ack(throughMessageId=2**62, discard=True)
    shown = ben.write(thread)
    ann.mail()
    ben.write(thread, "unseen", key=key)
    return SimpleNamespace(ann=ann, ben=ben, thread=thread, shown=shown, key=key)


def add_history(thread, count):
    """Acked messages both ways in this thread, as many ended threads of the same two, and as many keys."""
    pair = list(Agent.objects.filter(name__in=["ann", "ben"]))
    turns = [(pair[number % 2], pair[1 - number % 2]) for number in range(count)]
    messages = Message.objects.bulk_create(
        Message(thread_id=thread, sender=sender, kind="message", created_at=0, body="old") for sender, _ in turns
    )
    Delivery.objects.bulk_create(
        Delivery(message=message, thread_id=thread, sender=sender, agent=reader, shown_at=0, acked_at=0)
        for message, (sender, reader) in zip(messages, turns, strict=True)
    )
    ended = Thread.objects.bulk_create(
        Thread(subject="old", opened_at=0, last_activity_at=0, ended_at=0) for _ in turns
    )
    Participant.objects.bulk_create(
        Participant(thread=old, agent=pair[place], peer=pair[1 - place], position=place)
        for old in ended
        for place in (0, 1)
    )
    RetryKey.objects.bulk_create(
        RetryKey(agent=sender, key=f"old-{number}", created_at=START) for number, (sender, _) in enumerate(turns)
    )


@contextmanager
def statements():
    """As SQLite ran them, with their values in place."""
    ran = []

    def note(sql):
        if "SAVEPOINT" not in sql:
            ran.append(sql)

    connection.connection.set_trace_callback(note)
    try:
        yield ran
    finally:
        connection.connection.set_trace_callback(None)


def instructions_for(run, scene):
    """How many instructions SQLite's virtual machine takes: a measure of work that no load on the machine changes."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(None), 1)
    try:
        run(scene)
    finally:
        connection.connection.set_progress_handler(None, 1)
    return len(steps)


@pytest.mark.parametrize("verb", HOT)
def test_a_hot_verb_runs_this_many_statements(ann, ben, thread, verb):
    count, run = HOT[verb]
    scene = conversation(ann, ben, thread)
    with statements() as ran:
        run(scene)
    assert len(ran) == count, "\n".join(ran)


@pytest.mark.parametrize("verb", ALL)
def test_no_plan_scans_a_table_that_grows_with_history(ann, ben, thread, verb):
    scene = conversation(ann, ben, thread)
    with statements() as ran:
        ALL[verb](scene)
    plans = [(row[3], sql) for sql in ran for row in connection.connection.execute(f"EXPLAIN QUERY PLAN {sql}")]
    scans = [plan for plan in plans if re.match(r"SCAN (?!phonebook_|.*(CONSTANT|VALUES))|.*AUTOMATIC", plan[0])]
    assert len(plans) > 1 and scans == []


@pytest.mark.parametrize("verb", ALL)
def test_the_work_does_not_grow_with_history(ann, ben, thread, verb):
    """A plan can use an index and still walk all of one agent's rows in it."""
    young = instructions_for(ALL[verb], conversation(ann, ben, thread))
    add_history(thread, 500)
    old = instructions_for(ALL[verb], conversation(ann, ben, thread, key="later"))
    assert old < young + 250


def add_open_questions(thread, count):
    """Each way in this thread, acked, with a deadline far off; a plain message can answer half of them."""
    ann, ben = Agent.objects.filter(name__in=["ann", "ben"]).order_by("name")
    turns = [(ann, ben), (ben, ann)] * (count // 2)
    messages = Message.objects.bulk_create(
        Message(thread_id=thread, sender=asker, kind="message", created_at=0, body="?") for asker, _ in turns
    )
    rows = [(message, *turn) for message, turn in zip(messages, turns, strict=True)]
    Delivery.objects.bulk_create(
        Delivery(message=message, thread_id=thread, sender=asker, agent=peer, shown_at=0, acked_at=0)
        for message, asker, peer in rows
    )
    common = {"thread_id": thread, "asked_at": 0, "due_at": 2 * START}
    Question.objects.bulk_create(
        Question(message_id=it.id, posed_id=it.id, asker=asker, peer=peer, needs_reply_to=number < count // 2, **common)
        for number, (it, asker, peer) in enumerate(rows)
    )


SENDS = {name: run for name, run in ALL.items() if name.startswith(("send", "reply", "call", "ask"))}


@pytest.mark.parametrize("run", [*SENDS.values(), lambda it: handover.sweep()], ids=[*SENDS, "sweep"])
def test_the_work_does_not_grow_with_open_questions(ann, ben, thread, run):
    add_open_questions(thread, 20)
    few = instructions_for(run, conversation(ann, ben, thread))
    add_open_questions(thread, 2000)
    many = instructions_for(run, conversation(ann, ben, thread, key="later"))
    assert many < few + 250
