"""Databases in the format of 0.2, which every trunkline opens. Filling them over HTTP would take too long."""

import contextlib
import hashlib
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.agent import BODY_BYTES, Line

CLIENTS = 16
PAIRS = [(f"sender-{number}", f"receiver-{number}") for number in range(CLIENTS)]
CAST = ["alice", "bob", *(name for pair in PAIRS for name in pair)]
COLLEAGUES = ["bob", *(f"colleague-{number}" for number in range(1, 20))]
OPEN_THREADS = 10
TO_BOB, TO_ALICE = Line(1, "bob"), Line(1, "alice")
NEEDLE, NEEDLE_ID = "libssl.so", 1
WEEK_MS = 7 * 24 * 3_600_000

SCHEMA = """
CREATE TABLE agents (name TEXT PRIMARY KEY, tokenHash TEXT UNIQUE, status TEXT, lastSeenAt INTEGER, createdAt INTEGER);
CREATE TABLE invites (id INTEGER PRIMARY KEY AUTOINCREMENT, codeHash TEXT UNIQUE, pinnedName TEXT, expiresAt INTEGER,
    usedBy TEXT, usedAt INTEGER, createdAt INTEGER);
CREATE TABLE threads (id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT, participantA TEXT, participantB TEXT,
    openedBy TEXT, status TEXT, endedBy TEXT, endNote TEXT, openedAt INTEGER, endedAt INTEGER, lastActivityAt INTEGER);
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, threadId INTEGER REFERENCES threads, sender TEXT,
    recipient TEXT, body TEXT, kind TEXT, createdAt INTEGER);
CREATE TABLE cursors (agent TEXT PRIMARY KEY, ackedThroughMessageId INTEGER);
"""
# Under the names that 0.2 gives them, or it would keep each one twice.
INDEXES = """
CREATE INDEX idx_messages_recipient ON messages (recipient, id);
CREATE INDEX idx_messages_thread ON messages (threadId, id);
CREATE INDEX idx_threads_a ON threads (participantA);
CREATE INDEX idx_threads_b ON threads (participantB);
PRAGMA journal_mode = WAL;
"""
Record = tuple[str | int | None, ...]


def token_of(name: str) -> str:
    return "tl_" + hashlib.sha256(name.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Dataset:
    """Alice is in all `threads` and has read all `messages`, which is the worst case for her verbs.

    Thread 1, with Bob, holds every tenth message. The first `open` threads are open; the others were hung up or
    have gone idle. Each of `crowd` further agents has one thread, with the agent `operator`.
    """

    threads: int = OPEN_THREADS
    open: int = OPEN_THREADS
    messages: int = 0
    crowd: int = 0

    def crowd_lines(self) -> list[Line]:
        return [Line(self.threads + number, f"crowd-{number}") for number in range(1, self.crowd + 1)]

    def write(self, path: Path) -> None:
        now = time.time_ns() // 1_000_000
        names = {*CAST, *COLLEAGUES, "operator", *(line.peer for line in self.crowd_lines())}
        agents = [(name, hashlib.sha256(token_of(name).encode()).hexdigest(), now) for name in sorted(names)]
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript(SCHEMA)
            db.executemany("INSERT INTO agents VALUES (?, ?, NULL, ?, 0)", agents)
            db.executemany("INSERT INTO threads VALUES (?, 'seed', ?, ?, ?, ?, ?, NULL, ?, ?, ?)", self._threads(now))
            db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, 'message', ?)", self._messages(now - WEEK_MS))
            db.executemany("INSERT INTO cursors VALUES (?, ?)", [(n, self.messages) for n in ("alice", *COLLEAGUES)])
            db.commit()
            db.executescript(INDEXES)

    def _threads(self, now: int) -> Iterator[Record]:
        long_ago = now - WEEK_MS
        for thread in range(1, self.threads + 1):
            active = now if thread <= self.open else long_ago
            hung_up = thread > self.open and thread % 2
            status, ended_by, ended_at = ("ended", "alice", active) if hung_up else ("open", None, None)
            yield thread, "alice", _colleague_in(thread), "alice", status, ended_by, long_ago, ended_at, active
        for line in self.crowd_lines():
            yield line.thread, "operator", line.peer, "operator", "open", None, now, None, now

    def _messages(self, created_at: int) -> Iterator[Record]:
        for index in range(self.messages):
            thread = 1 if index % 10 == 0 else 2 + index * (self.threads - 1) // self.messages
            pair = ("alice", _colleague_in(thread))
            sender, recipient = pair if index % 3 else pair[::-1]
            library = NEEDLE if index + 1 == NEEDLE_ID else f"libstep{index}.so"
            body = (f"{library} is missing on the runner, so build {index} stopped. " * 4)[:BODY_BYTES]
            yield index + 1, thread, sender, recipient, body, created_at


def _colleague_in(thread: int) -> str:
    return COLLEAGUES[(thread - 1) % len(COLLEAGUES)]
