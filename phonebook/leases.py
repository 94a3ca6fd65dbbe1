"""Leases: who may touch a shared thing now. They run on the database's clock, which all servers share."""

from django.db.models import QuerySet

from phonebook import serializers as s
from phonebook import tokens
from phonebook.models import Lease
from phonebook.names import quoted
from trunkline_core import clock, dialect, limits
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, NotYet, Operation, Outcome
from trunkline_core.wakeups import switchboard

TOPIC_PREFIX = "lease:"


def topic(name: str) -> str:
    return f"{TOPIC_PREFIX}{name}"


def held(now: int) -> QuerySet[Lease]:
    live = Lease.objects.filter(holder__isnull=False, holder__revoked_at=None, expires_at__gt=now)
    return live.select_related("holder")


@Operation("lease-list", "List the leases held now.", writes=False)
def list_leases(caller: Caller | None = None) -> s.Leases:
    return {"leases": sorted(map(_view, held(dialect.database_now())), key=lambda lease: lease["name"])}


@Operation(
    "lease-take",
    "Take or renew an advisory lease on a shared thing.",
    s.TakeInput,
    waits=True,
    topic=lambda arguments: topic(arguments["name"]),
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
    lease, now = _lock(name)
    if fence is not None and not (lease and lease.fence == fence and _belongs(lease, caller, claim)):
        raise Refusal("LEASE_LOST", f"your lease on {quoted(name)} has ended: stop that work, and take it again")
    if lease and not _belongs(lease, caller, claim):
        return NotYet(_taken(lease, caller, now), retry_in_ms=lease.expires_at - now)
    if lease is None:
        _require_room(caller, now)
        lease = Lease.objects.filter(name=name).first() or Lease(name=name)
        lease.holder_id, lease.claim_hash, lease.note = caller.id, _hashed(claim), None
        lease.fence += 1
    elif now + ttl_seconds * clock.SECOND < lease.expires_at:
        switchboard.ring_on_commit([topic(name)])  # waiters have set their alarms for the later end
    lease.note = lease.note if note is None else note
    lease.expires_at = now + ttl_seconds * clock.SECOND
    lease.save()
    return {"lease": _view(lease)}


@Operation("lease-release", "Give up a lease.", s.ReleaseInput)
def release(caller: Caller, *, name: str, claim: str | None = None) -> s.Released:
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
    return Refusal("LEASE_HELD", message, {"lease": _view(lease)})


def _view(lease: Lease) -> s.LeaseShape:
    return {
        "name": lease.name,
        "holder": str(lease.holder),
        "note": lease.note,
        "expiresAt": lease.expires_at,
        "fence": lease.fence,
    }
