"""The edits of one run of `setup`, and what it says about them."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from trunkline.harness.command import cache_holding, own_command
from trunkline.harness.kinds import HARNESSES
from trunkline.setup import changes
from trunkline.setup.documents import Document
from trunkline.setup.hooks import Hooks
from trunkline.setup.layout import Layout
from trunkline.setup.parts import Guide, Server
from trunkline.terminal import output, plain

DONE = {"create": "created", "edit": "edited", "delete": "deleted", "keep": "unchanged"}


class Report:
    """Making one plans the edits, and raises if any file cannot take them. `make_changes` then writes them."""

    def __init__(self, layouts: Sequence[Layout], *, remove: bool, dry_run: bool) -> None:
        self.remove, self.dry_run = remove, dry_run
        self.changes: list[changes.Change] = []
        self.lines: list[str] = []
        self.notes: list[str] = []
        self.steps: list[str] = []  # what is left to the person
        self.fields: dict[str, Any] = {}  # what --json says in place of `lines`
        readers = _other_readers(layouts) if remove else {}
        planned = set()
        for layout in layouts:
            for name in layout.files:
                change, path = changes.plan(layout, name, remove=remove), os.path.realpath(name)
                if path in readers:
                    self.notes.append(f"{name} keeps the guide, since {readers[path]} reads the same file")
                if path in readers or (path in planned and path in _guides(layout)):
                    change = change._replace(after=change.before)
                planned.add(path)
                self.changes.append(change)
                self.notes += self._wrapped(change)

    def make_changes(self) -> None:
        for change in self.changes:
            if change.action != "keep":
                changes.make(change)

    def show(self, *, as_json: bool) -> None:
        if as_json:
            files = [{"path": change.name, "action": change.action} for change in self.changes]
            said = {"dryRun": self.dry_run, "files": files, "notes": self.notes, "steps": self.steps}
            output.say_json(self.fields | said)
        else:
            lines = [line for change in self.changes for line in self._describe(change)] + self.lines
            lines += [f"note: {note}" for note in self.notes] + [f"to do: {step}" for step in self.steps]
            output.say(*map(plain.escape, lines))

    def _describe(self, change: changes.Change) -> list[str]:
        what = ", ".join(part.what for part in change.parts)
        if not self.dry_run or change.action == "keep":
            return [f"{DONE[change.action]} {change.name} ({what})"]
        # Our parts alone, not a diff: the rest of the file may hold secrets.
        ours = None if self.remove else changes.with_parts(Path(change.name), None, change.parts)
        shown = (f"  {line}" for line in (ours or b"").decode().splitlines())
        return [f"would {change.action} {change.name} ({what})", *shown]

    def _wrapped(self, change: changes.Change) -> Iterator[str]:
        """Names what the person has wrapped. It quotes no command, which may hold a secret."""
        document = Document(Path(change.name), change.after)
        advice = "take trunkline out of them by hand" if self.remove else f"they should start {own_command()[0]}"
        for part in change.parts:
            if isinstance(part, Hooks) and (events := {hook.event for hook in part.find(document) if hook.is_wrapped}):
                yield f"{change.name} keeps the hooks that you changed ({', '.join(sorted(events))}); {advice}"
            elif isinstance(part, Server) and part.is_wrapped(document):
                yield f"{change.name} keeps the MCP command that you changed; it should start {own_command()[0]}"


def _guides(layout: Layout) -> list[str]:
    return [os.path.realpath(name) for name, parts in layout.files.items() if isinstance(parts[0], Guide)]


def _other_readers(leaving: Sequence[Layout]) -> dict[str, str]:
    """The guide of each harness that stays set up, since a link may make it the guide of one that leaves."""
    staying = [harness for harness in HARNESSES.values() if all(harness is not each.harness for each in leaving)]
    layouts = [Layout(harness, for_user=any(each.for_user for each in leaving)) for harness in staying]
    return {path: layout.harness.name for layout in layouts if layout.is_installed() for path in _guides(layout)}


def cache_warning(program: str) -> str | None:
    if cache := cache_holding(program):
        return (
            f"trunkline runs from the cache {cache}, and the phone stops when that is cleaned;"
            " install it (`uv tool install` or `pipx install`), and run setup again"
        )
    return None


def steps_for_the_command() -> list[str]:
    if warning := cache_warning(own_command()[0]):
        return [warning]
    if not shutil.which("trunkline"):
        return [f"put {Path(own_command()[0]).parent} on the PATH, so that the agent's shell finds trunkline"]
    return []
