"""DRF input fields that neither trim nor coerce, and whose refusals name the rule."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.fields import empty

from trunkline_core import limits
from trunkline_core.errors import invalid_fields

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"#?(-?[0-9]{1,30})(\.0+)?")
_TRUTH = {"true": True, "1": True, "on": True, "false": False, "0": False}
_PRESENCE: dict[str, Any] = {"required": "is required", "null": "cannot be null: leave it out instead"}


class Text(serializers.CharField):
    default_error_messages = {**_PRESENCE, "blank": "cannot be empty"}

    def __init__(self, longest: int, *, too_long: str = "", **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)
        self.max_length, self.min_length = longest, None if self.allow_blank else 1
        self.too_long = too_long
        self.validators = []  # DRF's own would walk the text in Python

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("must be a string")
        if len(data) > (self.max_length or 0):
            raise ValidationError(f"has {len(data)} characters and the limit is {self.max_length}{self.too_long}")
        if "\0" in data:
            raise ValidationError("cannot hold NUL: send binary data as an attachment")
        if not data.isascii() and _SURROGATE.search(data):
            raise ValidationError("holds a lone surrogate: send valid Unicode")
        return data


class Number(serializers.IntegerField):
    default_error_messages = _PRESENCE

    def __init__(self, least: int, most: int = limits.LARGEST_ID, **options: Any) -> None:
        super().__init__(**options)
        self.min_value, self.max_value = self.least, self.most = least, most

    def to_internal_value(self, data: Any) -> int:
        whole = type(data) is int or (type(data) is float and data.is_integer())
        if not whole or not self.least <= data <= self.most:
            quoted = ", not a string" if isinstance(data, str) and data.isdecimal() else ""
            raise ValidationError(f"must be a whole number from {self.least} to {self.most}{quoted}")
        return int(data)


class Id(Number):
    def __init__(self, **options: Any) -> None:
        super().__init__(1, **options)


class Flag(serializers.BooleanField):
    default_error_messages = _PRESENCE

    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise ValidationError("must be true or false")
        return data


class Choice(serializers.ChoiceField):
    default_error_messages = _PRESENCE

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str) or data not in self.choices:
            raise ValidationError(f"must be one of {', '.join(map(str, self.choices))}")
        return data


class Items(serializers.ListField):
    default_error_messages = _PRESENCE

    def __init__(self, child: Any, most: int, *, too_many: str = "", **options: Any) -> None:
        super().__init__(child=child, **options)
        self.too_many = too_many
        self.max_length = self.most = most

    def to_internal_value(self, data: Any) -> list[Any]:
        if not isinstance(data, list):
            raise ValidationError("must be a list")
        if len(data) > self.most:
            raise ValidationError(f"has {len(data)} items and the limit is {self.most}{self.too_many}")
        return list(self.run_child_validation(data))


def wait_field(default: int = 0) -> Number:
    return Number(0, limits.WAIT_MS, default=default)


def page_field() -> Number:
    return Number(1, limits.PAGE_CHARS, required=False)


# Fields are named as on the wire, and reach the service in snake case.
# A docstring here would become the description of every input in OpenAPI.
class Input(serializers.Serializer[Any]):
    default_error_messages = {"invalid": "must be a JSON object"}

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, field in fields.items():
            if field.source is None and not name.islower():
                field.source = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
        return fields

    @staticmethod
    def as_meant(data: Mapping[str, Any]) -> Mapping[str, Any]:
        """Turns another way to write this input, which a model is likely to try, into the documented one."""
        return data


@cache
def shared(serializer: type[Input]) -> Input:
    """Building a serializer copies its fields, which costs more than a send; validating keeps no state."""
    return serializer()


@lru_cache(maxsize=256)
def _for_fields(serializer: type[Input], given: frozenset[str]) -> Input:
    """Without the optional fields that are absent, for each of which DRF would raise and catch an exception."""
    cut = serializer()
    for name, field in list(cut.fields.items()):
        if name not in given and not field.required and field.default is empty:
            del cut.fields[name]
    return cut


def validate(serializer: type[Input], data: Mapping[str, Any]) -> dict[str, Any]:
    data = serializer.as_meant(data)
    given = frozenset(data.keys() & shared(serializer).fields.keys())
    try:
        return dict(_for_fields(serializer, given).run_validation(data))
    except ValidationError as error:
        broken = error.detail if isinstance(error.detail, dict) else {"request": error.detail}
        raise invalid_fields({str(field): list(_rules(rules)) for field, rules in broken.items()}) from None


def from_text(serializer: type[Input], texts: Mapping[str, Any]) -> dict[str, Any]:
    """Gives their types to values that can only arrive as text: from a query, a path or a form."""
    fields = shared(serializer).fields
    return {name: _typed(fields[name], text) for name, text in texts.items() if name in fields}


def _typed(field: Any, text: Any) -> Any:
    if isinstance(field, Items) and isinstance(text, list):
        return [_typed(field.child, item) if isinstance(item, str) else item for item in text]
    if isinstance(field, Number) and (number := _WHOLE_NUMBER.fullmatch(text.strip())):
        return int(number[1])
    if isinstance(field, Flag):
        return _TRUTH.get(text.lower(), text)
    return text


def _rules(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            name = f"item {key + 1} " if isinstance(key, int) else "" if key == "non_field_errors" else f"{key} "
            yield from _rules(inner, place + name)
    elif isinstance(detail, list):
        for inner in detail:
            yield from _rules(inner, place)
    else:
        yield f"{place}{detail}"
