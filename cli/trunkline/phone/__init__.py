"""The typed client, which the command itself uses. Its methods for threads and mail are here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

from trunkline import shapes
from trunkline.errors import TrunklineError
from trunkline.phone.base import File
from trunkline.phone.leases import LeaseMethods
from trunkline.phone.questions import QuestionMethods
from trunkline.shapes import checked
from trunkline.transport import writes
from trunkline.transport.connection import UPGRADE, Connection
from trunkline.transport.trust import Trust


class Phone(QuestionMethods, LeaseMethods):
    """One agent's telephone. Each method gives the API's reply or raises TrunklineError; waits are in seconds."""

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

    def checkin(self, status: str | None = None, *, roles: Sequence[str] | None = None) -> shapes.CheckedIn:
        """Your name, status and roles, after setting those that are given. An empty `roles` clears them."""
        fields = {"status": status, "roles": None if roles is None else writes.listed(roles)}
        me = self._request(shapes.CheckedIn, "PATCH", "/agents/me", fields)
        if roles and "roles" not in me:
            raise TrunklineError(f"checked in, but without the roles; {UPGRADE}")
        return me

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
