"""`admin tail`: every thread's messages, as they are sent."""

import time
from argparse import Namespace
from contextlib import suppress
from typing import Any

from django.db import Error, connection
from django.db.models import Q

from calls.models import Message
from calls.serializers import MessageShape
from trunkline.common import output, plain
from trunkline_admin.commands import transcript
from trunkline_admin.commands.printing import say
from trunkline_core import clock, dialect
from trunkline_core.errors import first_line, is_outage

LOOK_SECONDS = 0.25
# PostgreSQL hands out ids before the commit, so an id that was passed over may still arrive.
LATE_SECONDS = 30
MOST_LATE = 1_000


class Follower:
    """Gives each message once, starting `last` messages back."""

    def __init__(self, last: int) -> None:
        self._newest = Message.objects.order_by("-id").values_list("id", flat=True)[last : last + 1].first() or 0
        self._awaited: dict[int, float] = {}

    def next_page(self) -> list[MessageShape]:
        page = transcript.page(Message.objects.filter(Q(id__gt=self._newest) | Q(id__in=self._awaited)))
        now = time.monotonic()
        for key in (message["id"] for message in page):
            self._awaited.pop(key, None)
            if dialect.POSTGRES:
                self._awaited.update(dict.fromkeys(range(self._newest + 1, key)[-MOST_LATE:], now + LATE_SECONDS))
            self._newest = max(self._newest, key)
        self._awaited = {key: until for key, until in list(self._awaited.items())[-MOST_LATE:] if until > now}
        return page


def tail(args: Namespace) -> None:
    follower, last_thread_id = Follower(args.last), None
    output.warn("following all threads; Ctrl-C stops")
    with suppress(KeyboardInterrupt):
        while True:
            for message in _wait_for_page(follower):
                say(*([output.as_json(message)] if args.json else _lines(message, last_thread_id)))
                last_thread_id = message["threadId"]


def _wait_for_page(follower: Follower) -> list[MessageShape]:
    warned = False
    while True:
        try:
            if page := follower.next_page():
                return page
        except Error as error:
            if not is_outage(error):
                raise
            if not warned:
                output.warn(f"warning: waiting for the database ({first_line(error)})")
            warned = True
            connection.close()
        time.sleep(LOOK_SECONDS)


def _lines(message: MessageShape, last_thread_id: int | None) -> list[str]:
    """A line names the thread whenever it changes."""
    members = plain.escape(" <-> ".join(message["members"]))
    heading = f"thread #{message['threadId']} {plain.quoted(message['subject'])} {members}"
    bare: Any = {**message, "members": None, "receipts": None, "crossed": None, "subject": None}
    return [*([] if message["threadId"] == last_thread_id else [heading]), *plain.message_lines(bare, clock.now())]
