"""Runs operations in this process, on the test database, with no server around them and a clock that stands still."""

import json
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import pytest
from django.db import transaction

from phonebook import tokens
from tests.local import URL, Exchange, forget_agents, run_here
from trunkline_core import clock, dialect
from trunkline_core.errors import Refusal
from trunkline_core.fields import validate
from trunkline_core.operations import OPERATIONS, NotYet, Write
from trunkline_core.routes import api_routes

START = 1_800_000_000_000


def operation_named(name):
    """By its own name, with underscores, or by its service's."""
    list(api_routes())  # the URLconf imports every service
    named = {operation.name.replace("-", "_"): operation for operation in OPERATIONS.values()}
    return ({service.__name__: operation for service, operation in OPERATIONS.items()} | named)[name]


def perform(operation, data, *caller, **fixed):
    """As the runner does it, but without waiting: a raised refusal undoes the writes, a returned one keeps them."""
    arguments = validate(operation.input, data)
    arguments.pop("wait_ms", None)
    with transaction.atomic():
        outcome = operation.service(*caller, **arguments, **fixed)
        while isinstance(outcome, Write):
            outcome = outcome.rest(*caller)
    result = outcome.otherwise if isinstance(outcome, NotYet) else outcome
    if isinstance(result, Refusal):
        raise result
    return result if "content" in result else json.loads(json.dumps(result))


@contextmanager
def refused(code, *words):
    """The block must be refused with this code, in a message that has all these words."""
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message
    assert [word for word in words if word not in caught.value.message] == [], caught.value.message


def ids(messages):
    return [message["id"] for message in messages]


def bodies(messages):
    return [message["body"] for message in messages]


class Office:
    """The clock, and the verbs that need no token: `office.revoke(name="ben")`."""

    def __init__(self, monkeypatch, folder):
        self.now, self.folder, self.url = START, folder, URL
        self.exchange = Exchange(monkeypatch)
        monkeypatch.setattr(clock, "now", lambda: self.now)
        monkeypatch.setattr(dialect, "database_now", lambda: self.now)
        forget_agents(monkeypatch)

    def __getattr__(self, verb):
        return lambda **data: perform(operation_named(verb), data)

    def later(self, milliseconds=1):
        self.now += milliseconds

    def hire(self, name):
        return Member(**self.add(name=name), office=self)

    def meanwhile(self, *actions):
        """Each time that a command's request waits, the next of these happens, and the request is rung."""
        self.exchange.while_waiting += actions

    def cli(self, *args, stdin=b"", cwd=None, **env):
        """Runs `trunkline ARGS`, `admin` too, with `folder` as its home and no identity."""
        env = {"HOME": str(self.folder), "LANG": "C.UTF-8", **env}
        with patch("trunkline_admin.commands.main.open_database"):  # it is open, and closing it would end the test's
            return run_here(args, env=env, cwd=cwd or self.folder, stdin=stdin)

    def admin(self, *args, **options):
        return self.cli("admin", *args, **options)


class Member:
    """An agent. Every operation is a method that takes the fields of the wire: `ann.send(to="ben", body="hi")`."""

    def __init__(self, name, token, office=None):
        self.office, self.name, self.token = office, name, token
        self.env = {"TRUNKLINE_URL": URL, "TRUNKLINE_TOKEN": token}

    def __getattr__(self, verb):
        if verb.startswith("_"):
            raise AttributeError(verb)
        return partial(self.run, operation_named(verb))

    def __repr__(self):
        return self.name

    def run(self, operation, *, key=None, peeking=False, parked=False, fixed=None, **data):
        """`parked` makes it one try of a request that goes on waiting."""
        caller = tokens.authenticate(self.token)
        caller.key, caller.peeking, caller.may_wait = key, peeking, parked
        self.afterwards = caller.afterwards
        try:
            return perform(operation, data, caller, **(fixed or {}))
        finally:
            if not parked:
                self.stop_waiting()

    def first_try(self, verb, *, key=None, fixed=None, **data):
        operation, caller = operation_named(verb), tokens.authenticate(self.token)
        caller.key, caller.may_wait = key, True
        arguments = {name: it for name, it in validate(operation.input, data).items() if name != "wait_ms"}
        return transaction.atomic(operation.service)(caller, **arguments, **(fixed or {}))

    def stays_parked(self, verb, **data):
        return isinstance(self.first_try(verb, **data), NotYet)

    def park(self, verb, **data):
        """Begins a wait, and gives the function that makes its last try."""
        return partial(self.first_try(verb, **data).then, tokens.authenticate(self.token))

    def stop_waiting(self):
        for work in self.afterwards.values():
            transaction.atomic(work)()

    def cli(self, *args, **options):
        return self.office.cli(*args, **{**self.env, **options})

    def thread_with(self, peer, *also):
        return self.call(to=peer.name, also=[other.name for other in also], subject="topic")["thread"]["id"]

    def write(self, thread, body="hello", **fields):
        return self.send(threadId=thread, body=body, **fields)["message"]["id"]

    def mail(self, **fields):
        return self.listen(**fields)["messages"]

    def put_file(self, content=b"content", name="file.txt", **fields):
        return self.upload(name=name, fixed={"content": content}, **fields)["attachment"]["id"]

    def receipts(self, message_id):
        return self.read(messageId=message_id)["message"]["receipts"]
