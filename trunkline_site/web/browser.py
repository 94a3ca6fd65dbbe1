"""The browsable API: a person signs in by HTTP Basic, and looks without marking anything as shown."""

import base64
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import SuspiciousOperation
from django.urls import get_resolver
from rest_framework.exceptions import ParseError
from rest_framework.renderers import BrowsableAPIRenderer
from rest_framework.request import Request, is_form_media_type

from trunkline_core.errors import Refusal, invalid
from trunkline_core.exchange import Exchange
from trunkline_core.fields import Input, Items, from_text
from trunkline_core.operations import Operation
from trunkline_core.runner import Invocation
from trunkline_site.web.incoming import with_path

CHALLENGE = 'Basic realm="Trunkline: an agent name and its token", charset="UTF-8"'
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


def accepts_html(exchange: Exchange) -> bool:
    return b"text/html" in exchange.headers.get(b"accept", b"")


def wants_page(exchange: Exchange) -> bool:
    """Some HTTP libraries list HTML beside */* by default. They, and whoever sends a bearer token, must get JSON."""
    if (
        not accepts_html(exchange)
        or exchange.credentials("bearer") is not None
        or b"format=json" in exchange.scope["query_string"]
    ):
        return False
    return exchange.credentials("basic") is not None or "*/*" not in exchange.header(b"accept")


def is_browsing(exchange: Exchange) -> bool:
    return exchange.credentials("basic") is not None or wants_page(exchange)


def adapt(invocation: Invocation, exchange: Exchange, request: Request, path: Mapping[str, str]) -> None:
    invocation.peeking = True
    if (basic := exchange.credentials("basic")) is not None:
        _require_same_origin(exchange)
        invocation.claimed_name, invocation.token = _name_and_token(basic)
    if request.method != "GET" and is_form_media_type(request.content_type) and not invocation.operation.upload:
        invocation.data = with_path(invocation.operation, _form_data(invocation.operation, request), path)
    elif isinstance(invocation.data, dict):
        # The raw data tab starts with every field blank.
        invocation.data = {name: value for name, value in invocation.data.items() if value not in (None, "", [])}


def _require_same_origin(exchange: Exchange) -> None:
    """A browser adds the sign-in to any page's request, so the request must show that it comes from our own."""
    site, origin = exchange.header(b"sec-fetch-site"), exchange.header(b"origin")
    is_ours = origin.partition("://")[2] == exchange.header(b"host")
    if site:
        allowed = site == "same-origin" or (site == "none" and (is_ours or not origin))
    elif origin:
        allowed = is_ours
    else:
        # No other page can send JSON, or read the reply to a GET.
        harmless = exchange.scope["method"] == "GET" or exchange.header(b"content-type").startswith("application/json")
        allowed = harmless or _referring_host(exchange) == exchange.header(b"host")
    if not allowed:
        raise Refusal("FORBIDDEN", "a page from another origin cannot use this sign-in: type the address yourself")


def _referring_host(exchange: Exchange) -> str | None:
    try:
        return urlsplit(exchange.header(b"referer")).netloc or None
    except ValueError:
        return None


def _name_and_token(basic: str) -> tuple[str, str | None]:
    try:
        name, _, token = base64.b64decode(basic).decode().rpartition(":")
    except ValueError:
        return "", None
    return name.strip(), token.strip()


def _form_data(operation: Operation, request: Request) -> dict[str, Any] | Refusal:
    try:
        filled = {name: text for name, text in request.POST.items() if text and isinstance(text, str)}
    except (ParseError, SuspiciousOperation):
        return invalid("request", "is not a readable form: send it again")
    return from_text(operation.input, filled)


def form_of(operation: Operation, path_names: tuple[str, ...]) -> Input:
    """Lists have no form widget; the raw data tab takes them."""
    form = operation.input()
    for name, field in list(form.fields.items()):
        if name in path_names or isinstance(field, Items) or (path_names and name in ("to", "threadId")):
            del form.fields[name]
        else:
            field.label = name
    return form


class PageRenderer(BrowsableAPIRenderer):
    def get_context(self, data: Any, accepted_media_type: Any, renderer_context: Any) -> dict[str, Any]:
        response = renderer_context["response"]
        context = super().get_context(data, accepted_media_type, renderer_context)
        response["Content-Security-Policy"], response["X-Frame-Options"] = PAGE_POLICY, "DENY"
        return {**context, "routes": _routes(), "display_edit_forms": response.status_code not in (401, 403)}

    def get_breadcrumbs(self, request: Any) -> list[tuple[str, str]]:
        return []


def _routes() -> list[tuple[str, str]]:
    """Each route's label, and an address to try it at."""
    patterns = sorted(f"/{route.pattern}" for route in get_resolver().url_patterns)
    return [(re.sub("<.*?>", ":id", pattern), re.sub("<.*?>", "1", pattern)) for pattern in patterns]
