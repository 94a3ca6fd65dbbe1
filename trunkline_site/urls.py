"""The routes of the agents' port. No operator's verb is among them."""

import re

from django.urls import URLPattern, path

from calls import operations as calls
from phonebook import operations as phonebook
from trunkline_core.operations import Operation
from trunkline_site.web.views import view_of


def route(pattern: str, **operations: Operation) -> URLPattern:
    return path(f"api/{pattern}", view_of(tuple(re.findall("<(.*?)>", pattern)), operations))


urlpatterns = [
    route("health", GET=phonebook.HEALTH, HEAD=phonebook.HEALTH),
    route("register", POST=phonebook.REGISTER),
    route("agents", GET=phonebook.PHONEBOOK),
    route("agents/me", GET=phonebook.WHOAMI, PATCH=phonebook.CHECKIN),
    route("snapshot", GET=calls.SNAPSHOT),
    route("calls", GET=calls.THREADS, POST=calls.CALL),
    route("calls/<threadId>/messages", GET=calls.HISTORY, POST=calls.SEND_IN_THREAD),
    route("calls/<threadId>/hangup", POST=calls.HANGUP),
    route("messages", POST=calls.SEND),
    route("messages/<messageId>", GET=calls.READ),
    route("ask", POST=calls.ASK),
    route("inbox", GET=calls.LISTEN),
    route("inbox/summary", GET=calls.SUMMARY),
    route("cursor", PUT=calls.ACK),
    route("search", GET=calls.SEARCH),
    route("attachments", POST=calls.UPLOAD),
    route("attachments/<attachmentId>", GET=calls.DOWNLOAD),
    route("leases", GET=phonebook.LEASES, POST=phonebook.TAKE_LEASE),
    route("leases/release", POST=phonebook.RELEASE_LEASE),
]
