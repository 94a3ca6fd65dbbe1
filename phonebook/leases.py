"""Leases: who may touch a shared thing now. They run on the database's clock, which all servers share."""

from functools import partial

from django.db.models import QuerySet

from phonebook import lease_queue, tokens
from phonebook import serializers as s
from phonebook.lease_queue import Place
from phonebook.models import Lease
from phonebook.names import quoted
from trunkline_core import clock, dialect, limits
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, NotYet, Operation, Outcome
from trunkline_core.wakeups import switchboard

TOPIC_PREFIX = "lease:"
# `lease run` renews at least every 5 s.
RUNNER_GRACE_MS = 12 * clock.SECOND


def topic(name: str) -> str:
    return f"{TOPIC_PREFIX}{name}"


def held(now: int) -> QuerySet[Lease]:
    live = Lease.objects.filter(holder__isnull=False, holder__revoked_at=None, expires_at__gt=now)
    return live.select_related("holder")


@Operation("lease-list", "List the leases held now.", writes=False, lengthy=True)
def list_leases(caller: Caller | None = None) -> s.Leases:
    now = dialect.database_now()
    leases = sorted(held(now), key=str)
    waiting = lease_queue.names_by_lease(now) if leases else {}
    return {"leases": [_view(lease, waiting[lease.name]) for lease in leases]}


