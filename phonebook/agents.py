"""Services for agents and invites. Those from `add` on are the operator's, and have no route."""

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet, TextField, Value
from django.db.models.functions import Coalesce

from phonebook import leases, names, seats, tokens
from phonebook import serializers as s
from phonebook.models import Agent, Invite, Role, Seat, Server
from phonebook.presence import HEARTBEAT_MS, presence
from phonebook.roles import roles_by_agent, roles_of, set_roles
from trunkline_core import clock, dialect
from trunkline_core.errors import Refusal, invalid
from trunkline_core.operations import Caller, Operation
from trunkline_core.wakeups import mailbox, switchboard


@Operation("health", "Whether the server and its database work.", public=True, logged_as=())
def health() -> s.Health:
    """A locked or full database can still be read, so this takes the lock, and writes if the heartbeat is late."""
    dialect.require_storage()
    now = dialect.database_now()
    Server.objects.filter(id=presence.server_id or 0, seen_at__lt=now - HEARTBEAT_MS - clock.SECOND).update(seen_at=now)
    return {"ok": True}


@Operation(
    "register", "Spend an invite, and get the token. A pinned invite needs no name.", s.RegisterInput, 201, public=True
)
def register(*, invite_code: str, name: str | None = None) -> s.Registered:
    if name is not None:
        names.require_usable(name)
    invite = spend_invite(invite_code)
    pinned = invite.pinned_name
    if pinned is not None and name not in (None, pinned):
        raise Refusal("INVITE_INVALID", f"this invite is for the name {names.quoted(pinned)}: register with that name")
    if not (name := name or pinned):
        raise invalid(
            "name", "is required, because this invite is not pinned to one: add --name with a name for the agent"
        )
    agent, token = _create(name)
    Invite.objects.filter(id=invite.id).update(used_by=agent)
    return {"name": name, "token": token}


def spend_invite(code: str, *, for_machine: bool = False) -> Invite:
    now = clock.now()
    invite = Invite.objects.filter(code_hash=tokens.digest(code.strip()))
    # The conditional UPDATE picks one winner; a later refusal rolls it back.
    if not invite.filter(used_at=None, expires_at__gt=now).update(used_at=now):
        command = f"trunkline admin invite{' --machine NAME' if for_machine else ''}"
        raise Refusal(
            "INVITE_INVALID", f"this invite is unknown, spent or expired: ask the operator to run `{command}`"
        )
    spent = invite.get()
    if spent.for_machine != for_machine:
        whose = "a machine's, not an agent's" if spent.for_machine else "an agent's, not a machine's"
        raise Refusal("INVITE_INVALID", f"this invite is {whose}: run its `trunkline join` line with a current client")
    return spent


@Operation("phonebook", "List the agents, their status and roles, and who listens.", writes=False, lengthy=True)
def phonebook(caller: Caller) -> s.Phonebook:
    return {"agents": entries()}


def entries() -> list[s.AgentShape]:
    listening, roles = presence.listening(), roles_by_agent()
    whereabouts = seats.describe(listening)
    living = Agent.objects.living().values_list("name", "id", "status", "last_seen_at")
    return [
        {
            "name": name,
            "status": status,
            "lastSeenAt": presence.last_seen(key, seen_at),
            "listening": key in listening,
            "roles": roles[key],
            **whereabouts.get(key, {}),
        }
        for name, key, status, seen_at in sorted(living)
    ]


@Operation("whoami", "Your own name, status and roles, and whether you are paused.", writes=False)
def whoami(caller: Caller) -> s.Me:
    me: s.Me = {"name": caller.name, "status": Agent.objects.values_list("status", flat=True).get(id=caller.id)}
    if roles := roles_of(caller.id):
        me["roles"] = roles
    if caller.pause_reason is not None:
        me["paused"], me["pauseReason"] = True, caller.pause_reason
    return me


@Operation("checkin", "Set your status, or replace your roles.", s.CheckinInput, tool=True)
def checkin(caller: Caller, *, status: str | None = None, roles: list[str] | None = None) -> s.Me:
    if status is not None:
        Agent.objects.filter(id=caller.id).update(status=status)
    if roles is not None:
        # Whoever dials a repository means whoever works there, whatever else that session does.
        of_repository = Role.objects.filter(agent_id=caller.id, name=F("agent__seat__repository__label"))
        set_roles(caller.id, roles and [*roles, *of_repository.values_list("name", flat=True)])
    return whoami(caller)


@Operation("add", "Add an agent, and get its token.", s.AgentInput)
def add(*, name: str) -> s.Registered:
    return {"name": name, "token": _create(name)[1]}


@Operation("invite", "Make a single-use invite.", s.InviteInput)
def invite(*, ttl_hours: float, name: str | None = None) -> s.Invited:
    if name is not None:
        names.require_usable(name)
        if Agent.objects.living().filter(name=name).exists():
            raise _taken(name)
    return store_invite(name, ttl_hours)


def store_invite(name: str | None, ttl_hours: float, *, for_machine: bool = False) -> s.Invited:
    code, now = tokens.new_invite_code(for_machine=for_machine), clock.now()
    expires_at = now + round(ttl_hours * clock.HOUR)
    stored = Invite.objects.create(
        code_hash=tokens.digest(code), pinned_name=name, for_machine=for_machine, created_at=now, expires_at=expires_at
    )
    return {"id": stored.id, "name": name, "code": code, "expiresAt": expires_at}


def open_invites() -> QuerySet[Invite]:
    return Invite.objects.filter(used_at=None, expires_at__gt=clock.now()).order_by("id")


@Operation("cancel-invite", "Void an unspent invite.", s.CancelInviteInput)
def cancel_invite(*, invite_id: int) -> s.Done:
    """It expires at time 0, so that no server whose clock is behind still takes it."""
    if not open_invites().filter(id=invite_id).update(expires_at=0):
        raise Refusal("NOT_FOUND", f"there is no open invite #{invite_id}: `trunkline admin invites` lists them")
    return {}


@Operation("rotate", "Give an agent a new token. It keeps its mail.", s.AgentInput)
def rotate(*, name: str) -> s.Registered:
    if Seat.objects.filter(agent_id=names.find(name, "name")).exists():
        cure = "revoke it, and its next session makes a new one"
        raise Refusal("FORBIDDEN", f"{names.quoted(name)} is a seat, whose token comes from its machine's key: {cure}")
    token = tokens.new_token()
    _change(name, token_hash=tokens.digest(token))
    return {"name": name, "token": token}


@Operation("revoke", "Remove an agent for good, and free its name.", s.AgentInput)
def revoke(*, name: str) -> s.Named:
    leases.release_all(_change(name, token_hash=None, revoked_at=clock.now()))
    return {"name": name}


@Operation("pause", "Refuse an agent's sends. Its mail keeps collecting.", s.PauseInput)
def pause(*, name: str, reason: str = "") -> s.Named:
    """Without a reason, an agent that is paused already keeps the one that it has."""
    _change(name, pause_reason=reason or Coalesce("pause_reason", Value(""), output_field=TextField()))
    return {"name": name}


@Operation("resume", "Let a paused agent send again.", s.AgentInput)
def resume(*, name: str) -> s.Named:
    _change(name, pause_reason=None)
    return {"name": name}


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
