"""The DRF views. One class serves every route from the definitions of its operations."""

import io
from collections.abc import Callable, Mapping
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework.parsers import FormParser, JSONParser, MultiPartParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from trunkline_core.errors import Refusal, invalid
from trunkline_core.exchange import Exchange, json_bytes, refusal_headers
from trunkline_core.operations import Operation, Reply
from trunkline_core.runner import AUTHENTICATE, Invocation
from trunkline_site.web import browser
from trunkline_site.web.incoming import invocation_of


class CompactJSONRenderer(JSONRenderer):
    charset = "utf-8"

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        if renderer_context and renderer_context.get("indent"):
            return bytes(super().render(data, accepted_media_type, renderer_context))
        return json_bytes(data)


class OperationView(APIView):
    """Runs on the event loop, and awaits the runner's long-lived database threads.

    Django's own handler would make a thread and a database connection for each request.
    """

    operations: Mapping[str, Operation] = {}
    path_names: tuple[str, ...] = ()
    renderer_classes = (CompactJSONRenderer, browser.PageRenderer)
    parser_classes = (JSONParser, FormParser, MultiPartParser)

    async def respond(self, exchange: Exchange, body: bytes, path: Mapping[str, str]) -> HttpResponse:
        self.args, self.kwargs = (), dict(path)
        self.request = request = Request(_django_request(exchange, body), parsers=self.get_parsers())
        as_page = browser.wants_page(exchange)
        renderer: BaseRenderer = browser.PageRenderer() if as_page else CompactJSONRenderer()
        request.accepted_renderer, request.accepted_media_type = renderer, renderer.media_type
        self.headers = {}
        try:
            response = await self._perform(exchange, body, path)
        except Refusal as refusal:
            response = Response(refusal.as_reply(), refusal.status, headers=refusal_headers(refusal))
            if refusal.code == "UNAUTHORIZED" and browser.accepts_html(exchange):
                response["WWW-Authenticate"] = browser.CHALLENGE
        return self.finalize_response(request, response).render() if isinstance(response, Response) else response

    async def _perform(self, exchange: Exchange, body: bytes, path: Mapping[str, str]) -> HttpResponse:
        method = exchange.scope["method"]
        operation = self.operations.get(method)
        invocation = invocation_of(exchange, operation or AUTHENTICATE, body, path)
        if browser.is_browsing(exchange):
            browser.adapt(invocation, exchange, self.request, path)
        if operation is None:
            return await self._without_operation(invocation, exchange)
        reply = await invocation.run()
        return _download(reply) if operation.download else Response(reply, operation.status)

    async def _without_operation(self, invocation: Invocation, exchange: Exchange) -> Response:
        invocation.data = {}
        caller = await invocation.run()
        method, address = exchange.scope["method"], exchange.scope["path"]
        if method == "GET" and browser.wants_page(exchange) and (self.operations or address.rstrip("/") == "/api"):
            return Response({"signedInAs": caller["name"]})
        cure = f"use {' or '.join(self.operations)}" if self.operations else "/api/schema lists the routes"
        raise Refusal("NOT_FOUND", f"no route {method} {address}: {cure}")

    @property
    def allowed_methods(self) -> list[str]:
        return list(self.operations)

    def get_serializer(self, **_: object) -> Any:
        """For the browsable API's forms."""
        return browser.form_of(self.operations[str(self.request.method)], self.path_names)

    def get_view_name(self) -> str:
        return ", ".join(operation.name for operation in self.operations.values()) or "Trunkline API"

    def get_view_description(self, html: bool = False) -> str:
        return " ".join(f"{method}: {operation.description}" for method, operation in self.operations.items())


def view_of(path_names: tuple[str, ...], operations: Mapping[str, Operation]) -> Callable[..., Any]:
    """A view class of its own for each route, because that is what DRF and drf-spectacular inspect."""
    handlers = {method.lower(): OperationView.respond for method in operations}
    view = type("View", (OperationView,), {"operations": operations, "path_names": path_names, **handlers})
    return view.as_view()  # type: ignore[attr-defined, no-any-return]


def _django_request(exchange: Exchange, body: bytes) -> ASGIRequest:
    try:
        return ASGIRequest(exchange.scope, io.BytesIO(body))
    except (ValueError, LookupError):
        raise invalid("request", "has an unreadable query or Content-Type: send UTF-8, %-escaped in a query") from None


def _download(file: Reply) -> HttpResponse:
    """Never as a page, whatever the file holds or is called."""
    headers = {
        "Content-Disposition": content_disposition_header(True, "".join(filter(str.isprintable, file["name"]))),
        "Content-Security-Policy": "sandbox",
    }
    return HttpResponse(file["content"], content_type="application/octet-stream", headers=headers)
