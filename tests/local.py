"""Runs the commands in this process, and serves their requests with Django's handler. It stands in for the rig."""

import asyncio
import gc
import logging
import os
import shutil
import sqlite3
import sys
import threading
from collections import defaultdict, deque
from contextlib import ExitStack, chdir, closing, contextmanager
from functools import partial
from subprocess import CompletedProcess
from tempfile import TemporaryFile
from unittest.mock import patch

import httpx
import pytest
from asgiref.sync import sync_to_async
from django.db import connections
from django.db.utils import ConnectionHandler
from django.test import Client, override_settings
from django.utils.http import http_date

from calls import loops, rate_limit
from phonebook.presence import Presence, presence
from tests import reach
from tests.rig import INSTALLED, Agent, Server
from trunkline.main import main as client_main
from trunkline_admin.commands import main as admin
from trunkline_admin.storage.opening import open_database
from trunkline_core import clock, dialect, environment, errors
from trunkline_core.wakeups import Wait

# Nothing listens here: `Exchange` answers before a socket is opened.
URL = "http://127.0.0.1:4"


class Exchange:
    """Serves httpx's requests for URL with Django's handler, one at a time, in the test's own transaction."""

    def __init__(self, monkeypatch, url=URL):
        self.requests, self.while_waiting = [], []
        self.database, self.turn = connections["default"], threading.RLock()
        send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request
        until_rung = Wait.until_rung

        def is_ours(request):
            return str(request.url).startswith(f"{url}/")

        def handle(transport, request):
            return self.answer(request) if is_ours(request) else send(transport, request)

        def handle_async(transport, request):
            return asyncio.to_thread(self.answer, request) if is_ours(request) else send_async(transport, request)

        def act_or_wait(wait, seconds):
            return sync_to_async(self.while_waiting.pop(0))() if self.while_waiting else until_rung(wait, seconds)

        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle)
        monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle_async)
        monkeypatch.setattr(Wait, "until_rung", act_or_wait)

    def answer(self, request):
        self.requests.append(request)
        headers = {name: value for name, value in request.headers.items() if name != "transfer-encoding"}
        kind, path = headers.pop("content-type", ""), request.url.raw_path.decode()
        with self.turn:
            connections["default"] = self.database  # a hook and the relay ask from other threads
            self.database.inc_thread_sharing()
            try:
                response = Client().generic(request.method, path, request.read(), kind, headers=headers)
            finally:
                self.database.dec_thread_sharing()
        response["Date"] = http_date(clock.now() / 1000)  # the client tells ages by it
        return httpx.Response(response.status_code, headers=response.items(), stream=httpx.ByteStream(response.content))


def forget_agents(monkeypatch):
    """A server remembers agents by id, and another database, or a rollback, hands the same ids out again."""
    monkeypatch.setattr(rate_limit, "_recent", defaultdict(deque))
    monkeypatch.setattr(loops, "_hops", defaultdict(loops.Hops))
    for name, value in vars(Presence()).items():
        monkeypatch.setattr(presence, name, value)


def run_here(args, *, env, cwd, stdin=b""):
    """Runs `trunkline ARGS` with only these variables. `.out` and `.err` are text; `.stdout` is the exact bytes."""
    args = [str(word) for word in args]
    main = partial(admin.main, "trunkline admin", args[1:]) if args[:1] == ["admin"] else partial(client_main, args)
    with ExitStack() as stack:
        streams = {name: stack.enter_context(TemporaryFile("w+", encoding="utf-8")) for name in ("stdout", "stderr")}
        given = stack.enter_context(_holding(stdin)) if isinstance(stdin, str | bytes) else stdin
        with (
            patch.multiple(sys, argv=[INSTALLED, *args], stdin=given, **streams),
            patch.dict(os.environ, env, clear=True),
            chdir(cwd),
        ):
            code = _exit_code(main)
        for stream in streams.values():
            stream.seek(0)
        done = CompletedProcess(args, code, *(stream.buffer.read() for stream in streams.values()))
    done.out, done.err = (written.decode(errors="replace") for written in (done.stdout, done.stderr))
    if code == 0 and "--help" not in args:
        reach.note_command(args)
    return done


@contextmanager
def _holding(data):
    with TemporaryFile("w+", encoding="utf-8") as file:
        file.buffer.write(data.encode() if isinstance(data, str) else data)
        file.seek(0)
        yield file


def _exit_code(main):
    """Undoes what a command sets for the rest of its process."""
    thresholds, log = gc.get_threshold(), logging.getLogger(errors.__name__)
    level = log.level
    try:
        return main()
    except SystemExit as leaving:
        return leaving.code or 0
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        log.setLevel(level)


@contextmanager
def other_database(env):
    """Puts the database, the event log and the thread lifetime that these variables name in place of the test's."""
    with patch.dict(os.environ, env):
        database = ConnectionHandler({"default": environment.database("TRUNKLINE_DB", "trunkline.db")})["default"]
    changed = {"EVENTS": env["TRUNKLINE_EVENTS"], "THREAD_TTL_HOURS": int(env.get("TRUNKLINE_THREAD_TTL_HOURS", 24))}
    previous, connections["default"] = connections["default"], database
    try:
        with override_settings(**changed), patch.object(dialect, "_kept", type(dialect._kept)()):
            yield
    finally:
        database.close()
        connections["default"] = previous


def _fits_this_process(env):
    return ("://" in env["TRUNKLINE_DB"]) == dialect.POSTGRES


class Installation(Server):
    """A folder with its own database: a SQLite file, or the address `database`. Its server is not started."""

    def __init__(self, folder, database=None):
        folder.mkdir(exist_ok=True)
        self.file = folder / "trunkline.db"
        settings = {"TRUNKLINE_RATE_LIMIT": "0", "TRUNKLINE_THREAD_TTL_HOURS": "876000"}
        super().__init__(folder, TRUNKLINE_DB=str(database or self.file), **settings)

    def admin(self, *args, stdin=b"", **env):
        """In this process, if that is set up for this kind of database."""
        env = {**self.env, **env}
        if not _fits_this_process(env):
            return self.run("admin", *args, stdin=stdin, **env)
        with chdir(self.folder), other_database(env):
            return run_here(["admin", *args], env=env, cwd=self.folder, stdin=stdin)

    @contextmanager
    def serving(self):
        """Under a real server."""
        try:
            yield self.start()
        finally:
            self.kill()

    @contextmanager
    def answering(self):
        """Like `serving`, for requests that come one at a time: Django's handler answers them, in this process."""
        if not _fits_this_process(self.env):
            with self.serving():
                yield self
            return
        with pytest.MonkeyPatch.context() as monkeypatch, other_database(self.env):
            forget_agents(monkeypatch)
            open_database()
            Exchange(monkeypatch, self.url)
            yield self

    def holding(self, file):
        shutil.copyfile(file, self.file)
        return self

    def sql(self, script):
        with closing(sqlite3.connect(self.file)) as database:
            database.executescript(script)

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def agents(self, tokens):
        return [Agent(self, name, token) for name, token in tokens.items()]
