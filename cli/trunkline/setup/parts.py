"""The kinds of thing that `setup` puts into a config file. Each can add itself, find itself and take itself out."""

import re
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import tomlkit
from tomlkit.items import InlineTable

from trunkline.setup.documents import Document, Unusable

NAME = "trunkline"
GUIDE_START, GUIDE_END = "<!-- trunkline: start -->", "<!-- trunkline: end -->"


class Part(Protocol):
    @property
    def what(self) -> str: ...

    def add(self, document: Document) -> None: ...

    def remove(self, document: Document) -> None: ...


def _child(parent: Any, key: str, kind: type) -> Any:
    """The table or list under `key`, made if it is missing."""
    if parent.get(key) is None:
        parent[key] = kind()
    if not isinstance(parent[key], MutableMapping if kind is dict else list):
        raise Unusable(f"its {key!r} is not {'an object' if kind is dict else 'a list'}; repair it")
    return parent[key]


def _existing(parent: Any, key: str, kind: type) -> Any:
    return kind() if parent.get(key) is None else _child(parent, key, kind)


@dataclass
class Server:
    """The MCP entry. Options that the person added or changed in it stay."""

    table: str
    command: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    what = "MCP entry"

    def add(self, document: Document) -> None:
        servers = _existing(document.data, self.table, dict)
        start = {"command": self.command[0], "args": self.command[1:]}
        if NAME not in servers:
            self._insert(document, start | self.options)
        elif not self.find(document):
            raise Unusable(f"it has an MCP server named {NAME} that setup did not write; remove or rename that entry")
        else:
            servers[NAME].update({key: value for key, value in start.items() if servers[NAME][key] != value})

    def _insert(self, document: Document, entry: dict[str, Any]) -> None:
        if isinstance(document.data.get(self.table), InlineTable):
            inline = tomlkit.inline_table()
            inline.update(entry)
            document.data[self.table][NAME] = inline
        elif isinstance(document.data, tomlkit.TOMLDocument):
            # At the end, because a section that follows a dotted key would swallow the keys below it.
            sections = (document.data.as_string(), tomlkit.dumps({self.table: {NAME: entry}}))
            document.data = tomlkit.parse("\n".join(filter(None, sections)))
        else:
            _child(document.data, self.table, dict)[NAME] = entry

    def remove(self, document: Document) -> None:
        if self.find(document):
            del document.data[self.table][NAME]
            if not document.data.get(self.table):
                document.data.pop(self.table, None)

    def find(self, document: Document) -> list[str] | None:
        """The command line of our entry."""
        match _existing(document.data, self.table, dict).get(NAME):
            case {"command": str(command), "args": [*args]} if "mcp" in args:
                return [command, *map(str, args)]
        return None


@dataclass
class Hooks:
    """Our handlers, by event. Cursor lists handlers directly; the others put them in groups."""

    harness: str
    handlers: dict[str, list[dict[str, Any]]]
    grouped: bool = True
    what = "hooks"

    def add(self, document: Document) -> None:
        # Codex trusts a hook by its place in the list, so hooks that are right are not touched.
        wanted = sorted((event, each["command"]) for event, handlers in self.handlers.items() for each in handlers)
        if sorted(self.find(document)) == wanted:
            return
        self.remove(document)
        if not self.grouped:
            document.data.setdefault("version", 1)
        for event, handlers in self.handlers.items():
            entries = _child(_child(document.data, "hooks", dict), event, list)
            entries.extend([{"hooks": handlers}] if self.grouped else handlers)

    def remove(self, document: Document) -> None:
        for event in {event for event, _ in self.find(document)}:
            events = document.data["hooks"]
            events[event] = self._without_ours(events[event])
            if not events[event]:
                del events[event]
            if not events:
                del document.data["hooks"]
                if document.data == {"version": 1}:
                    document.data.clear()

    def find(self, document: Document) -> Iterator[tuple[str, str]]:
        """The event and the command of each of our handlers."""
        for event, entries in _existing(document.data, "hooks", dict).items():
            for entry in entries if isinstance(entries, list) else ():
                yield from ((event, each["command"]) for each in (entry, *_members(entry)) if self._is_ours(each))

    def _without_ours(self, entries: list[Any]) -> list[Any]:
        kept = []
        for entry in entries:
            others = [member for member in _members(entry) if not self._is_ours(member)]
            if others:
                kept.append({**entry, "hooks": others})
            elif not (_members(entry) or self._is_ours(entry)):
                kept.append(entry)
        return kept

    def _is_ours(self, handler: object) -> bool:
        ours = rf"""\btrunkline(\.exe)?['"]? hook {self.harness}( --wait)?$"""
        return isinstance(handler, dict) and bool(re.search(ours, str(handler.get("command"))))


def _members(group: object) -> list[Any]:
    return group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []


@dataclass
class Listed:
    """One value in a list, which may be inside a table."""

    what: str
    value: str
    key: str
    table: str | None = None

    def add(self, document: Document) -> None:
        values = _child(_child(document.data, self.table, dict) if self.table else document.data, self.key, list)
        if self.value not in values:
            values.append(self.value)

    def remove(self, document: Document) -> None:
        parent = _existing(document.data, self.table, dict) if self.table else document.data
        if self.value in _existing(parent, self.key, list):
            parent[self.key].remove(self.value)
            if not parent[self.key]:
                del parent[self.key]
            if self.table and not parent:
                del document.data[self.table]


@dataclass
class Guide:
    """A marked block of Markdown. A new file starts with `heading`."""

    text: str
    heading: str = ""
    what = "guide"

    def add(self, document: Document) -> None:
        block = f"{GUIDE_START}\n{self.text}{GUIDE_END}"
        if around := self._around(document.data):
            document.data = block.join(around)
        else:
            document.data = f"{document.data}\n{block}\n" if document.data else f"{self.heading}{block}\n"

    def remove(self, document: Document) -> None:
        if around := self._around(document.data):
            above, below = around[0], around[1].removeprefix("\n")
            rest = above + below if below else above.removesuffix("\n")
            document.data = "" if rest.strip() == self.heading.strip() else rest

    def _around(self, text: str) -> tuple[str, str] | None:
        if GUIDE_START not in text and GUIDE_END not in text:
            return None
        above, _, rest = text.partition(GUIDE_START)
        _, end, below = rest.partition(GUIDE_END)
        if not end or text.count(GUIDE_START) > 1:
            raise Unusable(f"it must have {GUIDE_START} and then {GUIDE_END}, once each; repair or delete them")
        return above, below
