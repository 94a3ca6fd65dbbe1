"""The rule for agents' names, and finding an agent by one."""

import difflib
import json
import re
from typing import Any

from phonebook import sql
from phonebook.models import OPERATOR as OPERATOR
from phonebook.models import Agent
from trunkline_core import clock
from trunkline_core.errors import Refusal, invalid
from trunkline_core.fields import Text

NAME_CHARS, ROLE_CHARS = 31, 40
RULE = "must be 2 to 31 lower-case letters, digits or hyphens, and cannot start with a hyphen"
NAME = re.compile(r"[a-z0-9][a-z0-9-]{1,30}")
ROLE_RULE = "must be 1 to 40 letters, digits, hyphens, dots or underscores, such as reviewer"
ROLE = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")


def name_field(**options: Any) -> Text:
    """Wider than the rule, because 0.2 let an operator add any name."""
    return Text(200, **options)


def as_role(typed: str) -> str:
    return typed.strip().removeprefix("@").lower()


def require_usable(name: str, field: str = "name") -> None:
    if not NAME.fullmatch(name):
        raise invalid(field, RULE)
    if name == OPERATOR:
        raise Refusal("NAME_TAKEN", f'"{OPERATOR}" is kept for the person who runs the server: choose another name')


def find(name: str, field: str) -> int:
    """The id of the living agent with exactly this name."""
    if (agent_id := sql.living_agent_id(name)) is not None:
        return agent_id
    if name == OPERATOR:
        raise Refusal("NOT_FOUND", f'"{OPERATOR}" is the person who runs the server, and no agent: name an agent')
    advice = _advice(name)
    if not NAME.fullmatch(name):
        raise invalid(field, f"{RULE}; {advice}")
    raise Refusal("NOT_FOUND", f"no agent named {quoted(name)}: {advice}")


def is_the_person(name: str) -> bool:
    """An agent that 0.2 gave this name keeps it, and its own mail, until it is revoked."""
    return name == OPERATOR and sql.living_agent_id(name) is None


def operator_id() -> int:
    """The person's mailbox, which is made when it is first needed."""
    made = {"name": OPERATOR, "created_at": clock.now(), "last_seen_at": 0}
    return Agent.objects.operator().get_or_create(defaults=made)[0].id


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _advice(name: str) -> str:
    by_lower_case = {known.lower(): known for known in Agent.objects.living().values_list("name", flat=True)}
    by_lower_case[OPERATOR] = OPERATOR
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=3, cutoff=0.5)
    if nearest:
        return f"did you mean {' or '.join(quoted(by_lower_case[near]) for near in nearest)}?"
    return "the phonebook lists all names"
