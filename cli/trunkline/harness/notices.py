"""The words of the hooks. Their text has authority with a model, so it holds only counts, ids and agents' names."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from trunkline.harness.command import as_typed, shell_line

if TYPE_CHECKING:
    from trunkline.harness.affairs import Affairs
    from trunkline.identity import Identity
    from trunkline.shapes import Question, Summary

NAMED_SENDERS = 5
NAMED_QUESTIONS = 10
# Names that came from an imported database can be any text.
PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9-]{1,30}")


def notice(mail: Summary | None, identity: Identity, unanswered: list[Question] | None = None) -> str:
    sentences = [_mail(mail, identity)] if mail else []
    if unanswered:
        sentences.append(
            f"You acked but have not answered {_questions(unanswered, 'from')}. "
            "The asker is waiting: answer with `send {replyTo, body}`, if only to say that you cannot."
        )
    return f"trunkline: {' '.join(sentences)}"


def briefing(mail: Summary | None, affairs: Affairs, identity: Identity) -> str:
    pending, name = affairs.pending, affairs.name or ""
    sentences = [f"you are {name}." if PLAIN_NAME.fullmatch(name) else "you are on the phone."]
    sentences.append(_mail(mail, identity) if mail else "No mail is waiting.")
    if pending["waitingFor"]:
        waited_for = _questions(pending["waitingFor"], "to", pending.get("moreWaitingFor", 0))
        sentences.append(f"You wait for the answer to {waited_for}; `wait` gets it.")
    if pending["owed"]:
        sentences.append(f"You owe an answer to {_questions(pending['owed'], 'from', pending.get('moreOwed', 0))}.")
    if affairs.leases:
        sentences.append(f"You hold {_counted(affairs.leases, 'lease')}.")
    return f"trunkline: {' '.join(sentences)}"


def _mail(mail: Summary, identity: Identity) -> str:
    names = [sender["name"] for sender in mail["senders"]]
    named = [name for name in names if PLAIN_NAME.fullmatch(name)][:NAMED_SENDERS]
    senders = ", ".join(named if named == names else [*named, "others"])
    inbox = shell_line(["inbox", "--as", identity.profile] if identity.profile else ["inbox"])
    return (
        f"{_counted(mail['unacked'], 'unacked message')} from {senders}. "
        f"Read with the trunkline `inbox` tool (in a shell: {as_typed()} {inbox}), then reply or ack."
    )


def _questions(questions: list[Question], preposition: str, more: int = 0) -> str:
    named = [
        f"#{int(each['messageId'])}" + (f" {preposition} {each['peer']}" if PLAIN_NAME.fullmatch(each["peer"]) else "")
        for each in questions[:NAMED_QUESTIONS]
    ]
    count = len(questions) + more
    return f"{_counted(count, 'question')} ({', '.join(named if len(named) == count else [*named, 'others'])})"


def _counted(count: int, noun: str) -> str:
    return f"{int(count)} {noun}{'s' if count > 1 else ''}"
