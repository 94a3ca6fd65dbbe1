"""What the operations on threads take, as serializers, and give, as typed dictionaries."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from phonebook.names import name_field
from phonebook.serializers import AgentShape, LeaseShape
from trunkline_core import limits
from trunkline_core.fields import Choice, Flag, Id, Input, Items, Number, Text, page_field, wait_field

Kind = Literal["message", "system"]
Receipt = Literal["queued", "shown", "acked"]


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


class CallInput(ContentInput):
    to = name_field()
    subject = Text(limits.SUBJECT_CHARS)
    also = Items(
        name_field(),
        limits.GROUP_MEMBERS - 2,
        too_many=f": a group has {limits.GROUP_MEMBERS} members at most",
        required=False,
    )


class SendInput(ContentInput):
    replyTo = Id(required=False)
    threadId = Id(required=False)
    to = name_field(required=False)
    ackThrough = Number(0, required=False)
    ifCurrent = Flag(default=False)
    pageChars = page_field()


class SendInThreadInput(SendInput):
    threadId = Id(source="path_thread_id")
    to = name_field(required=False, allow_null=True)


class AskInput(SendInput):
    subject = Text(limits.SUBJECT_CHARS, required=False)
    waitMs = wait_field(25_000)
    ack = Flag(default=True)


class HangupInput(Input):
    threadId = Id()
    note = Text(limits.NOTE_CHARS, required=False, allow_blank=True)


class SayInput(Input):
    threadId = Id()
    body = body_field()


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


class ThreadShape(TypedDict):
    id: int
    subject: str
    participants: Annotated[list[str], {"min_length": 2, "max_length": 2}]
    members: list[str]
    openedBy: str
    status: Literal["open", "ended"]
    endedBy: str | None
    endNote: str | None
    openedAt: int
    lastActivityAt: int


class AttachmentShape(TypedDict):
    id: int
    name: str
    size: int
    sha256: str


class MessageShape(TypedDict):
    id: int
    threadId: int
    sender: str
    recipient: str
    body: str
    kind: Kind
    createdAt: int
    crossed: int | None
    attachments: list[AttachmentShape]
    members: NotRequired[list[str]]
    receipts: NotRequired[dict[str, Receipt]]
    bodyFile: NotRequired[int]
    excerpt: NotRequired[bool]


class Page(TypedDict):
    messages: list[MessageShape]
    more: int


class Peer(TypedDict):
    name: str
    rang: bool
    lastSeenAt: int


class Opened(TypedDict):
    thread: ThreadShape
    message: MessageShape | None
    peers: list[Peer]


class Said(TypedDict):
    message: MessageShape


class Stored(Said):
    peers: list[Peer]
    skipped: int


class Sent(Stored):
    unseen: int
    messages: NotRequired[list[MessageShape]]
    more: NotRequired[int]


class Asked(Stored, Page):
    answer: MessageShape | None


class HungUp(TypedDict):
    thread: ThreadShape


class Threads(TypedDict):
    threads: list[ThreadShape]
    more: NotRequired[int]


class Messages(TypedDict):
    messages: list[MessageShape]
    more: NotRequired[int]


class Inbox(Page):
    cursor: int
    newestId: NotRequired[int]
    # Only from MCP's `listen` with `ack`.
    ackedThroughMessageId: NotRequired[int]


class Snapshot(Inbox):
    agents: list[AgentShape]
    threads: list[ThreadShape]
    moreThreads: NotRequired[int]
    leases: list[LeaseShape]


class Sender(TypedDict):
    name: str
    count: int


class Summary(TypedDict):
    unacked: int
    unseen: int
    newestId: int
    newestAt: NotRequired[int]
    senders: list[Sender]


class Acked(TypedDict):
    ackedThroughMessageId: int
    skipped: int


class Read(Said):
    text: NotRequired[str]
    nextOffset: NotRequired[int]


class Uploaded(TypedDict):
    attachment: AttachmentShape


class File(TypedDict):
    name: str
    content: bytes
