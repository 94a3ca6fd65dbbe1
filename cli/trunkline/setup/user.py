"""`trunkline setup`: the harnesses' user settings, and the server on which their sessions take seats."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from trunkline import local
from trunkline.errors import TrunklineError
from trunkline.harness.base import Harness
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import machine
from trunkline.identity.profiles import Profiles
from trunkline.local import sharing
from trunkline.local.control import NO_SERVER
from trunkline.setup.layout import Layout
from trunkline.setup.report import Report, steps_for_the_command


def is_on_this_machine(harness: Harness) -> bool:
    return any(map(shutil.which, harness.programs)) or harness.home().is_dir()


def set_up(named: Harness | None, *, dry_run: bool) -> Report:
    joined = machine.joined()
    if not joined and not local.installed():
        raise TrunklineError(f"{NO_SERVER}. Then run `trunkline setup` again. No file was changed")
    harnesses = [named] if named else list(filter(is_on_this_machine, HARNESSES.values()))
    layouts = [Layout(harness, for_user=True) for harness in harnesses]
    report = Report(layouts, remove=False, dry_run=dry_run)
    report.notes += _other_identities()
    if joined and (stranded := local.left_behind()):
        report.notes += [f"stays behind on the local server: {line}" for line in stranded]
        report.notes.append("`trunkline admin console` still shows that mail")
    if joined and sharing.current():
        report.notes.append("the local server stops, also for the machines that it is shared with")
    if not dry_run:
        report.make_changes()
        _switch_on(joined)
    report.fields |= {
        "harnesses": [harness.name for harness in harnesses],
        "server": joined.url if joined else local.URL,
    }
    if joined:
        report.lines.append(f"sessions {'would ' * dry_run}take seats on {joined.url}, as the machine {joined.name}")
    else:
        report.lines.append("would start the local server" if dry_run else local.describe())
    report.steps += [*steps_for_the_command(), *_harness_steps(layouts, report)]
    return report


def _switch_on(joined: machine.Machine | None) -> None:
    if joined:
        machine.switch_on()
        local.disable()
    else:
        local.enable()
        machine.switch_on()
        local.start()


def _other_identities() -> Iterator[str]:
    """What comes before a seat, and what no longer does."""
    if os.environ.get("TRUNKLINE_TOKEN", "").strip():
        yield "TRUNKLINE_TOKEN is set: a session that has it acts as that agent, and gets none of its own"
    saved = Profiles.load()
    if len(saved.profiles) == 1 and not machine.seats_are_on():
        (name,) = map(saved.label, saved.profiles.values())
        yield (
            f"until now {name}, the only profile, was the agent in every folder. From now on it is only where it is"
            f" bound, or with --as {name}; `trunkline join --as {name}` binds a folder"
        )
    for folder, bound in saved.folders.items():
        names = sorted({saved.label(saved.profiles[key]) for key in bound.values() if key in saved.profiles})
        if names and Path(folder).is_dir():
            yield f"sessions in and below {folder} are still {' or '.join(names)}, and get no agent of their own"


def _harness_steps(layouts: list[Layout], report: Report) -> Iterator[str]:
    if not layouts:
        yield f"install one of {', '.join(HARNESSES)}, none of which was found, and run `trunkline setup` again"
    changed = [each for each in layouts if any(c.layout is each and c.action != "keep" for c in report.changes)]
    if changed:
        yield f"start anew any open session of {', '.join(layout.harness.title for layout in changed)}"
    for layout in changed:
        yield from layout.steps


def remove(named: Harness | None, *, dry_run: bool) -> Report:
    """The seats and the local server go with the last harness."""
    layouts = [Layout(harness, for_user=True) for harness in HARNESSES.values()]
    installed = [layout for layout in layouts if layout.is_installed()]
    report = Report([Layout(named, for_user=True)] if named else installed, remove=True, dry_run=dry_run)
    staying = [layout.harness.name for layout in installed if named and layout.harness is not named]
    was_enabled = local.enabled()
    if not dry_run:
        report.make_changes()
        if not staying:
            machine.switch_off()
            local.disable()
    if staying:
        report.lines.append(f"still set up: {', '.join(staying)}; `trunkline setup --remove` takes out all")
    elif was_enabled:
        verb = "would stop" if dry_run else "stopped"
        report.lines.append(f"{verb} the local server; its data stays in {local.Folder().path}")
    elif not report.changes:
        report.lines.append("nothing is in your user settings; for this folder's: trunkline setup HARNESS --remove")
    return report
