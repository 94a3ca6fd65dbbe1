"""Seats: agents that sessions hold and renew as they would a lease, so that a dead session lets go by itself."""

from collections.abc import Collection
from typing import Any

from phonebook import leases, seat_choice, signals, tokens
from phonebook import serializers as s
from phonebook.models import Agent, Conversation, Seat
from phonebook.presence import presence as listeners
from phonebook.roles import roles_of, set_roles
from phonebook.seat_choice import SHELL, Newcomer
from trunkline_core import clock, dialect
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation
from trunkline_core.wakeups import mailbox, switchboard

HOLD_SECONDS = 45
# Sessions renew every 15 s. After the server was down or asleep, each gets this long to show that it still lives.
REPRIEVE_MS = 20 * clock.SECOND
CONVERSATIONS_PER_SEAT = 100


def lock() -> None:
    """One lock for all seats, since names are shared by all machines. It comes before any other lock."""
    dialect.lock("seats")


@Operation("seat-take", "With a machine's key: get a session's seat, and its token.", s.TakeSeatInput, public=True)
def take_seat(
    *,
    key: str,
    harness: str,
    folder: str,
    session: str | None = None,
    conversation: str | None = None,
    repository: str | None = None,
    repository_id: str | None = None,
    worktrees: list[str] | None = None,
    origin: str | None = None,
    name: str | None = None,
    role: list[str] | None = None,
    headless: bool = False,
    hold_seconds: int = HOLD_SECONDS,
    **state: Any,
) -> s.Seated:
    tokens.machine_with(key)  # a stranger does not get as far as the lock
    lock()
    machine, is_terminal = tokens.machine_with(key), harness == SHELL
    if session is None and not is_terminal:
        raise invalid("session", f"is required, unless harness is {SHELL}")
    ids = ["" if is_terminal or not given else tokens.digest(given) for given in (session, conversation)]
    path = repository or folder
    folders = None if worktrees is None else {path, *worktrees}
    newcomer = Newcomer(machine, harness, folder, folders, ids[0], ids[1], name, headless, dialect.database_now())
    seat = seat_choice.choose(newcomer, seat_choice.repository_of(machine, path, repository_id or path, origin))
    fresh = not is_terminal and not (seat.held_until and seat.session_hash == newcomer.session)
    if not is_terminal:
        _seat(newcomer, seat, role)
        _hold(seat, newcomer.now, hold_seconds, **state)
    elif seat.harness == SHELL:
        Seat.objects.filter(pk=seat.pk).update(folder=folder, branch=state.get("branch") or None)
        if role is not None:
            set_roles(seat.agent_id, role)
    return {
        "name": seat.agent.name,
        "token": tokens.issue_for_seat(key, seat),
        "roles": roles_of(seat.agent_id),
        "machine": machine.name,
        "folder": folder if is_terminal else seat.folder,
        "holdSeconds": 0 if is_terminal else hold_seconds,
        "fresh": fresh,
    }


@Operation("seat-renew", "Keep your seat, and say how your session is.", s.RenewSeatInput, logged_as=())
def renew_seat(caller: Caller, *, hold_seconds: int = HOLD_SECONDS, **state: Any) -> s.Renewed:
    """It takes back a seat whose hold has run out, but not one that was left: a relay may outlive its session."""
    seat = _of(caller)
    if seat.has_left or seat.harness == SHELL:
        return {"held": False, "holdSeconds": 0}
    _hold(seat, dialect.database_now(), hold_seconds, **state)
    return {"held": True, "holdSeconds": hold_seconds}


@Operation("seat-leave", "Give up your seat. Its mail stays.")
def leave_seat(caller: Caller) -> s.Named:
    if (seat := _of(caller)).harness != SHELL:
        _vacate(seat, has_left=True)
    return {"name": caller.name}


class Sweep:
    """A step of the watcher's sweep: a seat whose hold has run out goes away."""

    def __init__(self) -> None:
        self._last_round = 0

    def __call__(self) -> bool:
        # No session could renew while the server was down, or the laptop asleep.
        if clock.now() - self._last_round > REPRIEVE_MS // 2:
            lock()
            until = dialect.database_now() + REPRIEVE_MS
            Seat.objects.filter(held_until__lt=until).update(held_until=until)
        self._last_round = clock.now()
        return vacate_one_due()


