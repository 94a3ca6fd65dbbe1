"""Our hooks in a harness's settings. One that the person has wrapped in more than our command is never changed."""

import re
import shlex
from dataclasses import dataclass
from typing import Any, NamedTuple

from trunkline.setup.documents import Document
from trunkline.setup.parts import NAME, child, existing

# One word that is an absolute path, in any of the ways that `shell_line` quotes it; or the bare command.
PROGRAM = r"""(?:& )?(?:'(?:[^']|''|'"'"')*'|"[^"$]*"|(?:/|\w:)[^\s;&|<>]*|trunkline)"""


class Hook(NamedTuple):
    event: str
    place: tuple[int, int]  # of its group in the event's list, and of itself in the group
    handler: dict[str, Any]
    siblings: list[Any]  # the list that holds it

    @property
    def command(self) -> str:
        return str(self.handler["command"])

    @property
    def slot(self) -> tuple[str, bool]:
        return _slot(self.event, self.handler)

    @property
    def is_wrapped(self) -> bool:
        is_one_program = re.fullmatch(rf"{PROGRAM}( -P -m {NAME})? hook \w+( --wait)?", self.command)
        return not (is_one_program and re.search(rf"""\b{NAME}(\.exe)?['"]? hook """, self.command))

    @property
    def program(self) -> str | None:
        """The path of our command, if the line states it. Raises ValueError for a quote that is not closed."""
        line = self.command
        if line.startswith("& '"):  # PowerShell doubles a quote
            line = re.sub("([\u2018-\u201b])\\1", r"\1", line[2:].replace("''", """'"'"'"""))
        words = shlex.split(line)
        if not self.is_wrapped:
            return words[0]
        return next((word for word in words if re.fullmatch(rf"(/|\w:)[^$]*\b{NAME}(\.exe)?", word)), None)


def _slot(event: str, handler: dict[str, Any]) -> tuple[str, bool]:
    """An event has at most one hook of ours that waits, and one that does not."""
    return event, bool(re.search(r"\shook\s[^;&|]*--wait\b", handler["command"]))


@dataclass
class Hooks:
    """Our handlers, by event. Cursor lists handlers directly; the others put them in groups."""

    harness: str
    handlers: dict[str, list[dict[str, Any]]]
    grouped: bool = True
    what = "hooks"

    def add(self, document: Document) -> None:
        # Codex trusts a hook by its place in the list, so hooks that are there keep their places.
        wanted = {_slot(event, each): each for event, handlers in self.handlers.items() for each in handlers}
        spare = []
        for hook in sorted(self.find(document), key=lambda hook: not hook.is_wrapped):
            handler = wanted.pop(hook.slot, None)
            if hook.is_wrapped:
                continue
            if handler is None:
                spare.append(hook)
            else:
                hook.handler["command"] = handler["command"]
        self._take_out(document, spare)
        if wanted and not self.grouped:
            document.data.setdefault("version", 1)
        for event in dict.fromkeys(event for event, _ in wanted):
            handlers = [handler for slot, handler in wanted.items() if slot[0] == event]
            entries = child(child(document.data, "hooks", dict), event, list)
            entries.extend([{"hooks": handlers}] if self.grouped else handlers)

    def remove(self, document: Document) -> None:
        self._take_out(document, [hook for hook in self.find(document) if not hook.is_wrapped])

    def find(self, document: Document) -> list[Hook]:
        """Each handler that starts our hook for this harness, wrapped or not."""
        hooks = []
        for event, entries in existing(document.data, "hooks", dict).items():
            for at, entry in enumerate(entries if isinstance(entries, list) else ()):
                members = entry.get("hooks") if isinstance(entry, dict) else None
                if isinstance(members, list):
                    hooks += [Hook(event, (at, index), each, members) for index, each in enumerate(members)]
                else:
                    hooks.append(Hook(event, (at, 0), entry, entries))
        return [hook for hook in hooks if self._is_ours(hook.handler)]

    def missing_events(self, document: Document) -> list[str]:
        slots = {hook.slot for hook in self.find(document)}
        return [event for event, each in self.handlers.items() if {_slot(event, one) for one in each} - slots]

    def _is_ours(self, handler: object) -> bool:
        options = r"(\s+--as[ =]\S+)?"
        ours = rf"""\b{NAME}\S*{options}\s+hook{options}(\s+--wait)?\s+{self.harness}\b"""
        command = handler.get("command") if isinstance(handler, dict) else None
        return isinstance(command, str) and bool(re.search(ours, command))

    def _take_out(self, document: Document, hooks: list[Hook]) -> None:
        """Takes with them the groups, events and tables that they leave empty."""
        for hook in hooks:
            events = document.data["hooks"]
            hook.siblings[:] = [each for each in hook.siblings if each is not hook.handler]
            if not hook.siblings:
                entries = events[hook.event]
                entries[:] = [e for e in entries if not (isinstance(e, dict) and e.get("hooks") is hook.siblings)]
                if not entries:
                    del events[hook.event]
            if not events:
                del document.data["hooks"]
                if document.data == {"version": 1}:
                    document.data.clear()
