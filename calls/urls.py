from django.urls import path

from calls import asking, attachments, groups, mailbox, pending, reading, search, threads, waiting, writing
from calls.views import DownloadView
from trunkline_core.views import OperationView

urlpatterns = [
    path("snapshot", OperationView.as_view(GET=mailbox.snapshot), name="snapshot"),
    path("calls", OperationView.as_view(GET=threads.list_threads, POST=writing.call), name="threads"),
    path(
        "calls/<threadId>/messages",
        OperationView.as_view(GET=reading.history, POST=writing.send_in_thread),
        name="thread-messages",
    ),
    path("calls/<threadId>/hangup", OperationView.as_view(POST=writing.hangup), name="hangup"),
    path("calls/<threadId>/members", OperationView.as_view(POST=groups.add_members), name="members"),
    path("calls/<threadId>/leave", OperationView.as_view(POST=groups.leave), name="leave"),
    path("messages", OperationView.as_view(POST=writing.send), name="messages"),
    path("messages/<messageId>", OperationView.as_view(GET=reading.read), name="message"),
    path("ask", OperationView.as_view(POST=asking.ask), name="ask"),
    path("wait", OperationView.as_view(POST=waiting.wait), name="wait"),
    path("pending", OperationView.as_view(GET=pending.pending), name="pending"),
    path("questions/<messageId>/cancel", OperationView.as_view(POST=pending.cancel), name="cancel"),
    path("inbox", OperationView.as_view(GET=mailbox.listen), name="inbox"),
    path("inbox/summary", OperationView.as_view(GET=mailbox.summary), name="inbox-summary"),
    path("cursor", OperationView.as_view(PUT=mailbox.ack), name="cursor"),
    path("search", OperationView.as_view(GET=search.search), name="search"),
    path("attachments", OperationView.as_view(POST=attachments.upload), name="attachments"),
    path("attachments/<attachmentId>", DownloadView.as_view(GET=attachments.download), name="attachment"),
]
