"""What a model should do next with a reply, with the ids filled in."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from calls.serializers import Asked, Inbox, Messages, Opened, Page, Pending, Sent, Waited, WaitInput
from calls.waiting import ROWS_LISTED
from mcp_bridge.listings import OWN_LISTING, PAGE_CHARS

THREADS_OFFERED = 5
LEFT_IN_INBOX = "you have read mail since this call began, so all of this stays unacked in your `inbox`"
UNLISTED = {
    "moreAgents": "agents: see `phonebook`",
    "moreThreads": "threads: see `threads`",
    "moreLeases": 'leases: see lease {action:"list"}',
}
MORE_QUESTIONS = (("waitingFor", "moreWaitingFor"), ("owed", "moreOwed"))


def hint_for(tool: str, reply: Any, arguments: Mapping[str, Any]) -> str:
    if tool == "history":
        own = _history(reply, backwards=arguments.get("newest") is True)
    elif tool == "wait":
        own = _waited(reply, WaitInput.as_meant(arguments).get("questionIds", ()))
    elif tool in OWN_LISTING:
        own = _next_page(tool, reply, arguments.get("offset", 0))
    else:
        own = HINTS[tool](reply) if tool in HINTS else ""
    unlisted = [f"{reply[more]} more {way}" for more, way in UNLISTED.items() if reply.get(more)]
    return "; ".join(filter(None, [own, *unlisted, _unlisted_questions(reply), _skipped(reply), _long_content(reply)]))


def _next_page(tool: str, reply: Any, offset: float) -> str:
    if not reply.get("more"):
        return ""
    listed = reply[OWN_LISTING[tool]]
    way = f"beforeId:{listed[-1]['id']}" if tool == "search" else f"offset:{int(offset) + len(listed)}"
    return f"{reply['more']} more: go on with {way}" + (", or narrow it with text" if tool == "phonebook" else "")


def _mail(reply: Inbox) -> str:
    if not reply["messages"]:
        return ""
    if "ackedThroughMessageId" in reply:
        return f"{reply['more']} more: listen again" if reply["more"] else ""
    return "unacked: when handled, " + _ways_on(reply, f"throughMessageId:{reply['cursor']}")


def _beside(reply: Sent | Page) -> str:
    """For mail that is not the head of the inbox, where an ack through an id would cover other mail too."""
    return _ways_on(reply, f"messageIds:[{','.join(str(message['id']) for message in reply['messages'])}]")


def _ways_on(reply: Sent | Page, ack: str) -> str:
    """Each question needs a reply of its own, and acks only its thread. One to a hangup note would reopen it."""
    mail = reply["messages"]
    last = {message["threadId"]: message for message in mail if not message.get("progress")}
    asked = [message for message in mail if message["question"]]
    for question in asked:
        last.pop(question["threadId"], None)
    withdrawn = {message.get("questionId") for message in mail if message["kind"] == "system"}
    asked = [question for question in asked if question["id"] not in withdrawn]
    replies = [
        f"{{replyTo:{message['id']},body}}" for message in (*last.values(), *asked) if message["kind"] != "system"
    ]
    answer = f" or send {', '.join(replies[-THREADS_OFFERED:])}" if replies else ""
    more = f"; then {reply['more']} more" if reply["more"] else ""
    return f"ack {{{ack}}}{answer}{more}"


def _unseen(reply: Sent) -> str:
    return f"sent, but you had not seen these: {_beside(reply)}" if reply.get("messages") else ""


def _asked(reply: Any) -> str:
    return _waited(reply) if "answers" in reply else _asked_one(reply)


def _asked_one(reply: Asked) -> str:
    if reply.get("leftInInbox"):
        return LEFT_IN_INBOX
    if reply["messages"]:
        lead = "also" if reply["answer"] else "closed, unanswered;" if "closed" in reply else "no answer yet, but"
        then = "" if reply["answer"] or "closed" in reply else f"; then wait {{questionIds:[{reply['message']['id']}]}}"
        return f"{lead} other mail came, unacked: {_beside(reply)}{then}"
    if reply["answer"]:
        return f"{reply['more']} more in your inbox" if reply["more"] else ""
    if "closed" in reply:
        return "the question has closed, unanswered"
    return f"no answer yet; the question stays: wait {{questionIds:[{reply['message']['id']}]}}, now or later"


def _waited(reply: Waited, named: Sequence[int] = ()) -> str:
    if reply.get("leftInInbox"):
        return LEFT_IN_INBOX
    steps = [f"other mail came, unacked: {_beside(reply)}"] if reply["messages"] else []
    if reply["more"] and not reply["messages"]:
        steps.append("other mail came: see `inbox`")
    # These include answers that were acked, in a reply that may have been lost.
    reported = {it["questionId"] for it in reply["answers"]} | {it["messageId"] for it in reply["closed"]}
    left = sorted({int(each) for each in named} - reported)
    if len(reply["waitingFor"]) < ROWS_LISTED and set(left) - {row["messageId"] for row in reply["waitingFor"]}:
        steps.append(f"more answers have come: wait {{questionIds:[{','.join(map(str, left))}]}}")
    elif reply["moreAnswers"]:
        steps.append(f"{reply['moreAnswers']} more answers have come: `wait` gives them")
    elif reply["waitingFor"]:
        steps.append("those in waitingFor stay open: `wait` for them, now or later")
    if not (steps or reply["answers"] or reply["closed"]):
        return "you wait for no answer"
    return "; ".join(steps)


def _unlisted_questions(reply: Pending) -> str:
    cut = [reply[side][-1]["messageId"] for side, more in MORE_QUESTIONS if reply.get(more)]  # type: ignore[literal-required]
    return f'more open questions: manage {{action:"pending",afterId:{min(cut)}}}' if cut else ""


def _called(reply: Opened) -> str:
    return "" if reply["message"] else "nobody was rung: send a message to ring"


def _history(reply: Messages, backwards: bool) -> str:
    if not reply["more"]:
        return ""
    if backwards:
        return f"{reply['more']} earlier: go on with newest and beforeId:{reply['messages'][0]['id']}"
    return f"{reply['more']} later: go on with afterId:{reply['messages'][-1]['id']}"


def _skipped(reply: Sent) -> str:
    if reply.get("skipped") and not reply.get("messages"):
        return f"{reply['skipped']} that you had not seen stay unacked: see `inbox`"
    return ""


def _long_content(reply: Any) -> str:
    for message in filter(None, [reply.get("answer"), *reply.get("answers", ()), *reply.get("messages", ())]):
        if file := message.get("bodyFile"):
            return f"the content of #{message['id']} is a file: read {{messageId:{message['id']},attachment:{file}}}"
        if len(message["body"]) > PAGE_CHARS:
            return f"if #{message['id']} was cut off, `read` gives it in parts"
    return ""


HINTS: dict[str, Callable[[Any], str]] = {
    "inbox": _mail,
    "listen": _mail,
    "snapshot": _mail,
    "send": _unseen,
    "ask": _asked,
    "call": _called,
}
