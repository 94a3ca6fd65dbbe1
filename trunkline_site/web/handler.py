"""Routes a request under /api to its DRF view or, if it can wait, to the Channels consumer."""

import asyncio
import mimetypes
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.exceptions import SuspiciousFileOperation
from django.urls import Resolver404, resolve

from calls.consumers import LongPollConsumer
from trunkline_core.errors import Refusal
from trunkline_core.exchange import Exchange, encoded
from trunkline_core.runner import AUTHENTICATE, Invocation
from trunkline_site.web import browser
from trunkline_site.web.incoming import invocation_of
from trunkline_site.web.views import OperationView


@lru_cache(maxsize=1024)
def _route(address: str) -> tuple[type[OperationView], Mapping[str, str]]:
    try:
        match = resolve(address)
    except Resolver404:
        return OperationView, {}
    return match.func.cls, match.kwargs  # type: ignore[attr-defined]


async def serve_api(exchange: Exchange, address: str) -> None:
    method = exchange.scope["method"]
    if method == "GET" and address == "/api/schema":
        return await _schema(exchange)
    if method == "GET" and address.startswith(settings.STATIC_URL):
        return await _static(exchange, address.removeprefix(settings.STATIC_URL))
    view, path = _route(address)
    operation = view.operations.get(method)
    browsing = browser.is_browsing(exchange)
    body = await (_read_upload(exchange) if operation and operation.upload and not browsing else exchange.read_body())
    if operation and operation.waits and not browsing and exchange.credentials("bearer"):
        return await LongPollConsumer(exchange, invocation_of(exchange, operation, body, path)).handle(body)
    response = await view().respond(exchange, body, path)
    return await exchange.reply(response.status_code, response.content, encoded(response.items()))


async def _read_upload(exchange: Exchange) -> bytes:
    """The one route that takes more than 1 MiB, and only from a known agent."""
    await Invocation(AUTHENTICATE, {}, exchange.credentials("bearer")).run()
    cure = "split or compress the file, or have the operator raise TRUNKLINE_MAX_FILE_MIB"
    return await exchange.read_body(settings.MAX_FILE_BYTES, cure)


async def _schema(exchange: Exchange) -> None:
    from trunkline_site.web.openapi import document  # slow to import, and seldom wanted

    as_json = b"format=json" in exchange.scope["query_string"] or "json" in exchange.header(b"accept")
    text, media_type = document(as_json)
    await exchange.reply(200, text, encoded([("content-type", media_type)]))


async def _static(exchange: Exchange, name: str) -> None:
    """The browsable API's styles and scripts, straight from DRF's package."""
    try:
        found = name.startswith("rest_framework/") and finders.find(name)
        content = await asyncio.to_thread(Path(found).read_bytes) if found else None
    except (SuspiciousFileOperation, OSError, ValueError):
        content = None
    if content is None:
        raise Refusal("NOT_FOUND", "no such file: open /api/")
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    await exchange.reply(200, content, encoded([("content-type", media_type)]))
