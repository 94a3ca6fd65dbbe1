"""A reply as a model reads it: the HTTP shape, less the new fields that are empty, plus what to do next."""

from collections.abc import Callable
from typing import Any

from mcp_bridge.tools import PAGE
from trunkline_site.core import clock
from trunkline_site.core.exchange import compact_json
from trunkline_site.core.operations import Reply

# Fields that 0.2 did not have, and that say nothing when they are empty.
OMITTED_IF_EMPTY = {"crossed", "attachments", "more", "unseen", "skipped", "peers"}
ALSO_OMITTED_BY = {"send": "messages", "snapshot": "leases"}
# Some readers split lines at these.
LINE_BREAKS = {"\u2028": "\\u2028", "\u2029": "\\u2029", "\x85": "\\u0085"}


def as_text(tool: str, reply: Reply) -> str:
    result = _lean(reply)
    if not result.get(empty := ALSO_OMITTED_BY.get(tool, ""), True):
        del result[empty]
    if "error" not in reply and (hint := _hint(tool, reply)):
        result["hint"] = hint
    text = compact_json(result)
    if not text.isascii():
        for character, escape in LINE_BREAKS.items():
            text = text.replace(character, escape)
        text = text.encode(errors="backslashreplace").decode()  # a refusal may quote a lone surrogate
    return text


def _lean(value: Any) -> Any:
    if isinstance(value, list):
        return [_lean(item) for item in value]
    if not isinstance(value, dict):
        return value
    lean = {
        name: _lean(inner) if isinstance(inner, dict | list) else inner
        for name, inner in value.items()
        if inner or name not in OMITTED_IF_EMPTY
    }
    if "participants" in lean and lean["participants"] == lean.get("members"):
        del lean["members"]
    if type(created_at := lean.get("createdAt")) is int and (age := clock.now() - created_at) > clock.MINUTE:
        lean["age"] = _age(age)
    return lean


def _age(ms: int) -> str:
    unit, letter = next(step for step in ((clock.DAY, "d"), (clock.HOUR, "h"), (clock.MINUTE, "m")) if ms >= step[0])
    return f"{ms // unit}{letter}"


def _hint(tool: str, reply: Reply) -> str:
    parts = [HINTS[tool](reply) if tool in HINTS else "", _skipped(reply), _too_long(reply)]
    return "; ".join(filter(None, parts))


def _mail(reply: Reply) -> str:
    if not reply["messages"]:
        return ""
    if "ackedThroughMessageId" in reply:
        return f"{reply['more']} more: listen again" if reply["more"] else ""
    hint = f"unacked: when handled, ack {{throughMessageId:{reply['cursor']}}} or send {_replies(reply)}"
    return f"{hint}; then {reply['more']} more" if reply["more"] else hint


def _replies(reply: Reply) -> str:
    """A reply acks only its own thread, so each thread has its own."""
    last_ids = {message["threadId"]: message["id"] for message in reply["messages"]}
    return ", ".join(f"{{replyTo:{message_id},body}}" for message_id in list(last_ids.values())[-5:])


def _unseen(reply: Reply) -> str:
    if reply["messages"]:
        return f"sent, but you had not seen these; they are unacked: answer with send {_replies(reply)}"
    return ""


def _asked(reply: Reply) -> str:
    if reply["messages"]:
        state = "also" if reply["answer"] else "no answer yet, but"
        return f"{state} other mail came, unacked: answer with send {_replies(reply)}, or ack it"
    if reply["answer"]:
        return f"{reply['more']} more in your inbox" if reply["more"] else ""
    return "no answer yet; the question stays: `listen` for it, or repeat this call only if it had a key"


def _called(reply: Reply) -> str:
    return "" if reply["message"] else "nobody was rung: send a message to ring"


def _history(reply: Reply) -> str:
    if not reply["more"]:
        return ""
    first, last = reply["messages"][0]["id"], reply["messages"][-1]["id"]
    return f"{reply['more']} more: afterId:{last} for later ones, beforeId:{first} with newest for earlier ones"


def _skipped(reply: Reply) -> str:
    if reply.get("skipped") and not reply.get("messages"):
        return f"{reply['skipped']} that you had not seen stay unacked: see `inbox`"
    return ""


def _too_long(reply: Reply) -> str:
    messages = filter(None, [reply.get("answer"), *reply.get("messages", ())])
    long = next((message for message in messages if len(message["body"]) > PAGE["page_chars"]), None)
    return f"if #{long['id']} was cut off, `read` gives it in parts" if long else ""


HINTS: dict[str, Callable[[Reply], str]] = {
    "inbox": _mail,
    "listen": _mail,
    "snapshot": _mail,
    "send": _unseen,
    "ask": _asked,
    "call": _called,
    "history": _history,
}