def vacate_one_due() -> bool:
    due = Seat.objects.filter(held_until__lte=dialect.database_now()).order_by("held_until")
    if not due.exists():
        return False
    lock()
    if seat := due.first():
        _vacate(seat, has_left=False)
    return True


def any_held() -> bool:
    return Seat.objects.filter(held_until__isnull=False, agent__revoked_at=None).exists()


def describe(listening: Collection[int] | None = None) -> dict[int, s.Whereabouts]:
    """What the phonebook says of each seat, by its agent's id."""
    seats = list(Seat.objects.filter(agent__revoked_at=None).select_related("repository__machine"))
    if not seats:
        return {}
    now, listening = dialect.database_now(), listeners.listening() if listening is None else listening
    described: dict[int, s.Whereabouts] = {}
    for seat in seats:
        entry: s.Whereabouts = {"machine": seat.repository.machine.name, "folder": seat.folder, "branch": seat.branch}
        if seat.harness != SHELL:
            entry["presence"] = "away" if seat.held_until is None else "working" if seat.is_working else "idle"
            can_hear = seat.wakeable_until > now or seat.agent_id in listening
            entry["wakeable"] = entry["presence"] == "idle" and can_hear
        described[seat.agent_id] = entry
    return described


def _of(caller: Caller) -> Seat:
    """The token was checked before the lock, and another session may have come in between."""
    lock()
    seat = Seat.objects.filter(agent_id=caller.id).first()
    if seat is None:
        raise Refusal(
            "FORBIDDEN", f"{caller.name} is an invited agent, not a seat, so it has nothing to renew or leave"
        )
    if caller.session not in (None, tokens.session_mark(seat.session_hash)):
        raise tokens.superseded(caller.name)
    return seat


def _seat(newcomer: Newcomer, seat: Seat, roles: list[str] | None) -> None:
    """Makes the newcomer the seat's session, if it is not already."""
    if seat.session_hash != newcomer.session:
        if earlier := newcomer.own_seat():
            _vacate(earlier, has_left=True)
            Seat.objects.filter(pk=earlier.pk).update(session_hash="")
        _vacate(seat, has_left=False)  # the sweep may not have come to its last session yet
        latest = seat.conversations.order_by("id").last()
        if not (latest and latest.id_hash == newcomer.conversation):
            Agent.objects.filter(id=seat.agent_id).update(status=None)
            roles = [seat.repository.label] if roles is None else roles
        if roles is not None:
            set_roles(seat.agent_id, roles)
        seat.session_hash, seat.harness, seat.folder = newcomer.session, newcomer.harness, newcomer.folder
        seat.is_working, seat.branch = False, None
        switchboard.ring_on_commit([mailbox(seat.agent_id)])  # what the last session left listening is refused now
    if newcomer.conversation:
        _remember(seat, newcomer.conversation)


def _remember(seat: Seat, conversation: str) -> None:
    Conversation.objects.filter(id_hash=conversation, seat__repository__machine=seat.repository.machine_id).delete()
    Conversation.objects.create(seat=seat, id_hash=conversation)
    oldest = seat.conversations.order_by("-id").values_list("id", flat=True)[CONVERSATIONS_PER_SEAT:]
    Conversation.objects.filter(id__in=list(oldest)).delete()


def _hold(
    seat: Seat,
    now: int,
    seconds: int,
    presence: str | None = None,
    wakeable: bool | None = None,
    branch: str | None = None,
) -> None:
    if seat.held_until is None:
        Agent.objects.filter(id=seat.agent_id).update(away_since=None)
    seat.held_until, seat.has_left = now + seconds * clock.SECOND, False
    if presence is not None:
        seat.is_working = presence == "working"
    if wakeable is not None:
        seat.wakeable_until = now + HOLD_SECONDS * clock.SECOND if wakeable else 0
    if branch is not None:
        seat.branch = branch or None
    seat.save()
    listeners.saw(seat.agent_id)


def _vacate(seat: Seat, *, has_left: bool) -> None:
    """The one way in which a seat goes away. Its mail, and what it owes, stay."""
    was_held = seat.held_until is not None
    seat.held_until, seat.wakeable_until, seat.has_left = None, 0, has_left
    seat.is_working &= not has_left
    seat.save()
    if was_held and Agent.objects.living().filter(id=seat.agent_id).update(away_since=clock.now()):
        leases.release_for_absence(seat.agent_id, is_reachable=has_left)
        signals.went_away.send(sender=None, agent_id=seat.agent_id)
