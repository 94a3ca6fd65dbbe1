"""The forms of the browsable API: one for each operation of a route, with a field for each of its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rest_framework.fields import empty

from trunkline_core.fields import Choice, Flag, Input, Items, shared
from trunkline_core.operations import Operation

# Stands in a link for an id that the person has yet to give.
ANY_ID = ":id"


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    hint: str
    options: list[str]
    is_long: bool
    is_in_path: bool


@dataclass(frozen=True)
class Form:
    method: str
    # Such as `/api/messages/<messageId>`.
    path: str
    name: str
    description: str
    takes_file: bool
    fields: list[Field]


def form_for(method: str, path: str, operation: Operation, given: Mapping[str, str]) -> Form:
    """`given` holds the values of the page's path and query."""
    fields = [
        Field(
            name,
            value="" if given.get(name) == ANY_ID else given.get(name, ""),
            hint="the file's own" if operation.upload and name == "name" else _hint(field),
            options=_options(field),
            is_long=field.style.get("base_template") == "textarea.html",
            is_in_path=f"<{name}>" in path,
        )
        for name, field in sorted(shared(operation.input).fields.items(), key=lambda named: not named[1].required)
    ]
    return Form(method, path, operation.name, operation.description, operation.upload, fields)


def lacks_input(operation: Operation, given: Mapping[str, str]) -> bool:
    """Whether a link has left out something that the operation needs, so that its page should only ask."""
    fields = shared(operation.input).fields
    return any(field.required and given.get(name, ANY_ID) == ANY_ID for name, field in fields.items())


def _options(field: Any) -> list[str]:
    if isinstance(field, Flag):
        return ["true", "false"]
    return list(map(str, field.choices)) if isinstance(field, Choice) else []


def _hint(field: Any) -> str:
    if isinstance(field, Items):
        return "a JSON list" if isinstance(field.child, Input) else "a list, with commas"
    if field.required:
        return "required"
    return "" if field.default is empty else f"default: {str(field.default).lower()}"
