"""Schemathesis hooks: waits are cut short, and most requests are steered at things that exist."""

import zlib

import schemathesis

REAL = {"threadId": 1, "messageId": 1, "attachmentId": 1, "replyTo": 1, "attachment": 1, "to": "bob", "from": "bob"}
# Left as generated, these would get nearly every request refused before it reached a service.
SELDOM_RIGHT = ("also", "attachments", "bodyFile", "sha256", "fence", "offset", "messageIds")
SELDOM_RIGHT += ("choices", "progress", "decline", "questions", "questionIds", "ifCurrent")
WRITES = ("/api/messages", "/api/ask")
TARGETS = ("to", "replyTo", "threadId")
LONGEST_WAIT_MS = 60_000


@schemathesis.hook
def before_call(context, case, kwargs):
    parts = [part for part in (case.path_parameters, case.query, case.body) if isinstance(part, dict)]
    for part in parts:
        shorten_wait(part, by_default=case.path in ("/api/ask", "/api/wait"))
    if zlib.crc32(ascii(parts).encode()) % 4:
        for part in parts:
            steer(part)
        if case.path in WRITES and isinstance(case.body, dict):
            case.body.setdefault("body", "text")
            case.body.update({} if any(target in case.body for target in TARGETS) else {"threadId": 1})
    # The other requests need thread 1.
    if case.path.endswith("/leave") and (case.path_parameters or {}).get("threadId") in (1, "1"):
        case.path_parameters["threadId"] = 2


def shorten_wait(part, by_default):
    wait = str(part.get("waitMs", 1 if by_default else 0))
    if wait.replace(".", "", 1).isdecimal() and 0 < float(wait) <= LONGEST_WAIT_MS:
        part["waitMs"] = 1


def steer(part):
    for name in (*SELDOM_RIGHT, *[target for target in TARGETS if target in part][1:]):
        part.pop(name, None)
    part.update({name: real for name, real in REAL.items() if name in part})
