"""Which requests go to a Channels consumer, and which to Django's handler."""

import asyncio
from typing import Any

from channels.routing import URLRouter
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.urls import re_path

from mcp_bridge.consumers import McpConsumer
from trunkline_core.browsable import may_be_a_browser
from trunkline_core.consumers import OperationConsumer
from trunkline_core.errors import invalid
from trunkline_core.http import Application, Incoming, Receive, Scope, Send
from trunkline_core.routes import api_routes, route_at

# Besides these, any key of REST_FRAMEWORK that is set is one that only a view would heed.
OUR_DRF_SETTINGS = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["trunkline_core.authentication.AgentToken"],
    "DEFAULT_SCHEMA_CLASS": "trunkline_core.openapi.OperationSchema",
}


def settings_that_need_django() -> list[str]:
    """The user's settings that a consumer would ignore."""
    changed = {
        "MIDDLEWARE": bool(settings.MIDDLEWARE),
        "ALLOWED_HOSTS": settings.ALLOWED_HOSTS != ["*"],
        **{key: value and value != OUR_DRF_SETTINGS.get(key) for key, value in settings.REST_FRAMEWORK.items()},
    }
    return [name for name, is_changed in changed.items() if is_changed]


def router(*, fast: bool) -> Any:
    """The routes that wait are consumers. With `fast`, so are all other operations that a program asks for."""
    django: Any = DjangoHandler()
    if settings_that_need_django():
        return django
    waiting = [pattern for pattern, verbs in api_routes() if any(verb.waits for verb in verbs.values())]
    mcp: Any = McpConsumer.as_asgi() if route_at("/mcp").has_stock_view else django
    routes: list[Any] = [
        *(re_path(f"^{pattern}/*$", operations_or(django)) for pattern in waiting),
        re_path("^mcp/*$", mcp),
        re_path("", django),
    ]
    return operations_or(URLRouter(routes)) if fast else URLRouter(routes)


def operations_or(otherwise: Application) -> Any:
    consumer: Any = OperationConsumer.as_asgi()

    def choose(scope: Scope, receive: Receive, send: Send) -> Any:
        route = route_at(scope["path"])
        known = route.has_stock_view and scope["method"] in route.operations
        chosen = consumer if known and not may_be_a_browser(Incoming.from_scope(scope)) else otherwise
        return chosen(scope, receive, send)

    return choose


class DjangoHandler(ASGIHandler):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Tells the view when its client has left, so that no mail is handed to nobody."""
        gone = asyncio.Event()

        async def watched() -> Any:
            message = await receive()
            if message["type"] == "http.disconnect":
                gone.set()
            return message

        scope = {**scope, "disconnected": gone.wait}
        await super().__call__(scope, watched, send)

    def create_request(self, scope: Any, body_file: Any) -> tuple[Any, None]:
        try:
            return self.request_class(scope, body_file), None
        except (ValueError, LookupError):
            raise invalid("request", "has an unreadable query or Content-Type: send UTF-8, %-escaped") from None
