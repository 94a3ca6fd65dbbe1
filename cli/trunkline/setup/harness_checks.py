"""What `doctor` checks of one harness: the MCP entry, the hooks, and the settings that could switch them off."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trunkline.harness.base import Moment
from trunkline.harness.kinds import HARNESSES
from trunkline.harness.switches import Switch
from trunkline.identity.profiles import current_folder
from trunkline.setup.documents import Document, HasComments, Unusable
from trunkline.setup.findings import BAD, GOOD, NOTE, Finding
from trunkline.setup.hooks import Hooks
from trunkline.setup.layout import Layout
from trunkline.setup.parts import Script, Server
from trunkline.setup.report import cache_warning


def installations(*, for_user: bool) -> list[tuple[Layout, Path]]:
    """Each harness's nearest project set-up, after its user settings if those count, with the folder it applies in."""
    here, found = current_folder(), []
    for harness in HARNESSES.values():
        user, project = Layout(harness, for_user=True), Layout(harness)
        if for_user and user.is_installed():
            found.append((user, here))
        for folder in (here, *here.parents):
            is_the_users = for_user and any(str(folder / name) in user.files for name in project.files)
            if not is_the_users and project.is_installed(folder):
                found.append((project, folder))
                break
    return found


def check_harness(layout: Layout, folder: Path) -> Iterator[Finding]:
    harness = layout.harness
    cure = f"in {folder} run: trunkline setup {harness.name}"
    if layout.for_user:
        cure = f"run: trunkline setup --user {harness.name}"
    for name, parts in layout.files.items():
        if not (essentials := [part for part in parts if isinstance(part, Server | Hooks | Script)]):
            continue
        try:
            document = Document.load(folder / name)
            found = [finding for part in essentials for finding in _check_part(part, document, cure)]
        except Unusable as reason:
            allowed = layout.reads_comments and isinstance(reason, HasComments)
            found = [(NOTE, "it has comments, so it was not checked") if allowed else (BAD, f"{reason}; {cure}")]
        yield from (Finding(status, harness.name, f"{name}: {message}") for status, message in dict.fromkeys(found))
        if not found:
            yield Finding(GOOD, harness.name, f"{name} has the {' and '.join(part.what for part in essentials)}")
    faults, unread = _examine(list(harness.switches(layout, folder)))
    yield from (Finding(BAD, harness.name, fault) for fault in faults)
    for path in sorted(unread.keys() - {folder / name for name in layout.files}):
        yield Finding(NOTE, harness.name, f"{path} was not checked: {unread[path]}")
    if not any(map(shutil.which, harness.programs)):
        yield Finding(NOTE, harness.name, f"{harness.programs[0]} is not installed, or not on the PATH")
    yield from (Finding(NOTE, harness.name, step) for step in layout.steps)


def _examine(switches: Sequence[Switch]) -> tuple[list[str], dict[Path, str]]:
    """A sentence for each switch that is off, and the reason for each file that could not be read."""
    settings, unread = {}, {}
    for path in dict.fromkeys(path for switch in switches for path in switch.files):
        try:
            settings[path] = Document.load(path).data
        except Unusable as reason:
            unread[path] = str(reason)
    faults = []
    for switch in switches:
        values = {path: _value(settings.get(path), switch.keys) for path in switch.files}
        given = [path for path, value in values.items() if value is not None]
        faults += [
            f"{'.'.join(switch.keys)} in {path} switches {switch.affects} off; change it there"
            for path in (given if switch.adds_up else given[:1])
            if switch.is_off(values[path])
        ]
    return faults, unread


def _value(settings: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return settings


def _check_part(part: Server | Hooks | Script, document: Document, cure: str) -> Iterator[tuple[str, str]]:
    if isinstance(part, Server):
        yield from _check_entry(part, document, cure)
    elif isinstance(part, Hooks):
        yield from _check_hooks(part, document, cure)
    elif not part.find(document):
        yield BAD, f"the hooks are missing; {cure}"
    elif not document.data.endswith(part.text):
        yield NOTE, f"it is from another version or copy of trunkline; {cure}"


def _check_entry(entry: Server, document: Document, cure: str) -> Iterator[tuple[str, str]]:
    if not (line := entry.find(document)):
        yield BAD, f"the MCP entry is missing; {cure}"
        return
    if withheld := [name for name in entry.missing_variables(document) if os.environ.get(name)]:
        yield NOTE, f"the MCP entry does not pass on {', '.join(withheld)}; {cure}"
    yield from _check_program("the MCP entry", line[0], "correct it by hand" if entry.is_wrapped(document) else cure)


def _check_hooks(hooks: Hooks, document: Document, cure: str) -> Iterator[tuple[str, str]]:
    if missing := hooks.missing_events(document):
        events = HARNESSES[hooks.harness].events
        rings_on = not {events.get(moment) for moment in (Moment.PROMPT, Moment.TOOL, Moment.STOP)} & set(missing)
        yield NOTE if rings_on else BAD, f"a hook is missing for {', '.join(missing)}; {cure}"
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
