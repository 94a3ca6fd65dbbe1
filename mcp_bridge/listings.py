"""Every listing is one page for a model. What is left out is counted, and hints.py says how to get it."""

from collections.abc import Mapping
from typing import Any

from calls import threads
from phonebook import agents, leases
from trunkline_core.http import compact_json
from trunkline_core.operations import Caller
from trunkline_core.runner import Reply

PAGE_CHARS = 24_000
# What the listings of a reply keep between them when its mail fills the page.
LEAST_CHARS = 4_000
# More than fit a page.
MOST_THREADS = 200

# Each listing, and the field that counts its rest: in any reply, and in the tool that is only that listing.
COUNTED_IN = {
    "agents": "moreAgents",
    "threads": "moreThreads",
    "leases": "moreLeases",
    "waitingFor": "moreWaitingFor",
    "owed": "moreOwed",
}
OWN_LISTING = {"phonebook": "agents", "threads": "threads", "lease": "leases", "search": "messages"}


def list_agents(caller: Caller, *, offset: int, text: str = "") -> Reply:
    def matches(agent: Mapping[str, Any]) -> bool:
        words = (agent["name"], agent["status"] or "", *(f"@{role}" for role in agent["roles"]))
        return any(text.casefold() in word.casefold() for word in words)

    return {"agents": list(filter(matches, agents.entries()))[offset:]}


def list_threads(caller: Caller, *, status: str, limit: int, offset: int) -> Reply:
    listed = threads.list_threads(caller, status=status, limit=offset + min(limit, MOST_THREADS))
    return {**listed, "threads": listed["threads"][offset:]}


def list_leases(caller: Caller, *, offset: int) -> Reply:
    return {"leases": leases.list_leases()["leases"][offset:]}


def as_one_page(tool: str, reply: Reply) -> Reply:
    """The listings share the room equally, and a short one leaves its share to the others."""
    counters = {OWN_LISTING[tool]: "more"} if tool in OWN_LISTING else COUNTED_IN
    if not (names := [name for name in counters if reply.get(name)]):
        return reply
    page = {**reply, **dict.fromkeys(names, ())}
    room = max(PAGE_CHARS - len(compact_json(page)), LEAST_CHARS)
    for done, name in enumerate(sorted(names, key=lambda name: len(reply[name]))):
        share = room // (len(names) - done)
        kept, used = _fitting(reply[name], share)
        if rest := len(reply[name]) - len(kept):
            if tool == "snapshot" and name == "agents":
                kept, used = _fitting(sorted(reply[name], key=_likeliest_to_answer), share)
                rest = len(reply[name]) - len(kept)
            page[counters[name]] = reply.get(counters[name], 0) + rest
        page[name], room = kept, room - used
    return page


def _fitting(items: list[Any], room: int) -> tuple[list[Any], int]:
    """At least one, and the characters that they take."""
    used = 0
    for count, item in enumerate(items):
        size = len(compact_json(item)) + 1
        if count and used + size > room:
            return items[:count], used
        used += size
    return items, used


def _likeliest_to_answer(agent: Mapping[str, Any]) -> tuple[bool, int]:
    return not agent["listening"], -agent["lastSeenAt"]
