"""The browsable API: a person signs in by HTTP Basic, and looks without marking anything as shown."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import SuspiciousOperation
from rest_framework.exceptions import ParseError
from rest_framework.renderers import BrowsableAPIRenderer, JSONRenderer
from rest_framework.request import Request, is_form_media_type

from trunkline_core.authentication import name_and_token
from trunkline_core.browsable_forms import ANY_ID, Form, form_for
from trunkline_core.errors import Refusal, invalid
from trunkline_core.fields import Items, from_text, shared
from trunkline_core.http import Incoming, json_bytes, with_path
from trunkline_core.operations import Operation
from trunkline_core.routes import api_routes
from trunkline_core.runner import Invocation

CHALLENGE = 'Basic realm="Trunkline: an agent name and its token", charset="UTF-8"'
# The name that a browser signs in with, to forget an agent's. No agent can have it.
NOBODY = "signed_out"
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def accepts_html(incoming: Incoming) -> bool:
    return b"text/html" in incoming.headers.get(b"accept", b"")


def wants_page(incoming: Incoming) -> bool:
    """Some HTTP libraries list HTML beside */* by default. They, and whoever sends a bearer token, must get JSON."""
    if not accepts_html(incoming) or incoming.credentials("bearer") is not None or b"format=json" in incoming.query:
        return False
    return incoming.credentials("basic") is not None or "*/*" not in incoming.header(b"accept")


def is_browsing(incoming: Incoming) -> bool:
    return incoming.credentials("basic") is not None or wants_page(incoming)


def may_be_a_browser(incoming: Incoming) -> bool:
    """Also one that has yet to be asked to sign in."""
    return is_browsing(incoming) or (accepts_html(incoming) and incoming.credentials("bearer") is None)


def adapt(invocation: Invocation, incoming: Incoming, request: Request, path: Mapping[str, str]) -> None:
    invocation.peeking = True
    if (basic := incoming.credentials("basic")) is not None:
        _require_same_origin(incoming)
        invocation.claimed_name, invocation.token = name_and_token(basic)
    if request.method != "GET" and is_form_media_type(request.content_type) and not invocation.operation.upload:
        invocation.data = with_path(invocation.operation, _form_data(invocation.operation, request), path)


def name_signed_in(incoming: Incoming) -> str:
    return name_and_token(incoming.credentials("basic") or "")[0]


def _require_same_origin(incoming: Incoming) -> None:
    """A browser adds the sign-in to any page's request, so the request must show that it comes from our own."""
    site, origin = incoming.header(b"sec-fetch-site"), incoming.header(b"origin")
    is_ours = origin.partition("://")[2] == incoming.header(b"host")
    if site:
        allowed = site == "same-origin" or (site == "none" and (is_ours or not origin))
    elif origin:
        allowed = is_ours
    else:
        # No other page can send JSON, or read the reply to a GET.
        harmless = incoming.method == "GET" or incoming.header(b"content-type").startswith("application/json")
        allowed = harmless or _referring_host(incoming) == incoming.header(b"host")
    if not allowed:
        raise Refusal("FORBIDDEN", "a page from another origin cannot use this sign-in: type the address yourself")


def _referring_host(incoming: Incoming) -> str | None:
    try:
        return urlsplit(incoming.header(b"referer")).netloc or None
    except ValueError:
        return None


def _form_data(operation: Operation, request: Request) -> dict[str, Any] | Refusal:
    try:
        filled = {name: text for name, text in request.POST.items() if text and isinstance(text, str)}
    except (ParseError, SuspiciousOperation):
        return invalid("request", "is not a readable form: send it again")
    fields = shared(operation.input).fields
    lists = {name: _list(text) for name, text in filled.items() if isinstance(fields.get(name), Items)}
    return from_text(operation.input, {**filled, **lists})


def _list(text: str) -> Any:
    """Text that is not JSON after all stays text, for the field to refuse."""
    if not text.lstrip().startswith(("[", "{")):
        return [item.strip() for item in text.split(",") if item.strip()]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class CompactJSONRenderer(JSONRenderer):
    charset = "utf-8"

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        if renderer_context and renderer_context.get("indent"):
            return bytes(super().render(data, accepted_media_type, renderer_context))
        return json_bytes(data)


class PageRenderer(BrowsableAPIRenderer):
    def get_context(self, data: Any, accepted_media_type: Any, renderer_context: Any) -> dict[str, Any]:
        response = renderer_context["response"]
        context = super().get_context(data, accepted_media_type, renderer_context)
        response["Content-Security-Policy"], response["X-Frame-Options"] = PAGE_POLICY, "DENY"
        view, is_signed_in = renderer_context["view"], response.status_code not in (401, 403)
        name = name_signed_in(view.incoming) if is_signed_in else ""
        return {
            **context,
            "routes": sorted(re.sub("<.*?>", ANY_ID, f"/{pattern}") for pattern, _ in api_routes()),
            "forms": _forms(view) if is_signed_in else [],
            "signed_in_as": "" if name == NOBODY else name,
            "nobody": NOBODY,
            "code_style": None,  # it would be inline, which the policy forbids
        }

    def show_form_for_method(self, *_: Any) -> bool:
        """DRF's own forms replace the page with their reply, and it has none for a GET, a PATCH or a file."""
        return False

    def get_breadcrumbs(self, request: Any) -> list[tuple[str, str]]:
        return []


def _forms(view: Any) -> list[Form]:
    """The query fills the form that made it."""
    forms, request = [], view.request
    for method, operation in getattr(view, "operations", {}).items():
        given = {**(request.GET.dict() if method == "GET" else {}), **view.kwargs}
        if method != "HEAD":
            forms.append(form_for(method, f"/{request.resolver_match.route}", operation, given))
    return forms
