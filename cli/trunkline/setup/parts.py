"""The kinds of thing that `setup` puts into a config file. Each can add itself, find itself and take itself out."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import tomlkit
from tomlkit.items import InlineTable

from trunkline.setup.documents import Document, Unusable

NAME = "trunkline"
GUIDE_START, GUIDE_END = "<!-- trunkline: start -->", "<!-- trunkline: end -->"

SCRIPT_MARK = "// Written by `trunkline setup`, which overwrites any change.\n"


class Part(Protocol):
    @property
    def what(self) -> str: ...

    def add(self, document: Document) -> None: ...

    def remove(self, document: Document) -> None: ...


def child(parent: Any, key: str, kind: type) -> Any:
    """The table or list under `key`, made if it is missing."""
    if parent.get(key) is None:
        parent[key] = kind()
    if not isinstance(parent[key], MutableMapping if kind is dict else list):
        raise Unusable(f"its {key!r} is not {'an object' if kind is dict else 'a list'}; repair it")
    return parent[key]


def existing(parent: Any, key: str, kind: type) -> Any:
    """The table or list under `key`, or an empty one that is not added."""
    return kind() if parent.get(key) is None else child(parent, key, kind)


@dataclass
class Server:
    """The MCP entry. Options that the person added or changed in it stay, as does a command that they wrapped."""

    table: str
    command: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    variables: str | None = None  # the option that names the variables to pass on; an older entry gets those it lacks
    command_is_list: bool = False  # the program and its arguments are one list
    what = "MCP entry"

    def add(self, document: Document) -> None:
        servers = existing(document.data, self.table, dict)
        start: dict[str, Any] = {"command": self.command[0], "args": self.command[1:]}
        if self.command_is_list:
            start = {"command": self.command}
        if NAME not in servers:
            return self._insert(document, start | self.options)
        if not self.find(document):
            raise Unusable(f"it has an MCP server named {NAME} that setup did not write; remove or rename that entry")
        if not self.is_wrapped(document):
            servers[NAME].update({key: value for key, value in start.items() if servers[NAME].get(key) != value})
        if self.variables and (missing := self.missing_variables(document)):
            wanted = self.options[self.variables]
            if isinstance(wanted, dict):
                child(servers[NAME], self.variables, dict).update({name: wanted[name] for name in missing})
            else:
                child(servers[NAME], self.variables, list).extend(missing)
        return None

    def is_wrapped(self, document: Document) -> bool:
        """Whether the person has put something before or after the command that setup wrote."""
        arguments = (self.find(document) or [])[1:]
        if arguments[:3] == ["-P", "-m", NAME]:
            del arguments[:3]
        return arguments not in ([], ["mcp"], self.command[-3:])

    def missing_variables(self, document: Document) -> list[str]:
        if self.variables is None:
            return []
        wanted = self.options[self.variables]
        passed = existing(document.data[self.table][NAME], self.variables, type(wanted))
        return [name for name in wanted if name not in passed]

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
            child(document.data, self.table, dict)[NAME] = entry

    def remove(self, document: Document) -> None:
        if self.find(document):
            del document.data[self.table][NAME]
            if not document.data.get(self.table):
                document.data.pop(self.table, None)

    def find(self, document: Document) -> list[str] | None:
        """The command line of our entry."""
        match existing(document.data, self.table, dict).get(NAME):
            case {"command": str(command), "args": [*args]} | {"command": [str(command), *args]} if "mcp" in args:
                return [command, *map(str, args)]
        return None


@dataclass
class Listed:
    """One value in a list, which may be inside a table."""

    what: str
    value: str
    key: str
    table: str | None = None

    def add(self, document: Document) -> None:
        values = child(child(document.data, self.table, dict) if self.table else document.data, self.key, list)
        if self.value not in values:
            values.append(self.value)

    def remove(self, document: Document) -> None:
        parent = existing(document.data, self.table, dict) if self.table else document.data
        if self.value in existing(parent, self.key, list):
            parent[self.key].remove(self.value)
            if not parent[self.key]:
                del parent[self.key]
            if self.table and not parent:
                del document.data[self.table]


@dataclass
class Script:
    """A whole file of ours, for a harness that loads code in place of hooks."""

    text: str
    what = "hooks"

    def add(self, document: Document) -> None:
        if document.data and not self.find(document):
            raise Unusable("setup did not write it; remove or rename it")
        document.data = SCRIPT_MARK + self.text

    def remove(self, document: Document) -> None:
        if self.find(document):
            document.data = ""

    def find(self, document: Document) -> bool:
        return bool(document.data.startswith(SCRIPT_MARK))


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
