"""Keeps a session's seat while the session lives, and tells the phonebook whether it works or is idle."""

import threading
import time
from contextlib import suppress

from trunkline.errors import TrunklineError
from trunkline.harness.hook_state import HookState
from trunkline.harness.kinds import HARNESSES
from trunkline.identity import Identity, machine, processes, seats
from trunkline.identity.profiles import current_folder
from trunkline.identity.seating import RENEW_SECONDS, State
from trunkline.identity.seats import Seat


def report(seat: Seat, *, by_waiter: bool = False) -> None:
    """Renews the seat with what its hooks have noted, so that a turn that was interrupted also ends in `idle`."""
    memory, state = HookState(Identity.of_seat(seat)).read(), State()
    if memory.runs:
        state["presence"] = "working" if any(run.is_working() for run in memory.runs.values()) else "idle"
    if by_waiter:
        state["wakeable"] = not memory.out_of_wakes()
    seats.renew(seat, **state)


def keep_seats(harness: str) -> None:
    """For the relay: from now on, a thread renews the seats of the harness that started this process."""
    process = processes.harness_process()

    def keep() -> None:
        while not processes.has_ended(process):
            with suppress(TrunklineError, OSError):
                renew_seats_of(harness, process)
            time.sleep(RENEW_SECONDS / 3)

    threading.Thread(target=keep, daemon=True).start()


def renew_seats_of(harness: str, process: str) -> None:
    """Those that no waiter and no other relay has renewed in time. A suspended session cannot answer, so it is away."""
    if not machine.seats_are_on() or processes.is_suspended(process):
        return
    shared = str(current_folder()) if HARNESSES[harness].shares_seat else None
    for seat in seats.held():
        is_ours = seat.harness == harness and (seat.process == process or seat.holder == shared)
        if is_ours and seat.age() > RENEW_SECONDS:
            report(seat)
    seats.seat_latecomers(process)
    seats.look_after_all()
