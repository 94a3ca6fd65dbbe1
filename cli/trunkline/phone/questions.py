"""The methods of `Phone` that ask, and wait for the answers."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from trunkline import shapes
from trunkline.errors import TrunklineError, after_sending
from trunkline.phone.base import PhoneBase
from trunkline.shapes import checked
from trunkline.transport import answers, older_servers, writes
from trunkline.transport.connection import Fields
from trunkline.transport.writes import NewQuestion


class QuestionMethods(PhoneBase):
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
        if not isinstance(to, str | None):
            raise TrunklineError("`ask` takes one name; to ask several agents, use `ask_many`")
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
            return named, older_servers.with_warning(self._request(shapes.Asked, "POST", "/ask", named, key=key), named)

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
        with older_servers.explaining_a_batch():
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

    def _ack_answers(self, waited: shapes.Waited, wanted: bool) -> None:
        if wanted and waited["answers"]:
            self.ack_messages([answer["id"] for answer in waited["answers"]])
