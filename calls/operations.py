"""The verbs on calls. SAY is the operator's, and is never mounted on the agents' port."""

from dataclasses import replace

from calls import asking, attachments, mailbox, reading, serializers, shapes, threads, writing
from trunkline_core.operations import Operation

CALL = Operation(
    "call",
    "Open a thread with an agent, or a group with `also`. Without a body nobody is rung.",
    writing.call,
    serializers.CallInput,
    shapes.Opened,
    status=201,
    keyed=True,
)
SEND = Operation(
    "send",
    "Write into a thread. Give one of replyTo (also acks that thread through it), threadId, to.",
    writing.send,
    serializers.SendInput,
    shapes.Sent,
    status=201,
    keyed=True,
)
SEND_IN_THREAD = replace(
    SEND,
    name="send-in-thread",
    description="Write into this thread.",
    input=serializers.SendInThreadInput,
    logged_as=("send",),
)
ASK = Operation(
    "ask",
    "Send, wait for the answer, and ack it. Opens a call if there is a subject or no thread yet."
    " Other new mail from a member ends the wait, as `messages`.",
    asking.ask,
    serializers.AskInput,
    shapes.Asked,
    status=201,
    keyed=True,
    waits=True,
)
HANGUP = Operation(
    "hangup",
    "End a thread; a note reaches the others. A send reopens it.",
    writing.hangup,
    serializers.HangupInput,
    shapes.HungUp,
    keyed=True,
)
LISTEN = Operation(
    "listen",
    "Get unacked mail, waiting up to waitMs for some.",
    mailbox.listen,
    serializers.InboxInput,
    shapes.Inbox,
    waits=True,
)
SUMMARY = Operation(
    "summary",
    "Count unacked mail above afterId by sender, waiting up to waitMs for some. Shows nothing.",
    mailbox.summary,
    serializers.SummaryInput,
    shapes.Summary,
    writes=False,
    waits=True,
)
SNAPSHOT = Operation(
    "snapshot",
    "Agents, open threads, unacked mail and leases in one call. Start here.",
    mailbox.snapshot,
    serializers.SnapshotInput,
    shapes.Snapshot,
    logged_as=("phonebook", "threads", "listen"),
)
ACK = Operation(
    "ack",
    "Mark mail that you were shown as handled, so that it stops coming: all through an id, or single messageIds.",
    mailbox.ack,
    serializers.AckInput,
    shapes.Acked,
)
THREADS = Operation(
    "threads",
    "List your threads, latest activity first.",
    threads.list_threads,
    serializers.ThreadsInput,
    shapes.Threads,
    writes=False,
)
HISTORY = Operation(
    "history",
    "A thread's messages, oldest first; your own have receipts.",
    reading.history,
    serializers.HistoryInput,
    shapes.Messages,
)
READ = Operation(
    "read",
    "One message, or the text of its attachment (an id). Go on from nextOffset.",
    reading.read,
    serializers.ReadInput,
    shapes.Read,
)
SEARCH = Operation(
    "search",
    "Find a substring in your threads, in any case. Gives excerpts, newest first.",
    reading.search,
    serializers.SearchInput,
    shapes.Messages,
    writes=False,
)
UPLOAD = Operation(
    "upload",
    "Store the request body as a file, for one message to use within an hour.",
    attachments.upload,
    serializers.UploadInput,
    shapes.Uploaded,
    status=201,
    upload=True,
)
DOWNLOAD = Operation(
    "download",
    "The bytes of an attachment.",
    attachments.download,
    serializers.DownloadInput,
    writes=False,
    download=True,
)

SAY = Operation("say", "Write into a call as the operator.", writing.say, serializers.SayInput)
