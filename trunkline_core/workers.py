"""Long-lived database threads, each with one connection. A parked request holds none of them."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import Error, OperationalError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from trunkline_core import dialect
from trunkline_core.errors import is_outage

T = TypeVar("T")

POSTGRES_WRITERS = 6
READERS = 2
LENGTHY_READERS = 2
JOBS_PER_COMMIT = 100
# Above the wait for a lock, and below the client's wait for a reply.
STUCK_SECONDS = 8


@dataclass(slots=True)
class Job:
    work: Callable[[], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Workers:
    """Runs jobs on `threads` threads. Up to `batch` queued jobs share a transaction, and so one sync to disk."""

    # Counts the database's failures. After one, every thread reconnects before it fails a request of its own.
    outages = 0

    def __init__(self, name: str, *, threads: int, batch: int = 1, atomic: bool) -> None:
        self._threads, self._batch, self._atomic = threads, batch, atomic
        self._pending, self._moved_at = 0, 0.0
        self._queue: SimpleQueue[Job] = SimpleQueue()
        for number in range(threads):
            threading.Thread(target=self._serve, name=f"{name}-{number}", daemon=True).start()

    def submit(self, work: Callable[[], T]) -> asyncio.Future[T]:
        job = Job(work, asyncio.get_running_loop().create_future())
        if self._is_stuck():
            job.future.set_exception(OperationalError(f"it has not answered for {STUCK_SECONDS} s"))
            return job.future
        if not self._pending:
            self._moved_at = time.monotonic()
        self._pending += 1
        self._queue.put(job)
        return job.future

    def _is_stuck(self) -> bool:
        """A PostgreSQL that hangs, or is cut off, fails slowly or never, while requests would queue without end."""
        return dialect.POSTGRES and self._pending >= self._threads and time.monotonic() - self._moved_at > STUCK_SECONDS

    def _done(self, jobs: list[Job]) -> None:
        self._pending -= len(jobs)
        if not (jobs[0].error and is_outage(jobs[0].error)):
            self._moved_at = time.monotonic()
        _finish(jobs)

    def _serve(self) -> None:
        connected_at = -1
        while True:
            jobs = [self._queue.get()]
            while len(jobs) < self._batch and not self._queue.empty():
                jobs.append(self._queue.get())
            try:
                if connected_at != (outages := Workers.outages):
                    _reconnect(writes=self._atomic)
                    connected_at = outages
                self._run(jobs)
            except Exception as error:
                Workers.outages += is_outage(error)
                for job in jobs:
                    job.error = error
            with suppress(RuntimeError):  # the loop has closed
                jobs[0].future.get_loop().call_soon_threadsafe(self._done, jobs)
            del jobs  # an idle thread would keep a 25 MiB upload alive

    def _run(self, jobs: list[Job]) -> None:
        with transaction.atomic() if self._atomic else nullcontext():
            if len(jobs) == 1:
                jobs[0].result = jobs[0].work()
            else:
                database = transaction.get_connection()
                for job in jobs:
                    _run_in_savepoint(job, database)


class CallersThread:
    """Without a server, as under Django's test client, a job runs on the connection of the thread that asked."""

    def submit(self, work: Callable[[], T]) -> Awaitable[T]:
        return sync_to_async(transaction.atomic(work))()


Pool = Workers | CallersThread


def _run_in_savepoint(job: Job, database: BaseDatabaseWrapper) -> None:
    """Django names each savepoint anew, so SQLite would compile two statements for every job."""
    earlier_hooks = len(database.run_on_commit)
    dialect.rows("SAVEPOINT job")
    try:
        job.result = job.work()
        dialect.rows("RELEASE SAVEPOINT job")
    except Exception as error:
        # A full disk may have undone the whole transaction, so no job of it may report success.
        if is_outage(error):
            raise
        job.error = error
        database.set_rollback(False)
        dialect.rows("ROLLBACK TO SAVEPOINT job")  # this fails too, if the transaction is gone
        dialect.rows("RELEASE SAVEPOINT job")
        del database.run_on_commit[earlier_hooks:]


def _reconnect(*, writes: bool) -> None:
    with suppress(Error):
        connection.close()
    dialect.require_storage()
    dialect.prepare_for_serving(writes=writes)


def _finish(jobs: list[Job]) -> None:
    for job in jobs:
        if job.future.done():
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.result)


@cache
def writers() -> Workers:
    if dialect.POSTGRES:
        return Workers("writer", threads=POSTGRES_WRITERS, atomic=True)
    return Workers("writer", threads=1, batch=JOBS_PER_COMMIT, atomic=True)


@cache
def readers() -> Workers:
    return Workers("reader", threads=READERS, atomic=False)


@cache
def lengthy_readers() -> Workers:
    """Apart from the others, so that a search or a long listing holds up neither a send nor a hook."""
    return Workers("lengthy", threads=LENGTHY_READERS, atomic=False)
