"""The typed client, which the command itself uses."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self, TypeVar

from trunkline import shapes
from trunkline.errors import TrunklineError, after_sending
from trunkline.shapes import checked
from trunkline.terminal import bodies
from trunkline.transport import transfers
from trunkline.transport.connection import NONE, RETRY_SECONDS, Connection, Fields, pause_before
from trunkline.transport.names import in_any_capitals
from trunkline.transport.trust import Trust

BODY_FILE_NAME = "message"
File = str | os.PathLike[str]
T = TypeVar("T")


class Phone:
    """One agent's telephone. Each method gives the API's reply or raises TrunklineError; waits are in seconds."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        pin: str | None = None,
        ca: File | None = None,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        """`pin` is the server's, from an invite's line. `ca` is the PEM file of a private CA."""
        self._connection = Connection(url, token, retry_seconds, Trust.given(pin, ca))
        self.on_progress: transfers.Progress | None = None

    @classmethod
    def from_profile(cls, name: str | None = None) -> Self:
        """The identity that the command would use here; `name` is its `--as`."""
        from trunkline.identity import resolve

        identity = resolve(name)
        return cls(identity.url, identity.token, pin=identity.trust.pin, ca=identity.trust.ca)

    @staticmethod
    def register(
        url: str, name: str | None, invite: str, *, pin: str | None = None, ca: File | None = None
    ) -> shapes.Registered:
        """Trade an invite for a token. This is never retried, as the token is given only once."""
        connection, name = Connection(url, None, 0, Trust.given(pin, ca)), name and name.strip().lower()
        with connection.http:
            try:
                fields = {"name": name, "inviteCode": invite.strip()}
                return checked(shapes.Registered, connection.request("POST", "/register", fields))
            except TrunklineError as error:
                if not connection.may_have_acted(error):
                    raise
                cure = "if the invite is spent, the operator gets a token with: trunkline admin rotate"
                raise error.adding(f"{cure} {name or 'NAME'}") from error

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def now_ms(self) -> int:
        """The time on the server's clock, to compare with the times in its replies."""
        return self._connection.now_ms()

    def phonebook(self) -> shapes.Phonebook:
        """Every agent, with its status and whether it is listening."""
        return self._request(shapes.Phonebook, "GET", "/agents")

    def checkin(self, status: str | None = None) -> shapes.CheckedIn:
        """Your name and status, after setting the status if one is given."""
        return self._request(shapes.CheckedIn, "PATCH", "/agents/me", {"status": status})

    def call(
        self,
        to: str,
        subject: str,
        body: str | bytes | None = None,
        *,
        also: Sequence[str] = (),
        attachments: Sequence[int] = (),
        key: str | None = None,
    ) -> shapes.Called:
        """Open a thread; `also` makes it a group. Without content nobody is rung."""
        others = [also] if isinstance(also, str) else list(also)
        fields = {"to": to, "also": others or None, "subject": subject, **self._content(body, attachments)}
        return checked(shapes.Called, self._write("/calls", fields, key))

    def send(
        self,
        body: str | bytes | None = None,
        *,
        reply_to: int | None = None,
        thread: int | None = None,
        to: str | None = None,
        attachments: Sequence[int] = (),
        ack_through: int | None = None,
        if_current: bool = False,
        page_chars: int | None = None,
        key: str | None = None,
    ) -> shapes.Sent:
        """Send to one of `reply_to`, `thread` and `to`. A body that does not fit in a message goes as a file."""
        fields = {"replyTo": reply_to, "threadId": thread, "to": to, **self._content(body, attachments)}
        fields |= {"ackThrough": ack_through, "ifCurrent": if_current or None, "pageChars": page_chars}
        return checked(shapes.Sent, self._write("/messages", fields, key))

    def ask(
        self,
        body: str | bytes | None = None,
        *,
        reply_to: int | None = None,
        thread: int | None = None,
        to: str | None = None,
        subject: str | None = None,
        wait: float = 100,
        ack: bool = True,
        attachments: Sequence[int] = (),
        ack_through: int | None = None,
        if_current: bool = False,
        page_chars: int | None = None,
        key: str | None = None,
        on_sent: Callable[[shapes.Asked], object] | None = None,
    ) -> shapes.Asked:
        """Send, and wait for the `answer` or for other `messages`. With neither, the wait ran out."""
        fields = {"replyTo": reply_to, "threadId": thread, "to": to, **self._content(body, attachments)}
        fields |= {"ackThrough": ack_through, "ifCurrent": if_current or None, "pageChars": page_chars}
        # The answer is acked by a request of its own, once it has arrived here.
        fields |= {"subject": subject, "ack": False}
        key, deadline = _usable_key(key), time.monotonic() + wait

        def put(named: Fields) -> tuple[Fields, shapes.Asked]:
            return named, self._request(shapes.Asked, "POST", "/ask", {**named, "waitMs": 0}, key=key)

        with self._unsure_if_stored():
            question, asked = self._by_name(put, fields)
        with after_sending(asked["message"]["id"]):
            if on_sent:
                on_sent(asked)
            if not _heard(asked) and (left := deadline - time.monotonic()) > 0:
                # What only the first reply holds, such as a warning, is kept.
                asked = asked | self._connection.poll("POST", "/ask", question, left, _heard, key=key)
            if ack and asked["answer"]:
                self.ack_messages([asked["answer"]["id"]])
        return asked

    def hangup(self, thread: int, note: str | None = None, *, key: str | None = None) -> shapes.HungUp:
        """End a thread. A note reaches the others as a `system` message."""
        return checked(shapes.HungUp, self._write(f"/calls/{thread}/hangup", {"note": note}, key))

    def inbox(self, *, page_chars: int | None = None, brief: bool = False) -> shapes.Inbox:
        """Unacked mail, oldest first. `brief` cuts short what was shown before."""
        fields = {"pageChars": page_chars, "brief": brief or None}
        # A reply that was lost counts as shown, so a retry must not cut its mail short.
        return self._request(shapes.Inbox, "GET", "/inbox", fields, on_retry={"brief": None})

    def listen(self, wait: float = 3600, *, page_chars: int | None = None) -> shapes.Inbox:
        """Wait for unacked mail. It has no `messages` if the wait ran out."""
        inbox = self._connection.poll(
            "GET", "/inbox", {"pageChars": page_chars}, wait, lambda reply: reply.get("messages")
        )
        return checked(shapes.Inbox, inbox)

    def summary(self, *, after: int = 0, wait: float = 0) -> shapes.Summary:
        """Count, or wait for, unacked mail above the id `after`. Nothing counts as shown."""
        summary = self._connection.poll(
            "GET", "/inbox/summary", {"afterId": after}, wait, lambda reply: reply.get("unacked")
        )
        return checked(shapes.Summary, summary)

    def ack(self, through: int, *, discard: bool = False) -> shapes.Acked:
        """Ack the shown mail up to this id; with `discard`, the unseen mail too."""
        fields = {"throughMessageId": through, "discard": discard or None}
        return self._request(shapes.Acked, "PUT", "/cursor", fields)

    def ack_messages(self, ids: Sequence[int]) -> shapes.Acked:
        """Ack just these messages."""
        return self._request(shapes.Acked, "PUT", "/cursor", {"messageIds": list(ids)})

    def threads(self, status: Literal["open", "ended", "all"] = "open", *, limit: int | None = None) -> shapes.Threads:
        """Your threads, latest activity first."""
        return self._request(shapes.Threads, "GET", "/calls", {"status": status, "limit": limit})

    def history(
        self,
        thread: int,
        *,
        after: int | None = None,
        before: int | None = None,
        limit: int | None = None,
        page_chars: int | None = None,
    ) -> shapes.Messages:
        """A page of a thread, oldest first: the one that follows `after`, or else the newest."""
        fields = {"afterId": after, "beforeId": before, "limit": limit, "pageChars": page_chars}
        newest = {"newest": True} if after is None else {}
        return self._request(shapes.Messages, "GET", f"/calls/{thread}/messages", fields | newest)

    def read(self, message: int) -> shapes.OneMessage:
        """One whole message."""
        return self._request(shapes.OneMessage, "GET", f"/messages/{message}")

    def content(self, message: shapes.Message) -> bytes:
        """The exact bytes that were sent as a message's body, also if they travelled as a file."""
        for attachment in message["attachments"]:
            if attachment["id"] == message.get("bodyFile"):
                return self.download(attachment)
        return message["body"].encode("utf-8", "surrogatepass")

    def search(
        self,
        text: str,
        *,
        thread: int | None = None,
        sender: str | None = None,
        before: int | None = None,
        limit: int | None = None,
    ) -> shapes.Messages:
        """Excerpts of the messages in your threads that hold `text`, newest first."""
        fields = {"text": text, "threadId": thread, "from": sender, "beforeId": before, "limit": limit}
        return self._by_name(lambda named: self._request(shapes.Messages, "GET", "/search", named), fields)

    def upload(self, name: str, data: bytes) -> shapes.Attachment:
        """Store a file, whose `id` one message can then list in `attachments`."""
        return transfers.upload(self._connection, name, data, self.on_progress)

    def download(self, attachment: shapes.Attachment) -> bytes:
        """A file's bytes, checked against its checksum."""
        return transfers.download(self._connection, attachment, self.on_progress)

    def take_lease(
        self,
        name: str,
        *,
        ttl: int = 900,
        wait: float = 0,
        note: str | None = None,
        claim: str | None = None,
        fence: int | None = None,
    ) -> shapes.Taken:
        """Take or renew a lease. Raises LEASE_HELD if it is still another's after `wait`."""
        fields = {"name": name, "ttlSeconds": ttl, "note": note, "claim": claim, "fence": fence}
        deadline = time.monotonic() + wait
        while True:
            try:
                return checked(shapes.Taken, self._connection.poll_once("POST", "/leases", fields, deadline))
            except TrunklineError as error:
                if error.code != "LEASE_HELD" or not pause_before(deadline):
                    raise

    def release_lease(self, name: str, *, claim: str | None = None) -> shapes.Released:
        """Give up your lease."""
        return self._request(shapes.Released, "POST", "/leases/release", {"name": name, "claim": claim})

    def leases(self) -> shapes.Leases:
        """The leases that are held now."""
        return self._request(shapes.Leases, "GET", "/leases")

    def _request(self, shape: type[T], method: str, path: str, fields: Fields = NONE, **options: Any) -> T:
        return checked(shape, self._connection.request(method, path, fields, **options))

    def _content(self, body: str | bytes | None, attachments: Sequence[int]) -> dict[str, Any]:
        fields: dict[str, Any] = {"attachments": list(attachments) or None}
        if body is None:
            return fields
        data = body if isinstance(body, bytes) else body.encode("utf-8", "surrogatepass")
        if (text := bodies.as_inline_body(data)) is not None:
            return fields | {"body": text}
        return fields | {"bodyFile": self.upload(BODY_FILE_NAME, data)["id"]}

    def _write(self, path: str, fields: Fields, key: str | None) -> Any:
        key = _usable_key(key)
        with self._unsure_if_stored():
            return self._by_name(lambda named: self._connection.request("POST", path, named, key=key), fields)

    @contextmanager
    def _unsure_if_stored(self) -> Iterator[None]:
        try:
            yield
        except TrunklineError as error:
            if not self._connection.may_have_acted(error):
                raise
            advice = "it may have been stored all the same, so look at the thread before you repeat it"
            raise error.adding(advice) from error

    def _by_name(self, request: Callable[[Fields], T], fields: Fields) -> T:
        return in_any_capitals(request, fields, lambda: [agent["name"] for agent in self.phonebook()["agents"]])


def _heard(asked: shapes.Asked) -> bool:
    return bool(asked["answer"] or asked["messages"])


def _usable_key(key: str | None) -> str:
    """The caller's key or a new one. It travels as a header, where a bad one would look like an outage."""
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise TrunklineError("a key must be printable ASCII, with no space at either end")
    return key or os.urandom(16).hex()
