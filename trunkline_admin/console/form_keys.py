"""Makes a form act once, however often it is submitted.

Each form carries a random key. The key is stored in the transaction of what the form does, so it holds across a
restart and between consoles. It is apart from the agents' idempotency keys, which keep the whole reply: here that may
be a token.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Mapping
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from phonebook.models import FormKey
from trunkline_core import clock
from trunkline_core.operations import OPERATIONS, Service
from trunkline_core.runner import run_as_operator

FIELD = "form_key"
KEPT_MS = 30 * clock.DAY
SURFACE = "console"


def new_key() -> str:
    return secrets.token_urlsafe(12)


def key_of(request: HttpRequest) -> str:
    """The key that the request's form or address carries, or else a new one."""
    return request.POST.get(FIELD) or request.GET.get(FIELD) or new_key()


def run_once(
    request: HttpRequest, service: Service, data: Mapping[str, Any], destination: Callable[[Any], str]
) -> HttpResponse:
    """Runs the service and redirects to its destination. Raises Refusal.

    The same form with the same content only goes to that destination again. With other content it is a new action.
    """
    key, now = key_of(request), clock.now()
    digest = hashlib.sha256(json.dumps([key, OPERATIONS[service].name, data], sort_keys=True).encode()).hexdigest()
    FormKey.objects.filter(created_at__lt=now - KEPT_MS).delete()
    with transaction.atomic():
        stored, is_new = FormKey.objects.get_or_create(digest=digest, defaults={"created_at": now})
        if is_new:
            stored.destination = destination(run_as_operator(service, data, SURFACE))
            stored.save()
    if not is_new:
        messages.warning(request, "That had gone through already, so it was not done again.")
    request.session[FIELD] = key
    return HttpResponseRedirect(stored.destination)


def take_accepted_key(request: HttpRequest) -> str:
    """The key of the form that has just gone through, once, so that the next page can drop its draft."""
    return str(request.session.pop(FIELD, ""))
