"""Chooses the proxy's faults, and keeps what the servers replied, also where the client never got it."""

import json
import math
import random
import time
from collections import Counter
from dataclasses import dataclass

from tests import proxy

CUT_OFF = "request cut off by a kill"
FAULTS = {
    "passed on": (proxy.pass_on, 76),
    "reply dropped": (proxy.drop_reply, 8),
    "reply cut": (proxy.cut_reply, 3),
    "reply delayed": (proxy.delay(0.1), 9),
    "request dropped": (proxy.drop_request, 2),
    "bad gateway": (proxy.bad_gateway, 2),
}


def now():
    """The servers' clock, so that these times compare with those that they store."""
    return time.time_ns() // 1_000_000


@dataclass
class Tapped:
    """A request that reached a server."""

    agent: str
    request: proxy.Request
    fault: str
    began: int
    ended: float = math.inf
    status: int | None = None
    reply: dict | None = None

    @property
    def reads_inbox(self):
        return self.request.target.startswith("/api/inbox")

    @property
    def can_show_mail(self):
        return self.reads_inbox or self.request.target == "/api/ask" or b'"ifCurrent"' in self.request.body

    @property
    def in_doubt(self):
        """A server that dies, or loses its database, may have committed first."""
        return self.status in (None, 503)

    @property
    def shown_ids(self):
        reply = self.reply or {}
        mail = reply.get("error", {}).get("details", reply)
        return [message["id"] for message in (*mail.get("messages", ()), mail.get("answer")) if message]


class Wiretap:
    def __init__(self, tokens):
        self.tapped = []
        self.counts = Counter()
        self._names = {f"Bearer {token}": name for name, token in tokens.items()}
        self._random = random.Random(4747)

    def choose(self, request):
        (name,) = self._random.choices(list(FAULTS), [weight for _, weight in FAULTS.values()])

        def fault(exchange):
            fetch = exchange.fetch
            exchange.fetch = lambda: self._tap(request, name, fetch)
            FAULTS[name][0](exchange)

        self.counts[name] += 1
        return fault

    def _tap(self, request, fault, fetch):
        tapped = Tapped(self._names[request.headers["Authorization"]], request, fault, now())
        try:
            raw = fetch()
        except ConnectionRefusedError:
            raise
        except ConnectionAbortedError:  # the client left, so the server may act at any later time
            self.tapped.append(tapped)
            raise
        except OSError:
            raw = b""
        tapped.ended = now()
        tapped.status, tapped.reply = _parse(raw)
        self.tapped.append(tapped)
        if tapped.status is None:
            self.counts[CUT_OFF] += 1
        elif tapped.status == 201 and fault in ("reply dropped", "reply cut") and "message" in tapped.reply:
            self.counts["stored, but the reply was lost"] += 1
        elif tapped.status == 503:
            self.counts["503"] += 1
        return raw


def _parse(raw):
    """The status and the JSON. Neither, if the reply is not whole."""
    head, _, body = raw.partition(b"\r\n\r\n")
    start, *lines = head.decode("latin-1").lower().split("\r\n")
    headers = dict(line.partition(": ")[::2] for line in lines)
    if headers.get("content-length") != str(len(body)):
        return None, None
    return int(start.split()[1]), json.loads(body) if "json" in headers["content-type"] else {}
