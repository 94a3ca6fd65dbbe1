"""Services for agents and invites."""

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from phonebook import leases, names, tokens
from phonebook.models import Agent, Invite, Server
from phonebook.presence import presence
from trunkline_core import clock, dialect
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Reply
from trunkline_core.wakeups import mailbox, switchboard


def health() -> Reply:
    """Writes, because a locked or full database can still be read."""
    dialect.require_storage()
    Server.objects.filter(id=presence.server_id or 0).update(seen_at=dialect.database_now())
    return {"ok": True}


def register(*, invite_code: str, name: str | None = None) -> Reply:
    if name is not None:
        names.require_usable(name)
    now = clock.now()
    invite = Invite.objects.filter(code_hash=tokens.digest(invite_code.strip()))
    # The conditional UPDATE picks one winner; a later refusal rolls it back.
    if not invite.filter(used_at=None, expires_at__gt=now).update(used_at=now):
        message = "this invite is unknown, spent or expired: ask the operator to run `trunkline admin invite`"
        raise Refusal("INVITE_INVALID", message)
    pinned = invite.get().pinned_name
    if pinned is not None and name not in (None, pinned):
        raise Refusal("INVITE_INVALID", f"this invite is for the name {names.quoted(pinned)}: register with that name")
    if not (name := name or pinned):
        raise invalid("name", "is required, because this invite is not pinned to one: add --name NAME")
    agent, token = _create(name)
    invite.update(used_by=agent)
    return {"name": name, "token": token}


def phonebook(caller: Caller) -> Reply:
    return {"agents": entries()}


def entries() -> list[Reply]:
    listening = presence.listening()
    living = Agent.objects.living().values_list("name", "id", "status", "last_seen_at")
    return [
        {"name": name, "status": status, "lastSeenAt": presence.last_seen(key, seen_at), "listening": key in listening}
        for name, key, status, seen_at in sorted(living)
    ]


def whoami(caller: Caller) -> Reply:
    return {"name": caller.name, "status": Agent.objects.values_list("status", flat=True).get(id=caller.id)}


def checkin(caller: Caller, *, status: str | None = None) -> Reply:
    if status is not None:
        Agent.objects.filter(id=caller.id).update(status=status)
    return whoami(caller)


def add(*, name: str) -> Reply:
    return {"name": name, "token": _create(name)[1]}


def invite(*, ttl_hours: float, name: str | None = None) -> Reply:
    if name is not None:
        names.require_usable(name)
        if Agent.objects.living().filter(name=name).exists():
            raise _taken(name)
    code, now = tokens.new_invite_code(), clock.now()
    expires_at = now + round(ttl_hours * clock.HOUR)
    stored = Invite.objects.create(
        code_hash=tokens.digest(code), pinned_name=name, created_at=now, expires_at=expires_at
    )
    return {"id": stored.id, "name": name, "code": code, "expiresAt": expires_at}


def open_invites() -> QuerySet[Invite]:
    return Invite.objects.filter(used_at=None, expires_at__gt=clock.now()).order_by("id")


def cancel_invite(*, invite_id: int) -> Reply:
    """It expires at time 0, so that no server whose clock is behind still takes it."""
    if not open_invites().filter(id=invite_id).update(expires_at=0):
        raise Refusal("NOT_FOUND", f"there is no open invite #{invite_id}: `trunkline admin invites` lists them")
    return {"id": invite_id, "cancelled": True}


def rotate(*, name: str) -> Reply:
    token = tokens.new_token()
    _change(name, token_hash=tokens.digest(token))
    return {"name": name, "token": token}


def revoke(*, name: str) -> Reply:
    leases.release_all(_change(name, token_hash=None, revoked_at=clock.now()))
    return {"name": name}


def pause(*, name: str, reason: str = "") -> Reply:
    _change(name, pause_reason=reason)
    return {"name": name, "paused": True}


def resume(*, name: str) -> Reply:
    _change(name, pause_reason=None)
    return {"name": name, "paused": False}


def require_not_paused(caller: Caller) -> None:
    if caller.pause_reason is not None:
        reason = f" ({caller.pause_reason})" if caller.pause_reason else ""
        raise Refusal("PAUSED", f"the operator has paused your sends{reason}: you can still read; wait to be resumed")


def _change(name: str, **columns: object) -> int:
    agent_id = names.find(name, "name")
    Agent.objects.living().filter(id=agent_id).update(**columns)
    switchboard.ring_on_commit([mailbox(agent_id)])
    return agent_id


def _create(name: str) -> tuple[Agent, str]:
    names.require_usable(name)
    token, now = tokens.new_token(), clock.now()
    try:
        with transaction.atomic():
            agent = Agent.objects.create(name=name, token_hash=tokens.digest(token), created_at=now, last_seen_at=now)
    except IntegrityError:
        raise _taken(name) from None
    return agent, token


def _taken(name: str) -> Refusal:
    cure = f"choose another or, for a lost token, have the operator run `trunkline admin rotate {name}`"
    return Refusal("NAME_TAKEN", f"the name {names.quoted(name)} is taken: {cure}")
