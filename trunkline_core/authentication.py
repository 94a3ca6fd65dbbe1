"""The agent's token as a DRF authentication class."""

import base64
from typing import Any

from django.utils.functional import SimpleLazyObject
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from trunkline_core.runner import authenticate


class AgentToken(BaseAuthentication):
    """Looks `request.user` up only for a permission or throttle class that asks: the runner checks the token itself."""

    def authenticate(self, request: Request) -> tuple[Any, None]:
        scheme, _, value = request.headers.get("Authorization", "").strip().partition(" ")
        is_a_person = scheme.lower() == "basic"
        token = name_and_token(value)[1] if is_a_person else value.strip()
        return SimpleLazyObject(lambda: authenticate(token, is_a_person)), None


def name_and_token(basic: str) -> tuple[str, str | None]:
    try:
        name, _, token = base64.b64decode(basic).decode().rpartition(":")
    except ValueError:
        return "", None
    return name.strip(), token.strip()
