"""The plain lines that a pipe gets. Others' text can neither start a line nor drive a terminal."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from trunkline.shapes import Agent, Attachment, Lease, Message, Question, Thread

# Control characters but tab, Unicode's line breaks, overrides of text direction, and lone surrogates.
UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
GUTTER = "| "
MINUTE_MS = 60_000


def escape(text: str) -> str:
    """Any text as one harmless line."""
    return UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str) -> str:
    return '"' + escape(text).replace('"', '\\"') + '"'


def body_lines(body: str) -> list[str]:
    return [GUTTER + escape(line) for line in body.removesuffix("\n").split("\n")]


def iso(time_ms: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time_ms // 1000)) + f".{time_ms % 1000:03}Z"


def duration(milliseconds: int) -> str:
    """A rough length of time, such as 45s, 12m, 3h or 2d."""
    seconds = max(0, round(milliseconds / 1000))
    for unit, length in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def time_left(deadline_ms: int, now_ms: int) -> str:
    """Finer than `duration`, by which two hours would be "1h" a second later."""
    hours, minutes = divmod((deadline_ms - now_ms) // MINUTE_MS, 60)
    return f"{hours}h{minutes:02}m" if hours > 0 else duration(deadline_ms - now_ms)


def ago(time_ms: int | None, now_ms: int) -> str:
    return f"{duration(now_ms - time_ms)} ago" if time_ms else "never"


def size(count: int) -> str:
    for unit, length in (("MiB", 2**20), ("KiB", 2**10)):
        if count >= length:
            return f"{count / length:.1f} {unit}"
    return f"{count} B"


def tags(message: Message) -> list[str]:
    """The bracketed remarks of a header."""
    found = ["system"] if message["kind"] == "system" else []
    if message.get("question"):
        found.append("question")
    if (question := message.get("questionId")) and message["kind"] == "message":
        stance = "progress on" if message.get("progress") else "declines" if message.get("declined") else "answers"
        found.append(f"{stance} #{question}")
    if (reply_to := message.get("replyTo")) and reply_to != question:
        found.append(f"reply to #{reply_to}")
    if members := message.get("members"):
        found.append(f"group: {', '.join(members)}")
    if receipts := message.get("receipts"):
        found.append(", ".join(f"{name}: {state}" for name, state in receipts.items()))
    # On one's own message, `crossed` is about the other side.
    if "receipts" not in message and (crossed := message.get("crossed")):
        found.append(f"may not have read your #{crossed}")
    return [f"[{escape(tag)}]" for tag in found]


def header(message: Message, now_ms: int) -> str:
    parts = [f"#{message['id']} thread={message['threadId']} from={escape(message['sender'])}", *tags(message)]
    if now_ms - message["createdAt"] > MINUTE_MS:
        parts.append(f"({ago(message['createdAt'], now_ms)})")
    if subject := message.get("subject"):
        parts.append(quoted(subject))
    return " ".join(parts)


def numbers(messages: Iterable[Message]) -> list[str]:
    return [f"#{message['id']}" for message in messages]


def choice_lines(message: Message) -> list[str]:
    return [f"choices: {', '.join(map(quoted, choices))}"] if (choices := message.get("choices")) else []


def attachment_line(attachment: Attachment) -> str:
    return f"attached: {quoted(attachment['name'])} ({size(attachment['size'])})"


def message_lines(message: Message, now_ms: int) -> list[str]:
    """Header, body and the names of its files; an excerpt takes one line."""
    if message.get("excerpt"):
        return [f"{header(message, now_ms)} {GUTTER}{escape(message['body'])}"]
    files = [attachment_line(attachment) for attachment in message.get("attachments", [])]
    return [header(message, now_ms), *body_lines(message["body"]), *choice_lines(message), *files]


def agent_line(agent: Agent) -> str:
    seen = iso(agent["lastSeenAt"]) if agent["lastSeenAt"] else "never"
    status = f"  {quoted(agent['status'])}" if agent["status"] else ""
    line = f"{escape(agent['name'])}  listening={str(agent['listening']).lower()}  lastSeen={seen}{status}"
    if roles := agent.get("roles"):
        line += f"  roles={escape(','.join(roles))}"
    if presence := agent.get("presence"):
        line += f"  presence={escape(presence)}"
    if presence == "idle":
        line += f"  wakeable={str(agent.get('wakeable', False)).lower()}"
    return line + "".join(f"  {name}={quoted(value)}" for name, value in place(agent).items())


def place(agent: Agent) -> dict[str, str]:
    """Where a session works. An invited agent has no such place."""
    found = {"machine": agent.get("machine"), "folder": agent.get("folder"), "branch": agent.get("branch")}
    return {name: value for name, value in found.items() if value}


def pending_line(side: str, row: Question, now_ms: int, *, brief: bool = False) -> str:
    """An open question, which is `owed` or `waiting`. A brief line leaves out what was asked."""
    peer = f"{'from' if side == 'owed' else 'for'}={escape(row['peer'])}"
    parts = [f"{side} #{row['messageId']} thread={row['threadId']} {peer} [{escape(row['state'])}]"]
    if row["role"]:
        parts.append(f"[@{escape(row['role'])}]")
    deadline = f", {time_left(row['deadlineAt'], now_ms)} left" if row["deadlineAt"] else ""
    parts.append(f"({ago(row['askedAt'], now_ms)}{deadline})")
    if not brief:
        parts.append(quoted(row["subject"]))
    if not brief and row["excerpt"] != row["subject"]:
        parts.append(f"asked: {quoted(row['excerpt'])}")
    if row["progress"] is not None:
        parts.append(f"progress: {quoted(row['progress'])}")
    return " ".join(parts)


def members(thread: Thread) -> list[str]:
    return thread.get("members") or thread["participants"]


def thread_line(thread: Thread) -> str:
    return f"#{thread['id']} [{thread['status']}] {quoted(thread['subject'])} {escape(' <-> '.join(members(thread)))}"


def lease_line(lease: Lease, now_ms: int) -> str:
    note = f"  {quoted(lease['note'])}" if lease["note"] else ""
    left = duration(lease["expiresAt"] - now_ms)
    line = f"{escape(lease['name'])}  holder={escape(lease['holder'])}  fence={lease['fence']}  expiresIn={left}{note}"
    return f"{line}  waiting={escape(','.join(waiting))}" if (waiting := lease.get("waiting")) else line
