"""The typed client, which the command itself uses."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeVar

from trunkline import shapes
from trunkline.errors import TrunklineError, after_sending
from trunkline.shapes import checked
from trunkline.transport import answers, transfers, writes
from trunkline.transport.connection import NONE, RETRY_SECONDS, Connection, Fields, pause_before
from trunkline.transport.names import in_any_capitals
from trunkline.transport.trust import Trust
from trunkline.transport.writes import NewQuestion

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

    def checkin(self, status: str | None = None, *, roles: Sequence[str] | None = None) -> shapes.CheckedIn:
        """Your name, status and roles, after setting those that are given. An empty `roles` clears them."""
        fields = {"status": status, "roles": None if roles is None else writes.listed(roles)}
        return self._request(shapes.CheckedIn, "PATCH", "/agents/me", fields)

    def call(
        self,
        to: str,
        subject: str,
        body: str | bytes | None = None,
        *,
        also: Sequence[str] = (),
        attachments: Sequence[int] = (),
        choices: Sequence[str] = (),
        key: str | None = None,
    ) -> shapes.Called:
        """Open a thread; `also` makes it a group. Without content nobody is rung."""
        fields = {"to": to, "also": writes.listed(also) or None, "subject": subject}
        fields |= writes.content(self.upload, body, attachments, choices)
        return checked(shapes.Called, self._write("/calls", fields, key))

    def send(
        self,
        body: str | bytes | None = None,
        *,
        reply_to: int | None = None,
        thread: int | None = None,
        to: str | None = None,
        attachments: Sequence[int] = (),
        choices: Sequence[str] = (),
        progress: bool = False,
        decline: bool = False,
        ack_through: int | None = None,
        if_current: bool = False,
        page_chars: int | None = None,
        key: str | None = None,
    ) -> shapes.Sent:
        """Send to one of `reply_to`, `thread` and `to`. A body that does not fit in a message goes as a file.

        A reply to a question answers it, unless it is `progress`, which leaves it open, or a `decline`.
        """
        fields = {
            "replyTo": reply_to,
            "threadId": thread,
            "to": to,
            **writes.content(self.upload, body, attachments, choices),
        }
        fields |= {"progress": progress or None, "decline": decline or None}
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
        deadline: float | None = None,
        pickup: float | None = None,
        attachments: Sequence[int] = (),
        choices: Sequence[str] = (),
        ack_through: int | None = None,
        if_current: bool = False,
        page_chars: int | None = None,
        key: str | None = None,
        on_sent: Callable[[shapes.Asked], object] | None = None,
    ) -> shapes.Asked:
        """Send, and wait for the `answer`, other `messages`, or that it is `closed`. With none, the wait ran out.

        `to` may be `@role`, whose taker has `pickup` seconds to ack. The question closes after `deadline` seconds.
        """
        fields = {
            "replyTo": reply_to,
            "threadId": thread,
            "to": to,
            **writes.content(self.upload, body, attachments, choices),
        }
        fields |= {"ackThrough": ack_through, "ifCurrent": if_current or None}
        fields |= writes.terms(subject, deadline, pickup, page_chars)
        key, until = writes.usable_key(key), time.monotonic() + wait

        def put(named: Fields) -> tuple[Fields, shapes.Asked]:
            return named, self._request(shapes.Asked, "POST", "/ask", named, key=key)

        with writes.unsure_if_stored(self._connection):
            question, asked = self._by_name(put, fields)
        with after_sending(asked["message"]["id"]):
            if on_sent:
                on_sent(asked)
            if not answers.is_heard(asked) and (left := until - time.monotonic()) > 0:
                asked = answers.wait_for_one(self._connection, asked, question, key, left)
            if ack and asked["answer"]:
                self.ack_messages([asked["answer"]["id"]])
        return asked

    def ask_many(
        self,
        questions: Sequence[NewQuestion],
        *,
        any: bool = False,
        subject: str | None = None,
        wait: float = 100,
        ack: bool = True,
        deadline: float | None = None,
        pickup: float | None = None,
        page_chars: int | None = None,
        key: str | None = None,
        on_sent: Callable[[shapes.AskedMany], object] | None = None,
    ) -> shapes.AskedMany:
        """Send up to 50 questions, all or none, and `wait` for them. Each of the `answers` has its `questionId`."""
        fields = writes.terms(subject, deadline, pickup, page_chars)
        fields["questions"] = [writes.one_of_many(self.upload, question) for question in questions]
        until = time.monotonic() + wait
        asked = checked(shapes.AskedMany, self._write("/ask", fields, key))
        ids = [question["id"] for question in asked["questions"]]
        with after_sending(*ids):
            if on_sent:
                on_sent(asked)
            if not answers.is_over(asked, any) and (left := until - time.monotonic()) > 0:
                waited = answers.wait_for_many(self._connection, ids, any, page_chars, left, just_asked=True)
                asked = checked(shapes.AskedMany, {**asked, **waited})
            self._ack_answers(asked, ack)
        return asked

    def wait(
        self,
        ids: Sequence[int] = (),
        *,
        any: bool = False,
        wait: float = 100,
        ack: bool = True,
        page_chars: int | None = None,
    ) -> shapes.Waited:
        """Wait for the `answers` to these questions, or to all of yours; with `any`, for the first.

        Other `messages` from those asked end the wait too. `waitingFor` has what is still open.
        """
        waited = answers.wait_for_many(self._connection, ids, any, page_chars, wait)
        self._ack_answers(waited, ack)
        return waited

    def pending(self, *, after: int | None = None, limit: int | None = None) -> shapes.Pending:
        """The open questions that you are `waitingFor` and those `owed` by you, oldest first."""
        return self._request(shapes.Pending, "GET", "/pending", {"afterId": after, "limit": limit})

    def cancel(self, question: int) -> shapes.Cancelled:
        """Withdraw a question of yours. `cancelled` is false if it had ended already."""
        return self._request(shapes.Cancelled, "POST", f"/questions/{question}/cancel")

    def add(self, thread: int, names: Sequence[str], *, key: str | None = None) -> shapes.Changed:
        """Add agents to a thread. They can read its history."""
        return checked(shapes.Changed, self._write(f"/calls/{thread}/members", {"names": writes.listed(names)}, key))

    def leave(self, thread: int, *, key: str | None = None) -> shapes.Changed:
        """Leave a group. You get and read nothing newer."""
        return checked(shapes.Changed, self._write(f"/calls/{thread}/leave", {}, key))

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

        def take(wait_ms: int, _again: bool) -> shapes.Taken:
            return checked(shapes.Taken, self._connection.exchange("POST", "/leases", {**fields, "waitMs": wait_ms}))

        while True:
            try:
                return self._connection.poll_once(take, deadline)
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

    def _ack_answers(self, waited: shapes.Waited, wanted: bool) -> None:
        if wanted and waited["answers"]:
            self.ack_messages([answer["id"] for answer in waited["answers"]])

    def _write(self, path: str, fields: Fields, key: str | None) -> Any:
        key = writes.usable_key(key)
        with writes.unsure_if_stored(self._connection):
            return self._by_name(lambda named: self._connection.request("POST", path, named, key=key), fields)

    def _by_name(self, request: Callable[[Fields], T], fields: Fields) -> T:
        return in_any_capitals(request, fields, lambda: [agent["name"] for agent in self.phonebook()["agents"]])
