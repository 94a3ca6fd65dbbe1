"""The API's replies as types. They are plain dictionaries, with the API's own field names."""

from typing import Any, Literal, NotRequired, TypedDict, TypeVar, cast

from trunkline.errors import BAD_REPLY, TrunklineError

T = TypeVar("T")


def checked(shape: type[T], reply: dict[str, Any]) -> T:
    """The reply as its type, given that it has that type's fields."""
    if missing := sorted(vars(shape)["__required_keys__"] - reply.keys()):
        raise TrunklineError(
            f"the reply lacks {', '.join(missing)}, so this is another service or trunkline 0.2 (which has acted on the"
            " request); check the URL, or upgrade the server",
            BAD_REPLY,
        )
    return cast(T, reply)


class Agent(TypedDict):
    name: str
    status: str | None
    lastSeenAt: int
    listening: bool
    roles: NotRequired[list[str]]
    machine: NotRequired[str]
    folder: NotRequired[str]
    branch: NotRequired[str | None]
    presence: NotRequired[Literal["working", "idle", "away"]]
    wakeable: NotRequired[bool]


class Thread(TypedDict):
    id: int
    subject: str
    participants: list[str]
    members: list[str]
    openedBy: str
    status: Literal["open", "ended"]
    endedBy: str | None
    endNote: str | None
    openedAt: int
    lastActivityAt: int


class Attachment(TypedDict):
    id: int
    name: str
    size: int
    sha256: str


class Message(TypedDict):
    id: int
    threadId: int
    sender: str
    recipient: str
    body: str
    kind: Literal["message", "system"]
    createdAt: int
    crossed: int | None
    attachments: list[Attachment]
    subject: NotRequired[str]
    replyTo: NotRequired[int | None]
    question: NotRequired[bool]
    questionId: NotRequired[int]
    progress: NotRequired[bool]
    declined: NotRequired[bool]
    choices: NotRequired[list[str]]
    members: NotRequired[list[str]]
    receipts: NotRequired[dict[str, Literal["queued", "shown", "acked"]]]
    bodyFile: NotRequired[int]
    excerpt: NotRequired[bool]


class Peer(TypedDict):
    name: str
    rang: bool
    lastSeenAt: int
    away: NotRequired[bool]
    live: NotRequired[list[str]]


class Lease(TypedDict):
    name: str
    holder: str
    note: str | None
    expiresAt: int
    fence: int
    waiting: NotRequired[list[str]]


class Registered(TypedDict):
    name: str
    token: str


class CheckedIn(TypedDict):
    name: str
    status: str | None
    roles: NotRequired[list[str]]
    paused: NotRequired[bool]
    pauseReason: NotRequired[str]


class Phonebook(TypedDict):
    agents: list[Agent]


class Called(TypedDict):
    thread: Thread
    message: Message | None
    peers: list[Peer]
    warning: NotRequired[str]


class Sent(TypedDict):
    message: Message
    peers: list[Peer]
    unseen: int
    skipped: int
    messages: NotRequired[list[Message]]
    more: NotRequired[int]
    warning: NotRequired[str]


class Closed(TypedDict):
    messageId: int
    peer: str
    state: Literal["cancelled", "expired", "revoked", "hungup", "left", "declined", "unclaimed"]


class Asked(TypedDict):
    closed: NotRequired[list[Closed]]
    message: Message
    peers: list[Peer]
    skipped: int
    answer: Message | None
    messages: list[Message]
    more: int
    warning: NotRequired[str]


class Question(TypedDict):
    messageId: int
    threadId: int
    subject: str
    peer: str
    askedAt: int
    deadlineAt: int | None
    state: Literal["queued", "shown", "acked"]
    progress: str | None
    excerpt: str
    role: str | None


class Pending(TypedDict):
    waitingFor: list[Question]
    owed: list[Question]
    moreWaitingFor: NotRequired[int]
    moreOwed: NotRequired[int]


class Waited(TypedDict):
    answers: list[Message]
    moreAnswers: int
    waitingFor: list[Question]
    closed: list[Closed]
    messages: list[Message]
    more: int


class AskedMany(Waited):
    questions: list[Message]
    peers: list[Peer]
    warning: NotRequired[str]


class Cancelled(TypedDict):
    messageId: int
    cancelled: bool
    told: list[str]


class Changed(TypedDict):
    thread: Thread
    message: Message | None


class HungUp(TypedDict):
    thread: Thread


class Inbox(TypedDict):
    messages: list[Message]
    cursor: int
    more: int
    newestId: NotRequired[int]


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


class Threads(TypedDict):
    threads: list[Thread]
    more: NotRequired[int]


class Messages(TypedDict):
    messages: list[Message]
    more: NotRequired[int]


class OneMessage(TypedDict):
    message: Message


class Taken(TypedDict):
    lease: Lease


class Released(TypedDict):
    name: str
    released: bool


class Leases(TypedDict):
    leases: list[Lease]


class MachineJoined(TypedDict):
    name: str
    key: str


class Seated(TypedDict):
    name: str
    token: str
    roles: list[str]
    machine: str
    folder: str
    holdSeconds: int
    fresh: bool


class Renewed(TypedDict):
    held: bool
    holdSeconds: int
