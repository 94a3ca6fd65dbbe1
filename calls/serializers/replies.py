"""What the operations on threads give, as typed dictionaries."""

from typing import Annotated, Literal, NotRequired, TypedDict

from phonebook.serializers import AgentShape, LeaseShape

Kind = Literal["message", "system"]
Receipt = Literal["queued", "shown", "acked"]
# How a question can end without an answer.
Ending = Literal["cancelled", "expired", "revoked", "hungup", "left", "declined", "unclaimed"]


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
    subject: str
    sender: str
    recipient: str
    body: str
    kind: Kind
    createdAt: int
    crossed: int | None
    attachments: list[AttachmentShape]
    replyTo: int | None
    question: bool
    # The asker's id of the question that this answers, reports on, declines or closes.
    questionId: NotRequired[int]
    progress: NotRequired[bool]
    declined: NotRequired[bool]
    choices: NotRequired[list[str]]
    members: NotRequired[list[str]]
    receipts: NotRequired[dict[str, Receipt]]
    bodyFile: NotRequired[int]
    excerpt: NotRequired[bool]


class Page(TypedDict):
    messages: list[MessageShape]
    more: int


class Absence(TypedDict):
    """Only for a peer that is away: `live` names others of its role."""

    away: NotRequired[bool]
    live: NotRequired[list[str]]


class Peer(Absence):
    name: str
    rang: bool
    lastSeenAt: int


class Warned(TypedDict):
    # Only while the sender seems to be in a loop.
    warning: NotRequired[str]


class Opened(Warned):
    thread: ThreadShape
    message: MessageShape | None
    peers: list[Peer]


class Cleared(TypedDict):
    # Those of the acked messages that are questions, and stay until they are answered.
    stillOwed: list[int]


class Said(TypedDict):
    message: MessageShape


class Stored(Said, Warned):
    peers: list[Peer]
    skipped: int


class Sent(Stored):
    unseen: int
    messages: NotRequired[list[MessageShape]]
    more: NotRequired[int]


class QuestionShape(TypedDict):
    messageId: int
    threadId: int
    subject: str
    peer: str
    askedAt: int
    deadlineAt: int | None
    state: Receipt
    progress: str | None
    excerpt: str
    role: str | None


class Pending(TypedDict):
    waitingFor: list[QuestionShape]
    owed: list[QuestionShape]
    moreWaitingFor: NotRequired[int]
    moreOwed: NotRequired[int]


class Closed(TypedDict):
    messageId: int
    peer: str
    state: Ending


class Asked(Stored, Page):
    answer: MessageShape | None
    closed: NotRequired[list[Closed]]
    # Only over MCP: the agent has read mail since this call began, so nothing in this reply is shown or acked.
    leftInInbox: NotRequired[bool]


class Waited(Page):
    answers: list[MessageShape]
    moreAnswers: int
    waitingFor: list[QuestionShape]
    closed: list[Closed]
    leftInInbox: NotRequired[bool]


class AskedMany(Waited, Warned):
    questions: list[MessageShape]
    peers: list[Peer]


class Cancelled(TypedDict):
    messageId: int
    cancelled: bool
    told: list[str]


class Changed(TypedDict):
    thread: ThreadShape
    message: MessageShape | None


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


class Snapshot(Inbox, Pending):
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