@Operation(
    "lease-take",
    "Take or renew an advisory lease on a shared thing.",
    s.TakeInput,
    waits=True,
    topic=lambda arguments: topic(arguments["name"]),
    outlasts_session=True,
)
def take(
    caller: Caller,
    *,
    name: str,
    ttl_seconds: int,
    note: str | None = None,
    claim: str | None = None,
    fence: int | None = None,
) -> Outcome[s.Taken]:
    _require_standing(caller, claim)
    lease, now = _lock(name)
    if fence is not None and not (lease and lease.fence == fence and _belongs(lease, caller, claim)):
        raise Refusal("LEASE_LOST", f"your lease on {quoted(name)} has ended: stop that work, and take it again")
    place = Place(name, caller.id, _hashed(claim))
    if lease and not _belongs(lease, caller, claim):
        _queue(caller, name, place, now)
        return NotYet(_taken(lease, caller, now), retry_in_ms=min(lease.expires_at - now, lease_queue.HEARTBEAT_MS))
    if lease is None:
        _require_room(caller, now)
        lease = Lease.objects.filter(name=name).first() or Lease(name=name)
        if ahead := place.first_ahead(now, patient=caller.may_wait):
            _queue(caller, name, place, now)
            return NotYet(_promised(lease, ahead, now), retry_in_ms=lease_queue.BETWEEN_POLLS_MS // 4)
        caller.afterwards.clear()
        if place.give_up():
            switchboard.ring_on_commit([topic(name)])  # the next waiter sets its alarm for this lease's end
        lease.holder_id, lease.claim_hash, lease.note = caller.id, _hashed(claim), None
        lease.fence += 1
    elif now + ttl_seconds * clock.SECOND < lease.expires_at:
        switchboard.ring_on_commit([topic(name)])  # waiters have set their alarms for the later end
    lease.note = lease.note if note is None else note
    lease.expires_at = now + ttl_seconds * clock.SECOND
    lease.save()
    return {"lease": _view(lease, _waiting(name, now))}


def _queue(caller: Caller, name: str, place: Place, now: int) -> None:
    if caller.may_wait:
        place.keep(now)
        caller.afterwards["end poll"] = partial(_end_poll, name, place)


def _end_poll(name: str, place: Place) -> None:
    dialect.lock("lease", name)
    place.end_poll()


def _waiting(name: str, now: int) -> list[str]:
    return lease_queue.names_by_lease(now, name)[name]


@Operation("lease-release", "Give up a lease.", s.ReleaseInput, outlasts_session=True)
def release(caller: Caller, *, name: str, claim: str | None = None) -> s.Released:
    _require_standing(caller, claim)
    lease, now = _lock(name)
    if lease and not _belongs(lease, caller, claim):
        raise _taken(lease, caller, now)
    if lease:
        _free(lease)
    return {"name": name, "released": lease is not None}


@Operation("release", "Free a lease, whoever holds it.", s.LeaseNameInput)
def force_release(*, name: str) -> s.Done:
    lease, _ = _lock(name)
    if lease is None:
        raise Refusal("NOT_FOUND", f"nobody holds a lease on {quoted(name)}: `trunkline admin status` lists those held")
    _free(lease)
    return {}


def release_all(agent_id: int) -> None:
    theirs = Lease.objects.filter(holder_id=agent_id)
    switchboard.ring_on_commit([topic(name) for name in theirs.values_list("name", flat=True)])
    theirs.update(holder=None)


def release_for_absence(agent_id: int, *, is_reachable: bool) -> None:
    """Frees the leases of an agent whose session is over. One with a claim is a `lease run`'s, which may go on.

    That one must soon renew, if its machine can reach us. If not, its command may run for as long as it was promised.
    """
    for name in sorted(held(dialect.database_now()).filter(holder_id=agent_id).values_list("name", flat=True)):
        lease, now = _lock(name)
        if lease is None or lease.holder_id != agent_id:
            continue
        if lease.claim_hash is None:
            _free(lease)
        elif is_reachable and lease.expires_at > now + RUNNER_GRACE_MS:
            Lease.objects.filter(id=lease.id).update(expires_at=now + RUNNER_GRACE_MS)


def _require_standing(caller: Caller, claim: str | None) -> None:
    """A `lease run` may outlive the session that started it, and touches only the lease that bears its claim."""
    if caller.superseded and claim is None:
        raise caller.superseded


def _lock(name: str) -> tuple[Lease | None, int]:
    dialect.lock("lease", name)
    now = dialect.database_now()
    return held(now).filter(name=name).first(), now


def _require_room(caller: Caller, now: int) -> None:
    """Every lease is in every agent's snapshot."""
    if held(now).filter(holder_id=caller.id).count() >= limits.LEASES_PER_AGENT:
        raise invalid("name", f"would be one more than the {limits.LEASES_PER_AGENT} leases you may hold: release some")


def _free(lease: Lease) -> None:
    lease.holder = None
    lease.save(update_fields=["holder"])
    switchboard.ring_on_commit([topic(lease.name)])


def _hashed(claim: str | None) -> str | None:
    return None if claim is None else tokens.digest(claim)


def _belongs(lease: Lease, caller: Caller, claim: str | None) -> bool:
    return lease.holder_id == caller.id and lease.claim_hash == _hashed(claim)


def _taken(lease: Lease, caller: Caller, now: int) -> Refusal:
    holder = "another of your own processes" if lease.holder_id == caller.id else str(lease.holder)
    note = f" ({quoted(lease.note)})" if lease.note else ""
    seconds = -((now - lease.expires_at) // clock.SECOND)
    message = f"{quoted(lease.name)} is held by {holder}{note} for {seconds} s more: wait for it, or ask the holder"
    others = [name for name in _waiting(lease.name, now) if name != caller.name]
    return Refusal("LEASE_HELD", message, {"lease": _view(lease, others)})


def _promised(lease: Lease, next_holder: str, now: int) -> Refusal:
    """The lease is free for a moment, and reads as that of the first waiter."""
    view = _view(lease, _waiting(lease.name, now))
    message = f"{quoted(lease.name)} is passing to {next_holder}, who waited first: wait for your turn"
    return Refusal("LEASE_HELD", message, {"lease": {**view, "holder": next_holder, "note": None, "expiresAt": now}})


def _view(lease: Lease, waiting: list[str]) -> s.LeaseShape:
    return {
        "name": lease.name,
        "holder": str(lease.holder),
        "note": lease.note,
        "expiresAt": lease.expires_at,
        "fence": lease.fence,
        "waiting": waiting,
    }
