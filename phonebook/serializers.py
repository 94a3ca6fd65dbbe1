"""What the phonebook's operations take, as serializers, and give, as typed dictionaries."""

from typing import NotRequired, TypedDict

from rest_framework import serializers as drf

from phonebook.names import ROLE, ROLE_RULE, as_role, name_field
from trunkline_core import limits
from trunkline_core.fields import Id, Input, Items, Number, Text, wait_field


class RegisterInput(Input):
    name = name_field(required=False)
    inviteCode = Text(200)

    def validate_inviteCode(self, code: str) -> str:
        if len(code) < 8:
            raise drf.ValidationError("is too short for an invite: paste all of it, from `tl-invite-` on")
        return code


class CheckinInput(Input):
    status = Text(limits.STATUS_CHARS, required=False, allow_blank=True)
    roles = Items(name_field(), limits.ROLES_PER_AGENT, required=False)

    def validate_roles(self, typed: list[str]) -> list[str]:
        roles = list(map(as_role, typed))
        if not all(map(ROLE.fullmatch, roles)):
            raise drf.ValidationError(f"each {ROLE_RULE}")
        return roles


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


class AgentShape(TypedDict):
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


class Done(TypedDict):
    """From an operator's verb that has nothing to tell."""
