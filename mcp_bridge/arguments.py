"""Some harnesses send numbers, flags, lists and objects as JSON strings. They are read as the schema's type."""

import json
from collections.abc import Mapping
from typing import Any

TYPES = {"integer": (int, float), "boolean": (bool,), "array": (list,), "object": (dict,)}


def as_typed(value: Any, schema: Mapping[str, Any]) -> Any:
    """Text stays text, and so does a string that is not of the type, for the validation to refuse. Null is absent."""
    if isinstance(value, str) and schema.get("type") in TYPES:
        value = _parsed(value, TYPES[schema["type"]])
    if isinstance(value, list) and "items" in schema:
        return [as_typed(item, schema["items"]) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        typed = {name: as_typed(inner, schema["properties"].get(name, {})) for name, inner in value.items()}
        return {name: inner for name, inner in typed.items() if inner is not None}
    return value


def _parsed(text: str, types: tuple[type, ...]) -> Any:
    try:
        value = json.loads(text.lower() if bool in types else text.strip().removeprefix("#"))
    except (ValueError, RecursionError):
        return text
    is_whole = type(value) is not float or value.is_integer()
    return value if value is None or (type(value) in types and is_whole) else text
