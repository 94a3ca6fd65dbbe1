"""What a model should do next with a reply, with the ids filled in."""

from collections.abc import Callable
from typing import Any

from calls.serializers import Asked, Inbox, Messages, Opened, Sent
from mcp_bridge.tools import PAGE

THREADS_OFFERED = 5


def hint_for(tool: str, reply: Any, backwards: bool) -> str:
    """`backwards` says that history was asked for from its newest end."""
    own = _history(reply, backwards) if tool == "history" else HINTS[tool](reply) if tool in HINTS else ""
    return "; ".join(filter(None, [own, _skipped(reply), _long_content(reply)]))


def _mail(reply: Inbox) -> str:
    if not reply["messages"]:
        return ""
    if "ackedThroughMessageId" in reply:
        return f"{reply['more']} more: listen again" if reply["more"] else ""
    return "unacked: when handled, " + _ways_on(reply, f"throughMessageId:{reply['cursor']}")


def _beside(reply: Sent | Asked) -> str:
    """For mail that is not the head of the inbox, where an ack through an id would cover other mail too."""
    return _ways_on(reply, f"messageIds:[{','.join(str(message['id']) for message in reply['messages'])}]")


def _ways_on(reply: Inbox | Sent | Asked, ack: str) -> str:
    """A reply acks only its own thread, so each thread has its own. One to a hangup note would reopen the call."""
    last = {message["threadId"]: message for message in reply["messages"]}.values()
    replies = [f"{{replyTo:{message['id']},body}}" for message in last if message["kind"] != "system"]
    answer = f" or send {', '.join(replies[-THREADS_OFFERED:])}" if replies else ""
    more = f"; then {reply['more']} more" if reply["more"] else ""
    return f"ack {{{ack}}}{answer}{more}"


def _unseen(reply: Sent) -> str:
    return f"sent, but you had not seen these: {_beside(reply)}" if reply.get("messages") else ""


def _asked(reply: Asked) -> str:
    if reply["messages"]:
        return f"{'also' if reply['answer'] else 'no answer yet, but'} other mail came, unacked: {_beside(reply)}"
    if reply["answer"]:
        return f"{reply['more']} more in your inbox" if reply["more"] else ""
    return "no answer yet; the question stays: `listen` for it, or repeat this call only if it had a key"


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


def _long_content(reply: Asked) -> str:
    for message in filter(None, [reply.get("answer"), *reply.get("messages", ())]):
        if file := message.get("bodyFile"):
            return f"the content of #{message['id']} is a file: read {{messageId:{message['id']},attachment:{file}}}"
        if len(message["body"]) > PAGE["page_chars"]:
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
