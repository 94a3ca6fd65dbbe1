"""Roles: a way to dial whoever does a job, as `@reviewer`."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from phonebook.models import Agent, Role
from phonebook.names import OPERATOR, quoted
from phonebook.presence import presence
from trunkline_core import dialect
from trunkline_core.errors import Refusal

ROLES_NAMED = 20


class Holder(NamedTuple):
    id: int
    name: str
    away: bool
    paused: bool
    listening: bool


def set_roles(agent_id: int, roles: Collection[str]) -> None:
    dialect.lock("roles", agent_id)
    Role.objects.filter(agent_id=agent_id).delete()
    Role.objects.bulk_create(Role(agent_id=agent_id, name=name) for name in set(roles))


def roles_of(agent_id: int) -> list[str]:
    return sorted(Role.objects.filter(agent_id=agent_id).values_list("name", flat=True))


def roles_by_agent() -> defaultdict[int, list[str]]:
    roles: defaultdict[int, list[str]] = defaultdict(list)
    for name, agent_id in sorted(Role.objects.values_list("name", "agent_id")):
        roles[agent_id].append(name)
    return roles


def holders(role: str) -> list[Holder]:
    living = Agent.objects.living().filter(roles__name=role).order_by("id")
    found = list(living.values_list("id", "name", "away_since", "pause_reason"))
    listening = presence.listening([row[0] for row in found])
    return [
        Holder(key, name, away is not None, pause is not None, key in listening) for key, name, away, pause in found
    ]


def live_colleagues(agent_id: int, *, but: int) -> list[str]:
    """The agents that share a role with this one, and are not away."""
    live = Agent.objects.living().filter(roles__name__in=roles_of(agent_id), away_since=None).exclude(id=but)
    return sorted(set(live.values_list("name", flat=True)))[:ROLES_NAMED]


def nobody_holds(role: str, caller_id: int) -> Refusal:
    others = Role.objects.filter(agent__revoked_at=None).exclude(agent_id=caller_id)
    known = sorted(set(others.values_list("name", flat=True)))
    listed = ", ".join(f"@{name}" for name in known[:ROLES_NAMED]) + (" and more" if known[ROLES_NAMED:] else "")
    cure = f"the roles of others are {listed}" if known else "no other has any role, so name an agent of the phonebook"
    if role == OPERATOR:
        cure = f"for the person who runs the server, write {OPERATOR} without the @"
    return Refusal("NOT_FOUND", f"no other agent has the role {quoted(role)}: {cure}", {"roles": known})
