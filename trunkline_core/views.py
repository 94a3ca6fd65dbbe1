"""The DRF views that the apps' routes are made of."""

import mimetypes
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.exceptions import DisallowedHost, SuspiciousFileOperation
from django.http import HttpResponse
from rest_framework.exceptions import APIException
from rest_framework.parsers import FormParser, JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from trunkline_core import browsable
from trunkline_core.browsable_forms import lacks_input
from trunkline_core.errors import ClientLeft, Refusal, as_refusal
from trunkline_core.http import Incoming, common_headers
from trunkline_core.operations import OPERATIONS, Operation, Service
from trunkline_core.runner import AUTHENTICATE

# What the user's authentication, permission and throttle classes raise, by status.
DRF_REFUSALS = {401: "UNAUTHORIZED", 403: "FORBIDDEN", 405: "NOT_FOUND", 429: "RATE_LIMITED"}


class ApiView(APIView):
    """Applies the settings' hosts, permissions and throttles, and gives every failure the API's shape."""

    renderer_classes: Any = (browsable.CompactJSONRenderer, browsable.PageRenderer)
    parser_classes = (JSONParser, FormParser, MultiPartParser)
    # True, in the class itself, where a consumer can stand in for the view.
    has_consumer = False

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        view: Any = super().as_view(**options)
        has_policy = any(options.get(name, getattr(cls, name)) for name in ("permission_classes", "throttle_classes"))
        # A decorator copies this attribute to its wrapper, which is then not what it points at.
        view.stock = view if vars(cls).get("has_consumer") and not has_policy else None
        return view

    @cached_property
    def incoming(self) -> Incoming:
        """From Django's request, not the server's, since middleware may have changed it."""
        request = self.request
        headers = {name.lower().encode(): value.encode("latin-1") for name, value in request.headers.items()}
        query, scope = request.META.get("QUERY_STRING", "").encode(), getattr(request, "scope", {})
        return Incoming(str(request.method), query, headers, b"", scope.get("disconnected"))

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.incoming.body = request.body
        if settings.ALLOWED_HOSTS != ["*"]:  # "*" would still refuse a container's name that has an underscore
            request.get_host()
        super().initial(request, *args, **kwargs)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[Any, str]:
        renderer = self.get_renderers()[-1 if browsable.wants_page(self.incoming) else 0]
        return renderer, renderer.media_type

    def permission_denied(self, request: Request, message: str | None = None, code: str | None = None) -> NoReturn:
        raise Refusal("FORBIDDEN", message or "a permission class of this server refuses that: ask its operator")

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, ClientLeft):
            return Response(status=204)
        if isinstance(exc, DisallowedHost):
            self.incoming.headers = {}  # a page would ask for the host again
            exc = Refusal("BAD_HOST", "this host name is not in the server's ALLOWED_HOSTS: use one that is")
        elif isinstance(exc, APIException) and exc.status_code in DRF_REFUSALS:
            wait = getattr(exc, "wait", None)
            exc = Refusal(DRF_REFUSALS[exc.status_code], str(exc.detail), retry_after=wait)
        refusal = as_refusal(exc)
        response = Response(refusal.as_reply(), refusal.status, headers=refusal.headers)
        if refusal.code == "UNAUTHORIZED" and browsable.accepts_html(self.incoming):
            response["WWW-Authenticate"] = browsable.CHALLENGE
        return response

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {}

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        content = response.render().content if isinstance(response, Response) else response.content
        for name, value in common_headers(len(content)).items():
            response[name] = value
        return response


class OperationView(ApiView):
    """Runs a service for each method: `OperationView.as_view(GET=threads.list_threads, POST=writing.call)`."""

    has_consumer = True
    operations: Mapping[str, Operation] = {}

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        services: dict[str, Service] = {name: options.pop(name) for name in list(options) if name.isupper()}
        operations = {method: OPERATIONS[service] for method, service in services.items()}
        return super().as_view(operations=operations, http_method_names=list(map(str.lower, services)), **options)

    def respond(self, request: Request, **path_values: str) -> Any:
        operation = self.operations[self.incoming.method]
        return self.only_the_forms() if self.must_ask() else Response(self.run(operation), operation.status)

    get = head = post = put = patch = delete = respond

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """Only an agent is told which routes there are. A browser gets the route's page, for its forms."""
        is_a_look = request.method == "GET" and browsable.wants_page(self.incoming)
        if is_a_look and self.operations:
            return self.only_the_forms()
        caller = self.run(AUTHENTICATE)
        if is_a_look and request.path.rstrip("/") == "/api":
            return Response({"signedInAs": caller["name"]})
        cure = f"use {' or '.join(self.operations)}" if self.operations else "/api/schema lists the routes"
        raise Refusal("NOT_FOUND", f"no route {request.method} {request.path}: {cure}")

    def run(self, operation: Operation) -> Mapping[str, Any]:
        invocation = self.incoming.invocation(operation, self.kwargs)
        if browsable.is_browsing(self.incoming):
            browsable.adapt(invocation, self.incoming, self.request, self.kwargs)
        if operation is AUTHENTICATE:
            invocation.data = {}
        return async_to_sync(invocation.run)()

    def must_ask(self) -> bool:
        """A person has followed a link to a route that needs an id, or a text to search for."""
        if self.incoming.method != "GET" or self.incoming.query or not browsable.wants_page(self.incoming):
            return False
        return lacks_input(self.operations["GET"], self.kwargs)

    def only_the_forms(self) -> Response:
        self.run(AUTHENTICATE)
        return Response()

    def get_view_name(self) -> str:
        return ", ".join(operation.name for operation in self.operations.values()) or "Trunkline API"


class NotFoundView(OperationView):
    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if f"{request.path}/".startswith("/api/"):
            return super().http_method_not_allowed(request)
        self.request.accepted_renderer = browsable.CompactJSONRenderer()
        raise Refusal("NOT_FOUND", "no such route: this Trunkline server has /api/ and /mcp")


class SignOutView(ApiView):
    """Accepts only the sign-in that stands for nobody, which the browser then keeps in place of the agent's."""

    def get(self, request: Request) -> Response:
        if browsable.name_signed_in(self.incoming) != browsable.NOBODY:
            raise Refusal("UNAUTHORIZED", "you have signed out: open /api/ to sign in again")
        return Response({"signedInAs": None})

    def get_view_name(self) -> str:
        return "You have signed out"


class SchemaView(ApiView):
    def get(self, request: Request) -> HttpResponse:
        from trunkline_core.openapi import document  # slow to import, and seldom wanted

        return HttpResponse(
            *document(b"format=json" in self.incoming.query or "json" in self.incoming.header(b"accept"))
        )


class StaticView(ApiView):
    """The browsable API's styles and scripts, from DRF's package and the project's `static` folder."""

    def get(self, request: Request, name: str) -> HttpResponse:
        try:
            content = Path(finders.find(f"rest_framework/{name}") or "").read_bytes()
        except (SuspiciousFileOperation, OSError, ValueError):
            raise Refusal("NOT_FOUND", "no such file: open /api/") from None
        return HttpResponse(content, mimetypes.guess_type(name)[0] or "application/octet-stream")
