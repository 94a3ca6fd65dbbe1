"""The routes of the agents' port. No operator's verb is among them."""

from typing import Any

from django.urls import URLResolver, include, path
from django.urls.resolvers import RoutePattern

from trunkline_core.views import NotFoundView, SchemaView, SignOutView, StaticView


class IgnoringTrailingSlash(RoutePattern):
    def match(self, path: str) -> Any:
        return super().match(path.rstrip("/"))


trunkline_routes = [
    path("api/", include("phonebook.urls")),
    path("api/", include("calls.urls")),
    path("api/sign-out", SignOutView.as_view(), name="sign-out"),
    path("api/schema", SchemaView.as_view(), name="schema"),
    path("api/static/rest_framework/<path:name>", StaticView.as_view(), name="static"),
    path("", include("mcp_bridge.urls")),
]

urlpatterns = [
    URLResolver(IgnoringTrailingSlash(""), trunkline_routes),
]


def handler404(request: Any, exception: Exception) -> Any:
    return NotFoundView.as_view()(request)
