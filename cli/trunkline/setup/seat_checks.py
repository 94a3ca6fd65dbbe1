"""What `doctor` says of seats: whether sessions take them, on which server, and which harnesses are left out."""

from collections.abc import Iterator

from trunkline import local
from trunkline.errors import TrunklineError
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import machine, seats
from trunkline.setup.findings import BAD, GOOD, NOTE, Finding
from trunkline.setup.layout import Layout
from trunkline.setup.user import is_on_this_machine


def check_seats() -> Iterator[Finding]:
    try:
        yield from _check_seats()
    except TrunklineError as error:
        yield Finding(BAD, "seats", error.message)


def _check_seats() -> Iterator[Finding]:
    joined, in_use = machine.joined(), machine.in_use()
    if joined and not in_use:
        yield Finding(NOTE, "seats", f"this machine has joined {joined.url}; `trunkline setup` puts its sessions there")
    if not machine.seats_are_on():
        return
    place = f"{in_use.url}, as the machine {in_use.name}" if in_use else "the local server"
    yield Finding(GOOD, "seats", f"a session that has no other agent gets its own, named REPO-HARNESS, on {place}")
    if held := sorted(seat.name for seat in seats.held() if seat.age() < seats.TRUSTED_SECONDS):
        yield Finding(GOOD, "seats", f"held on this machine now: {', '.join(held)}")
    if not in_use:
        yield Finding(GOOD if local.running() else NOTE, "local", local.describe())
    for harness in filter(is_on_this_machine, HARNESSES.values()):
        if not Layout(harness, for_user=True).is_installed():
            cure = f"run: trunkline setup --user {harness.name}"
            yield Finding(NOTE, harness.name, f"it is installed, but its user settings lack trunkline; {cure}")
