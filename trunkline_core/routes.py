"""What the URLconf says of the API, for the code that serves or describes it outside Django's handler."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from django.urls import Resolver404, URLResolver, get_resolver, resolve

from trunkline_core.operations import Operation


class Route(NamedTuple):
    # By method.
    operations: Mapping[str, Operation] = {}
    path_values: Mapping[str, str] = {}
    # A consumer would do all that the view does: nobody has subclassed or decorated it, or given it a policy.
    has_stock_view: bool = False


@lru_cache(maxsize=1024)
def route_at(path: str) -> Route:
    try:
        match = resolve(path)
    except Resolver404:
        return Route()
    return Route(_operations(match.func), match.kwargs, getattr(match.func, "stock", None) is match.func)


def api_routes(resolver: URLResolver | None = None, prefix: str = "") -> Iterator[tuple[str, Mapping[str, Operation]]]:
    """Each pattern that has operations, such as `api/messages/<messageId>`."""
    for entry in (resolver or get_resolver()).url_patterns:
        if isinstance(entry, URLResolver):
            yield from api_routes(entry, f"{prefix}{entry.pattern}")
        elif operations := _operations(entry.callback):
            yield f"{prefix}{entry.pattern}", operations


def _operations(view: Any) -> Mapping[str, Operation]:
    return getattr(view, "initkwargs", {}).get("operations", {})  # type: ignore[no-any-return]
