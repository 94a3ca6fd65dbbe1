"""Machines: each has a key that makes and resumes its own seats, and does nothing else."""

from django.db.models import Count, Q

from phonebook import agents, names, seats, tokens
from phonebook import serializers as s
from phonebook.models import Agent, Machine
from phonebook.seat_names import machine_name
from trunkline_core import clock
from trunkline_core.errors import Refusal
from trunkline_core.operations import Operation


@Operation("join-machine", "Spend a machine's invite, and get its key.", s.JoinMachineInput, 201, public=True)
def join_machine(*, invite_code: str) -> s.MachineJoined:
    name = agents.spend_invite(invite_code, for_machine=True).pinned_name or ""
    seats.lock()
    _require_free(name)
    key = tokens.new_machine_key()
    Machine.objects.create(name=name, key_hash=tokens.digest(key), created_at=clock.now())
    return {"name": name, "key": key}


@Operation("invite-machine", "Make a single-use invite for a machine.", s.MachineInviteInput)
def invite_machine(*, name: str, ttl_hours: float) -> s.Invited:
    names.require_usable(name)
    _require_free(name)
    return agents.store_invite(name, ttl_hours, for_machine=True)


@Operation("machines", "List the machines.", writes=False, logged_as=())
def list_machines() -> s.Machines:
    living = Q(repositories__seats__agent__revoked_at=None)
    live = living & Q(repositories__seats__held_until__isnull=False)
    counts = Count("repositories__seats", filter=living), Count("repositories__seats", filter=live)
    rows = Machine.objects.living().values_list("name", "created_at").annotate(seats=counts[0], live=counts[1])
    return {"machines": [{"name": row[0], "joinedAt": row[1], "seats": row[2], "live": row[3]} for row in sorted(rows)]}


@Operation("revoke-machine", "End a machine's key and its seats.", s.AgentInput)
def revoke_machine(*, name: str) -> s.MachineRevoked:
    seats.lock()
    machine = Machine.objects.living().filter(name=name).first()
    if machine is None:
        raise Refusal("NOT_FOUND", f"no machine is named {names.quoted(name)}: `trunkline admin machines` lists them")
    Machine.objects.filter(id=machine.id).update(revoked_at=clock.now())
    own = Agent.objects.living().filter(seat__repository__machine=machine)
    # First, so that a role's question does not move from one of them to the next.
    own.update(away_since=clock.now())
    revoked = [agents.revoke(name=agent.name)["name"] for agent in own.order_by("id")]
    return {"name": name, "seats": revoked}


def is_revoked(key: str) -> bool:
    return Machine.objects.filter(key_hash=tokens.digest(key)).exclude(revoked_at=None).exists()


def enrol_own(host_name: str, key: str) -> None:
    """For the local server's own machine, which keeps its seats if its saved key was lost or the data restored."""
    key_hash = tokens.digest(key)
    if not Machine.objects.filter(key_hash=key_hash).exists():
        own = Machine.objects.living().filter(is_own=True)
        if not own.update(key_hash=key_hash):
            name = machine_name(host_name, taken=set(Machine.objects.living().values_list("name", flat=True)))
            Machine.objects.create(name=name, key_hash=key_hash, is_own=True, created_at=clock.now())


def _require_free(name: str) -> None:
    if Machine.objects.living().filter(name=name).exists():
        cure = f"choose another, or end that machine and its seats with `trunkline admin revoke --machine {name}`"
        raise Refusal("NAME_TAKEN", f"a machine named {names.quoted(name)} has joined already: {cure}")
