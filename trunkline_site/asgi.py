"""The ASGI app of the agents' port: /api and /mcp, and nothing else."""

import os

import django
from django.apps import apps

if not apps.ready:
    os.environ["DJANGO_SETTINGS_MODULE"] = "trunkline_site.settings"
    django.setup()

from mcp_bridge.endpoint import serve_mcp
from trunkline_core.errors import ClientLeft, Refusal, as_refusal
from trunkline_core.exchange import Exchange, Receive, Scope, Send
from trunkline_site.server.lifecycle import lifecycle
from trunkline_site.web.handler import serve_api


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] != "http":
        raise ValueError("Trunkline speaks only HTTP")
    lifecycle.start()  # daphne has no lifespan events
    exchange = Exchange(scope, receive, send)
    address = scope["path"].rstrip("/")
    lifecycle.requests += 1
    try:
        if address == "/mcp":
            await serve_mcp(exchange)
        elif address == "/api" or address.startswith("/api/"):
            await serve_api(exchange, address)
        else:
            raise Refusal("NOT_FOUND", "no such route: this Trunkline server has /api/ and /mcp")
    except ClientLeft:
        pass
    except Exception as error:
        await exchange.refuse(as_refusal(error))
    finally:
        lifecycle.requests -= 1
