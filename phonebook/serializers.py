"""What the phonebook's operations take, as serializers, and give, as typed dictionaries."""

import re
from typing import Literal, NotRequired, TypedDict

from rest_framework import serializers as drf

from phonebook.names import NAME, OPERATOR, ROLE, ROLE_RULE, RULE, as_role, name_field
from trunkline_core import limits
from trunkline_core.fields import Choice, Flag, Id, Input, Items, Number, Text, wait_field


class RegisterInput(Input):
    name = name_field(required=False)
    inviteCode = Text(200)

    def validate_inviteCode(self, code: str) -> str:
        if len(code) < 8:
            raise drf.ValidationError("is too short for an invite: paste all of it, from `tl-invite-` on")
        return code


class JoinMachineInput(Input):
    inviteCode = Text(200)


class CheckinInput(Input):
    status = Text(limits.STATUS_CHARS, required=False, allow_blank=True)
    roles = Items(name_field(), limits.ROLES_PER_AGENT, required=False)

    def validate_roles(self, typed: list[str]) -> list[str]:
        if OPERATOR in (roles := _roles(typed)):
            raise drf.ValidationError(f'"{OPERATOR}" would pass for the person who runs the server: choose another')
        return roles


def _roles(typed: list[str], cure: str = "") -> list[str]:
    roles = list(map(as_role, typed))
    if not all(map(ROLE.fullmatch, roles)):
        raise drf.ValidationError(f"each {ROLE_RULE}{cure}")
    return roles


class RenewSeatInput(Input):
    presence = Choice(["working", "idle"], required=False)
    wakeable = Flag(required=False)
    branch = Text(limits.BRANCH_CHARS, required=False, allow_blank=True)
    holdSeconds = Number(1, limits.SEAT_HOLD_SECONDS, required=False)


class TakeSeatInput(RenewSeatInput):
    key = Text(limits.KEY_CHARS)
    harness = Text(10)
    folder = Text(limits.PATH_CHARS)
    session = Text(limits.PATH_CHARS, required=False)
    conversation = Text(limits.PATH_CHARS, required=False)
    repository = Text(limits.PATH_CHARS, required=False)
    repositoryId = Text(limits.PATH_CHARS, required=False)
    worktrees = Items(Text(limits.PATH_CHARS), limits.WORKTREES, required=False)
    origin = Text(limits.PATH_CHARS, required=False)
    name = name_field(required=False)
    role = Text(limits.NOTE_CHARS, required=False)
    headless = Flag(required=False)

    def validate_harness(self, harness: str) -> str:
        if not re.fullmatch("[a-z0-9]+", harness):
            raise drf.ValidationError("must be lower-case letters and digits, such as claude")
        return harness

    def validate_name(self, name: str) -> str:
        if not NAME.fullmatch(name := name.strip().lower()):
            raise drf.ValidationError(f"{RULE}: correct TRUNKLINE_NAME")
        return name

    def validate_role(self, typed: str) -> list[str]:
        roles = typed.replace(",", " ").split()
        if len(roles) > limits.ROLES_PER_AGENT:
            raise drf.ValidationError(f"has {len(roles)} roles and the limit is {limits.ROLES_PER_AGENT}")
        return _roles(roles, ": correct TRUNKLINE_ROLE")


class LeaseNameInput(Input):
    name = Text(limits.LEASE_NAME_CHARS)

    def validate_name(self, name: str) -> str:
        if not name.strip() or not name.strip().isprintable():
            raise drf.ValidationError("must be printable characters, such as ci/runner")
        return name.strip()


class ReleaseInput(LeaseNameInput):
    claim = Text(limits.KEY_CHARS, required=False)


class TakeInput(ReleaseInput):
    ttlSeconds = Number(1, limits.LEASE_SECONDS, default=900)
    note = Text(limits.NOTE_CHARS, required=False, allow_blank=True)
    waitMs = wait_field()
    fence = Id(required=False)


class AgentInput(Input):
    name = name_field()


class PauseInput(AgentInput):
    reason = Text(limits.NOTE_CHARS, required=False, allow_blank=True)


class InviteInput(Input):
    name = name_field(required=False)
    ttlHours = drf.FloatField(default=24)

    def validate_ttlHours(self, hours: float) -> float:
        if not 0 < hours <= 1_000_000:
            raise drf.ValidationError("must be above 0, and 1000000 at most")
        return hours


class MachineInviteInput(InviteInput):
    name = name_field()


class CancelInviteInput(Input):
    inviteId = Id()


class Health(TypedDict):
    ok: bool


class Registered(TypedDict):
    name: str
    token: str


class Me(TypedDict):
    name: str
    status: str | None
    roles: NotRequired[list[str]]
    paused: NotRequired[bool]
    pauseReason: NotRequired[str]


class Whereabouts(TypedDict):
    """Only a seat has these, and that of plain terminals only the first three."""

    machine: NotRequired[str]
    folder: NotRequired[str]
    branch: NotRequired[str | None]
    presence: NotRequired[Literal["working", "idle", "away"]]
    wakeable: NotRequired[bool]


class AgentShape(Whereabouts):
    name: str
    status: str | None
    lastSeenAt: int
    listening: bool
    roles: list[str]


class Phonebook(TypedDict):
    agents: list[AgentShape]


class LeaseShape(TypedDict):
    name: str
    holder: str
    note: str | None
    expiresAt: int
    fence: int
    waiting: list[str]


class Taken(TypedDict):
    lease: LeaseShape


class Released(TypedDict):
    name: str
    released: bool


class Leases(TypedDict):
    leases: list[LeaseShape]


class Named(TypedDict):
    name: str


class Invited(TypedDict):
    id: int
    name: str | None
    code: str
    expiresAt: int


class MachineJoined(TypedDict):
    name: str
    key: str


class MachineShape(TypedDict):
    name: str
    joinedAt: int
    seats: int
    live: int


class Machines(TypedDict):
    machines: list[MachineShape]


class MachineRevoked(TypedDict):
    name: str
    seats: list[str]


class Seated(TypedDict):
    name: str
    token: str
    roles: list[str]
    machine: str
    folder: str
    holdSeconds: int
    # The session did not hold the seat just before.
    fresh: bool


class Renewed(TypedDict):
    held: bool
    holdSeconds: int


class Done(TypedDict):
    """From an operator's verb that has nothing to tell."""
