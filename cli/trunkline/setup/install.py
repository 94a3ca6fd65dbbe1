"""Make the phone ring in a harness: add the MCP entry, the hooks and a short guide to this project folder.

Other settings are kept, and no token is written here. With --as NAME this harness gets an agent of its own.
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from trunkline.commands import OK
from trunkline.harness.command import cache_holding, own_command
from trunkline.harness.dialects import harness_name
from trunkline.identity.profiles import Profile, Profiles, current_folder
from trunkline.setup import changes
from trunkline.setup.documents import Document
from trunkline.setup.hooks import Hooks
from trunkline.setup.layouts import LAYOUTS, Layout
from trunkline.setup.parts import Guide, Server
from trunkline.setup.whoami import overriding_variables
from trunkline.terminal import output, plain

EXAMPLES = """
trunkline setup claude
trunkline setup codex --as bob --dry-run
trunkline setup codex --remove
"""
DONE = {"create": "created", "edit": "edited", "delete": "deleted", "keep": "unchanged"}


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", type=harness_name, choices=LAYOUTS)
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument("--remove", action="store_true", help="take out what setup added")


def run(args: argparse.Namespace) -> int:
    layout, saved = LAYOUTS[args.harness](own_command()), Profiles.load()
    profile = None if args.remove else _profile(saved, args)
    shared = _shared_guides(args.harness) if args.remove else {}
    planned = [changes.plan(name, parts, remove=args.remove) for name, parts in layout.files.items()]
    planned = [change._replace(after=change.before) if change.name in shared else change for change in planned]
    notes = [f"{name} keeps the guide, since {other} reads the same file" for name, other in shared.items()]
    notes += [note for change in planned for note in _wrapped(change, layout, remove=args.remove)]
    if not args.dry_run:
        _bind(saved, profile, args)
        for change in planned:
            if change.action != "keep":
                changes.make(change)
    steps = [] if args.remove else _steps(layout, profile)
    if args.json:
        files = [{"path": change.name, "action": change.action} for change in planned]
        agent = profile and profile.name
        output.say_json({"agent": agent, "dryRun": args.dry_run, "files": files, "notes": notes, "steps": steps})
    else:
        lines = [line for change in planned for line in _describe(change, layout, args)]
        lines += _agent_lines(saved, profile, args.harness)
        lines += [f"note: {note}" for note in notes] + [f"to do: {step}" for step in steps]
        output.say(*map(plain.escape, lines))
    return OK


def _profile(saved: Profiles, args: argparse.Namespace) -> Profile | None:
    if args.as_name is not None:
        return saved.named(args.as_name)
    if not saved.profiles or (overriding_variables() and not saved.bound(current_folder(), args.harness)):
        return None
    return saved.chosen(args.harness)[0]


def _bind(saved: Profiles, profile: Profile | None, args: argparse.Namespace) -> None:
    """The only profile is bound too, or the next `join` on this machine would leave this harness without an agent."""
    folder = current_folder()
    if profile and (args.as_name or not saved.bound(folder, args.harness)):
        with Profiles.editing() as editing:
            editing.bind(folder, profile, args.harness)
    elif args.remove and saved.bound_exactly(folder, args.harness):
        with Profiles.editing() as editing:
            editing.unbind(folder, args.harness)


def _shared_guides(harness: str) -> dict[str, str]:
    """Each guide file of this harness that, through a link, is also that of another harness that is set up here."""

    def guides(name: str) -> dict[str, str]:
        files = LAYOUTS[name]([]).files
        return {os.path.realpath(file): file for file, parts in files.items() if isinstance(parts[0], Guide)}

    own, others = guides(harness), [other for other in LAYOUTS if other != harness and is_set_up(other)]
    return {own[path]: other for other in others for path in guides(other) if path in own}


def _wrapped(change: changes.Change, layout: Layout, *, remove: bool) -> Iterator[str]:
    """Names what the person has wrapped. It quotes no command, which may hold a secret."""
    document = Document(Path(change.name), change.after)
    advice = "take trunkline out of them by hand" if remove else f"they should start {own_command()[0]}"
    for part in layout.files[change.name]:
        if isinstance(part, Hooks) and (events := {hook.event for hook in part.find(document) if hook.is_wrapped}):
            yield f"{change.name} keeps the hooks that you changed ({', '.join(sorted(events))}); {advice}"
        elif isinstance(part, Server) and part.is_wrapped(document):
            yield f"{change.name} keeps the MCP command that you changed; it should start {own_command()[0]}"


def cache_warning(program: str) -> str | None:
    if cache := cache_holding(program):
        return (
            f"trunkline runs from the cache {cache}, and the phone stops when that is cleaned;"
            " install it (`uv tool install` or `pipx install`), and run setup again"
        )
    return None


def _describe(change: changes.Change, layout: Layout, args: argparse.Namespace) -> list[str]:
    if not args.dry_run or change.action == "keep":
        return [f"{DONE[change.action]} {change.name} ({change.what})"]
    # Our parts alone, not a diff: the rest of the file may hold secrets.
    ours = None if args.remove else changes.with_parts(Path(change.name), None, layout.files[change.name])
    shown = (f"  {line}" for line in (ours or b"").decode().splitlines())
    return [f"would {change.action} {change.name} ({change.what})", *shown]


def _agent_lines(saved: Profiles, profile: Profile | None, harness: str) -> list[str]:
    if profile is None:
        return []
    before = saved.bound(current_folder(), harness)
    was = f" (it was {saved.label(before[0])})" if before and before[0] != profile else ""
    lines = [f"{harness} in this folder is {saved.label(profile)}{was}"]
    for other in LAYOUTS:
        bound = saved.bound(current_folder(), other)
        if other != harness and bound and bound[0] == profile and is_set_up(other):
            lines.append(f"note: so is {other}, and they share a mailbox; join again, and run setup with --as NAME")
    return lines


def is_set_up(harness: str, folder: Path = Path()) -> bool:
    """Whether a file names our command for this harness; also true of a file that no longer parses."""
    paths = (folder / name for name in LAYOUTS[harness]([]).files if name.endswith((".json", ".toml")))
    marks = (f" hook {harness}".encode(), b'"--harness"')
    try:
        return any(mark in path.read_bytes() for path in paths if path.is_file() for mark in marks)
    except OSError:
        return False


def _steps(layout: Layout, profile: Profile | None) -> list[str]:
    steps = []
    if warning := overriding_variables():
        steps.append(warning if profile else "start the harness with TRUNKLINE_URL and TRUNKLINE_TOKEN set")
    elif profile is None:
        steps.append("run the `trunkline join` line of an invite in this folder")
    if not any(map(shutil.which, layout.programs)):
        steps.append(f"install {layout.programs[0]}, which is not on the PATH")
    if warning := cache_warning(own_command()[0]):
        steps.append(warning)
    elif not shutil.which("trunkline"):
        steps.append(f"put {Path(own_command()[0]).parent} on the PATH, so that the agent's shell finds trunkline")
    if current_folder() == Path.home().resolve():
        steps.append("this is your home folder, so these settings may apply to every project; --remove undoes them")
    return [*steps, *layout.steps, "keep the entry and the hooks out of commits: they name a path on this machine"]
