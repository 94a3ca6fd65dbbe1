"""What the operations on threads take."""

import re
from collections.abc import Mapping
from typing import Any

from rest_framework.exceptions import ValidationError

from phonebook.names import name_field
from trunkline_core import limits
from trunkline_core.fields import Choice, Flag, Id, Input, Items, Number, Text, page_field, shared, wait_field

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def body_field(**options: Any) -> Text:
    style = {"base_template": "textarea.html"}
    return Text(limits.BODY_CHARS, too_long=": send it as an attachment", style=style, **options)


class InlineFile(Input):
    name = Text(limits.FILE_NAME_CHARS)
    text = Text(limits.REQUEST_BYTES, allow_blank=True)


class ContentInput(Input):
    body = body_field(required=False)
    attachments = Items(Id(), limits.FILES_PER_MESSAGE, required=False)
    files = Items(InlineFile(), limits.FILES_PER_MESSAGE, required=False)
    bodyFile = Id(required=False)
    choices = Items(Text(limits.CHOICE_CHARS), limits.CHOICES, required=False)

    def validate_choices(self, choices: list[str]) -> list[str]:
        if any(choice.splitlines() != [choice] or choice.isspace() for choice in choices):
            raise ValidationError("each must be one line of text: explain them in the body")
        if len(set(choices)) < len(choices):
            raise ValidationError("has one twice: give each once")
        return choices


class CallInput(ContentInput):
    to = name_field()
    subject = Text(limits.SUBJECT_CHARS)
    also = Items(
        name_field(),
        limits.GROUP_MEMBERS - 2,
        too_many=f": a group has {limits.GROUP_MEMBERS} members at most",
        required=False,
    )


class TargetedInput(ContentInput):
    replyTo = Id(required=False)
    threadId = Id(required=False)
    to = name_field(required=False)
    ackThrough = Number(0, required=False)
    ifCurrent = Flag(default=False)
    pageChars = page_field()


class SendInput(TargetedInput):
    progress = Flag(required=False)
    decline = Flag(required=False)


class SendInThreadInput(SendInput):
    threadId = Id(source="path_thread_id")
    to = name_field(required=False, allow_null=True)


class Period(Number):
    """Documented as seconds. As on the command line, it may also be such as `10m` or `2h`."""

    def __init__(self) -> None:
        super().__init__(1, limits.DEADLINE_SECONDS, required=False)

    def to_internal_value(self, data: Any) -> int:
        if isinstance(data, str) and (length := re.fullmatch("([0-9]{1,9}) ?([smhd])", data.strip().lower())):
            data = int(length[1]) * UNIT_SECONDS[length[2]]
        return super().to_internal_value(data)


class BatchQuestion(ContentInput):
    to = name_field()
    subject = Text(limits.SUBJECT_CHARS, required=False)

    def to_internal_value(self, data: Any) -> Any:
        for name in ("deadlineSeconds", "pickupSeconds"):
            if isinstance(data, dict) and name in data:
                raise ValidationError({name: ["holds for all the questions: give it beside them"]})
        return super().to_internal_value(data)


class WaitingInput(Input):
    any = Flag(default=False, source="any_answer")
    waitMs = wait_field(25_000)
    ack = Flag(default=True)
    pageChars = page_field()


class AskInput(TargetedInput, WaitingInput):
    subject = Text(limits.SUBJECT_CHARS, required=False)
    questions = Items(
        BatchQuestion(), limits.QUESTIONS_PER_ASK, too_many=": ask the rest in another call", required=False
    )
    deadlineSeconds = Period()
    pickupSeconds = Period()

    @staticmethod
    def as_meant(data: Mapping[str, Any]) -> Mapping[str, Any]:
        """A list in `to` puts the question to each apart, as `ask ann ben` does."""
        if not isinstance(data.get("to"), list) or not data["to"] or "questions" in data:
            return data
        content = {name: it for name, it in data.items() if name in shared(ContentInput).fields}
        rest = {name: it for name, it in data.items() if name != "to" and name not in content}
        return {**rest, "questions": [{**content, "to": to} for to in data["to"]]}

    def validate_questions(self, questions: list[Any]) -> list[Any]:
        if not questions:
            raise ValidationError("is empty: give at least one")
        return questions


class WaitInput(WaitingInput):
    questionIds = Items(Id(), limits.BATCH_MESSAGES, required=False)
    again = Flag(default=False)
    soFar = Flag(default=True)

    @staticmethod
    def as_meant(data: Mapping[str, Any]) -> Mapping[str, Any]:
        """If the ids were ignored under another name, the wait would take the answers to all questions."""
        if "questionIds" in data:
            return data
        return {"questionIds" if name in ("ids", "messageIds") else name: it for name, it in data.items()}


class PendingInput(Input):
    afterId = Number(0, default=0)
    limit = Number(1, 100_000, required=False)


class CancelInput(Input):
    messageId = Id()


class LeaveInput(Input):
    threadId = Id()


class AddInput(LeaveInput):
    names = Items(name_field(), limits.GROUP_MEMBERS)


class HangupInput(Input):
    threadId = Id()
    note = Text(limits.NOTE_CHARS, required=False, allow_blank=True)


class SayInput(Input):
    threadId = Id()
    body = body_field()


class OperatorsWords(Input):
    def validate_body(self, body: str) -> str:
        """An agent would take a blank answer for the person's decision."""
        if body.isspace():
            raise ValidationError("is blank: write something")
        return body


class ReplyInput(OperatorsWords):
    messageId = Id()
    body = body_field()


class OperatorCallInput(OperatorsWords):
    to = Items(name_field(), limits.GROUP_MEMBERS - 1)
    subject = Text(limits.SUBJECT_CHARS)
    body = body_field()


class OperatorAckInput(Input):
    messageIds = Items(Id(), limits.BATCH_MESSAGES)


class SnapshotInput(Input):
    pageChars = page_field()


class InboxInput(SnapshotInput):
    waitMs = wait_field()
    brief = Flag(default=False)


class SummaryInput(Input):
    afterId = Number(0, default=0)
    waitMs = wait_field()


class AckInput(Input):
    throughMessageId = Number(0, required=False)
    messageIds = Items(Id(), limits.BATCH_MESSAGES, required=False)
    discard = Flag(default=False)


class ThreadsInput(Input):
    status = Choice(["open", "ended", "all"], default="open")
    limit = Number(1, 100_000, required=False)


class HistoryInput(Input):
    threadId = Id()
    afterId = Number(-limits.LARGEST_ID, default=0)
    beforeId = Id(required=False)
    limit = Number(1, limits.BATCH_MESSAGES, default=100)
    newest = Flag(default=False)
    pageChars = page_field()


class IdOrName(Id):
    """Documented as the id. A model that gives the file's name instead should not lose a turn over it."""

    def to_internal_value(self, data: Any) -> Any:
        return data if isinstance(data, str) else super().to_internal_value(data)


class ReadInput(Input):
    messageId = Id()
    attachment = IdOrName(required=False)
    offset = Number(0, default=0)
    pageChars = page_field()


class SearchInput(Input):
    text = Text(limits.SEARCH_CHARS)
    threadId = Id(required=False)
    beforeId = Id(required=False)
    limit = Number(1, 100, default=20)

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "from": name_field(required=False, source="sender")}


class UploadInput(Input):
    name = Text(limits.FILE_NAME_CHARS)
    sha256 = Text(64, required=False)


class DownloadInput(Input):
    attachmentId = Id()
