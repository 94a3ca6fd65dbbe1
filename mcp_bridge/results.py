"""A reply as a model reads it: the HTTP shape, less the new fields that are empty, plus what to do next."""

from collections.abc import Mapping
from typing import Any

from calls import paging
from mcp_bridge.hints import hint_for
from mcp_bridge.listings import as_one_page
from trunkline_core import clock
from trunkline_core.http import compact_json
from trunkline_core.runner import Reply

# Fields that 0.2 did not have, and that say nothing when they are empty.
OMITTED_IF_EMPTY = {
    *("crossed", "attachments", "more", "unseen", "skipped", "peers", "roles", "waiting"),
    *("replyTo", "question", "closed", "moreAnswers", "role"),
}
ALSO_OMITTED_BY = {"send": ["messages"], "snapshot": ["leases", "waitingFor", "owed"]}
# A harness may cut a long result short.
FIRST = ("warning", "hint", "answer", "answers", "messages")
# Some readers split lines at these.
LINE_BREAKS = {"\u2028": "\\u2028", "\u2029": "\\u2029", "\x85": "\\u0085"}


def as_text(tool: str, reply: Reply, arguments: Mapping[str, Any] = {}) -> str:
    reply = as_one_page(tool, reply)
    result = _lean(reply)
    shares_its_page = "answer" in result or result.get("messages")
    if shares_its_page and len(result.get("message", {}).get("body", "")) > paging.EXCERPT_CHARS:
        result["message"] = paging.excerpt(result["message"])
    for name in ALSO_OMITTED_BY.get(tool, ()):
        if not result.get(name, True):
            del result[name]
    for message in _known_in_subject(tool, result):
        message.pop("subject", None)
    if "error" not in reply and (hint := hint_for(tool, reply, arguments)):
        result["hint"] = hint
    text = compact_json({**{name: result[name] for name in FIRST if name in result}, **result})
    if not text.isascii():
        for character, escape in LINE_BREAKS.items():
            text = text.replace(character, escape)
        text = text.encode(errors="backslashreplace").decode()  # a refusal may quote a lone surrogate
    return text


def _known_in_subject(tool: str, result: dict[str, Any]) -> list[dict[str, Any]]:
    """The model's own new messages, and all but the first of a history."""
    if tool == "history":
        return list(result.get("messages", ()))[1:]
    return [] if tool == "read" else [it for it in (result.get("message"), *result.get("questions", ())) if it]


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
