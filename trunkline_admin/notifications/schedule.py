"""When each endpoint is told. The database holds the turn and the progress, for restarts and for other servers."""

import hashlib
import logging
import threading
from functools import partial

from django.conf import settings
from django.db import connection, transaction

from trunkline_admin.models import Endpoint
from trunkline_admin.notifications import news, sending
from trunkline_core import clock, dialect
from trunkline_core.errors import as_refusal

log = logging.getLogger(__name__)

QUIET_MS = clock.MINUTE
# After the first, second and later failures in a row.
RETRY_MS = (5 * clock.SECOND, 15 * clock.SECOND, QUIET_MS)
CURE = "check the URL and the network, and run `trunkline admin notify-test`"


class Notifier:
    def __init__(self) -> None:
        self._senders: dict[str, threading.Thread] = {}
        self._has_begun = False

    def sweep(self) -> bool:
        """A step of the watcher. It only takes the turn: the sending is done in a thread, after the commit."""
        if not self._has_begun:
            _adopt_settings()
            transaction.on_commit(partial(setattr, self, "_has_begun", True))
        for url in settings.NOTIFY:
            if not (url in self._senders and self._senders[url].is_alive()):
                self._take_turn(url)
        return False

    def _take_turn(self, url: str) -> None:
        endpoint, now = Endpoint.objects.get(digest=_digest(url)), dialect.database_now()
        if now < endpoint.due_at <= now + QUIET_MS:  # anything later comes from a clock that was set back
            return
        untold, unchanged = news.gather(endpoint), Endpoint.objects.filter(id=endpoint.id, due_at=endpoint.due_at)
        if not untold.lines:
            if untold.marks:
                unchanged.update(**untold.marks)
        # If this server dies while it sends, the turn comes again after the quiet time.
        elif unchanged.update(due_at=now + QUIET_MS):
            transaction.on_commit(partial(self._start, url, endpoint, untold))

    def _start(self, url: str, endpoint: Endpoint, untold: news.News) -> None:
        self._senders[url] = threading.Thread(target=_tell, args=(url, endpoint, untold), name="notifier", daemon=True)
        self._senders[url].start()


def failures() -> list[str]:
    """One sentence for each endpoint whose last try failed."""
    failing = Endpoint.objects.filter(failures__gt=0).order_by("label")
    return [f"notifications to {endpoint} fail (tries: {endpoint.failures}): {CURE}" for endpoint in failing]


def note_success(url: str) -> None:
    """A test has got through, so what is left to tell need not wait for its retry."""
    Endpoint.objects.filter(digest=_digest(url), failures__gt=0).update(failures=0, due_at=0)


def _tell(url: str, endpoint: Endpoint, untold: news.News) -> None:
    try:
        if sending.send(url, "\n".join(untold.lines)):
            _record(endpoint, QUIET_MS, failures=0, **untold.marks)
        else:
            _record(endpoint, RETRY_MS[min(endpoint.failures, len(RETRY_MS) - 1)], failures=endpoint.failures + 1)
            if not endpoint.failures:
                log.warning("notifications to %s fail, and are retried: %s", endpoint, CURE)
    except Exception as error:
        as_refusal(error)  # logs it; the turn comes again
    finally:
        connection.close()


def _record(endpoint: Endpoint, pause_ms: int, **columns: int) -> None:
    Endpoint.objects.filter(id=endpoint.id).update(due_at=dialect.database_now() + pause_ms, **columns)


def _adopt_settings() -> None:
    """A URL that was taken out keeps its row, which another server may still use, but is no longer reported."""
    labels = {_digest(url): sending.label(url) for url in settings.NOTIFY}
    Endpoint.objects.exclude(digest__in=labels).filter(failures__gt=0).update(failures=0)
    for digest, label in sorted(labels.items()):
        new = {"label": label, "loops_through": clock.now() - QUIET_MS}  # earlier loops are history
        Endpoint.objects.update_or_create(digest=digest, defaults={"label": label}, create_defaults=new)


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()
