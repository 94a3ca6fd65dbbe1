"""What `doctor` checks of one harness: the MCP entry, the hooks, and the settings that could switch them off."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from trunkline.harness.command import own_command
from trunkline.setup import switches
from trunkline.setup.documents import Document, HasComments, Unusable
from trunkline.setup.findings import BAD, GOOD, NOTE, Finding
from trunkline.setup.hooks import Hooks
from trunkline.setup.install import cache_warning
from trunkline.setup.layouts import LAYOUTS
from trunkline.setup.parts import Server


def check_harness(harness: str, folder: Path) -> Iterator[Finding]:
    layout = LAYOUTS[harness](own_command())
    cure = f"in {folder} run: trunkline setup {harness}"
    for name, parts in layout.files.items():
        essentials = [part for part in parts if isinstance(part, Server | Hooks)]
        try:
            document = Document.load(folder / name)
            found = [finding for part in essentials for finding in _check_part(part, document, cure)]
        except Unusable as reason:
            allowed = harness == "gemini" and isinstance(reason, HasComments)
            found = [(NOTE, "it has comments, so it was not checked") if allowed else (BAD, f"{reason}; {cure}")]
        yield from (Finding(status, harness, f"{name}: {message}") for status, message in dict.fromkeys(found))
        if essentials and not found:
            yield Finding(GOOD, harness, f"{name} has the {' and '.join(part.what for part in essentials)}")
    faults, unread = switches.examine(list(layout.switches(folder)))
    yield from (Finding(BAD, harness, fault) for fault in faults)
    for path in sorted(unread.keys() - {folder / name for name in layout.files}):
        yield Finding(NOTE, harness, f"{path} was not checked: {unread[path]}")
    if not any(map(shutil.which, layout.programs)):
        yield Finding(NOTE, harness, f"{layout.programs[0]} is not installed, or not on the PATH")
    yield from (Finding(NOTE, harness, step) for step in layout.steps)


def _check_part(part: Server | Hooks, document: Document, cure: str) -> Iterator[tuple[str, str]]:
    return _check_entry(part, document, cure) if isinstance(part, Server) else _check_hooks(part, document, cure)


def _check_entry(entry: Server, document: Document, cure: str) -> Iterator[tuple[str, str]]:
    if not (line := entry.find(document)):
        yield BAD, f"the MCP entry is missing; {cure}"
        return
    if withheld := [name for name in entry.missing_variables(document) if os.environ.get(name)]:
        yield NOTE, f"the MCP entry does not pass on {', '.join(withheld)}; {cure}"
    yield from _check_program("the MCP entry", line[0], "correct it by hand" if entry.is_wrapped(document) else cure)


def _check_hooks(hooks: Hooks, document: Document, cure: str) -> Iterator[tuple[str, str]]:
    if missing := hooks.missing_events(document):
        yield BAD, f"a hook is missing for {', '.join(missing)}; {cure}"
    for hook in hooks.find(document):
        its_cure = "correct it by hand, as setup keeps a hook that you changed" if hook.is_wrapped else cure
        try:
            if program := hook.program:
                yield from _check_program("a hook", program, its_cure)
        except ValueError:
            yield BAD, f"a hook's command has a quote that is not closed; {its_cure}"


def _check_program(starter: str, program: str, cure: str) -> Iterator[tuple[str, str]]:
    if not shutil.which(program):
        yield BAD, f"{starter} starts {program}, which is gone; {cure}"
    elif warning := cache_warning(program):
        yield NOTE, warning
