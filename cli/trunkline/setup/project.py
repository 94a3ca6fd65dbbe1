"""`trunkline setup HARNESS`: one harness in the current folder, acting as an agent that has joined."""

import shutil
from pathlib import Path

from trunkline.harness.base import Harness
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import machine
from trunkline.identity.profiles import Profile, Profiles, current_folder
from trunkline.setup.layout import Layout
from trunkline.setup.report import Report, steps_for_the_command
from trunkline.setup.whoami import overriding_variables


def set_up(harness: Harness, as_name: str | None, *, remove: bool, dry_run: bool) -> Report:
    layout, saved = Layout(harness), Profiles.load()
    profile = None if remove else _profile(saved, harness.name, as_name)
    report = Report([layout], remove=remove, dry_run=dry_run)
    if not dry_run:
        _bind(saved, harness.name, profile, by_name=bool(as_name), remove=remove)
        report.make_changes()
    report.fields["agent"] = profile and profile.name
    report.lines += _agent_lines(saved, profile, harness.name) if profile else []
    report.steps += [] if remove else _steps(layout, profile)
    return report


def _profile(saved: Profiles, harness: str, as_name: str | None) -> Profile | None:
    if as_name is not None:
        return saved.named(as_name)
    has_another = overriding_variables() or machine.seats_are_on()
    if not saved.profiles or (has_another and not saved.bound(current_folder(), harness)):
        return None
    return saved.chosen(harness)[0]


def _bind(saved: Profiles, harness: str, profile: Profile | None, *, by_name: bool, remove: bool) -> None:
    """The only profile is bound too, or the next `join` on this machine would leave this harness without an agent."""
    folder = current_folder()
    if profile and (by_name or not saved.bound(folder, harness)):
        with Profiles.editing() as editing:
            editing.bind(folder, profile, harness)
    elif remove and saved.bound_exactly(folder, harness):
        with Profiles.editing() as editing:
            editing.unbind(folder, harness)


def _agent_lines(saved: Profiles, profile: Profile, harness: str) -> list[str]:
    before = saved.bound(current_folder(), harness)
    was = f" (it was {saved.label(before[0])})" if before and before[0] != profile else ""
    lines = [f"{harness} in this folder is {saved.label(profile)}{was}"]
    for other in HARNESSES:
        bound = saved.bound(current_folder(), other)
        if other != harness and bound and bound[0] == profile and Layout(HARNESSES[other]).is_installed():
            lines.append(f"note: so is {other}, and they share a mailbox; join again, and run setup with --as NAME")
    return lines


def _steps(layout: Layout, profile: Profile | None) -> list[str]:
    steps = []
    if warning := overriding_variables():
        steps.append(warning if profile else "start the harness with TRUNKLINE_URL and TRUNKLINE_TOKEN set")
    elif profile is None and not machine.seats_are_on():
        steps.append("run the `trunkline join` line of an invite in this folder")
    if not any(map(shutil.which, layout.harness.programs)):
        steps.append(f"install {layout.harness.programs[0]}, which is not on the PATH")
    steps += steps_for_the_command()
    if current_folder() == Path.home().resolve():
        steps.append("this is your home folder, so these settings may apply to every project; --remove undoes them")
    steps.append(f"start {layout.harness.title} anew in this folder, and trust the folder if it asks")
    return [*steps, *layout.steps, "keep the entry and the hooks out of commits: they name a path on this machine"]
