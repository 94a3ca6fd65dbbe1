"""Apprise, and the URLs of TRUNKLINE_NOTIFY. They are secrets, so only their labels are ever printed."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from trunkline_core import environment

TITLE = "Trunkline"


def label(url: str) -> str:
    return f"URL {settings.NOTIFY.index(url) + 1} of TRUNKLINE_NOTIFY ({url.partition('://')[0]}://)"


def require_usable() -> None:
    """This also loads Apprise, which takes a second that no request should share."""
    for url in settings.NOTIFY:
        _apprise(url)


def send(url: str, text: str) -> bool:
    """Whether the endpoint took it. This blocks until it answers, or Apprise gives up."""
    return bool(_apprise(url).notify(text, TITLE, body_format="text"))


def _apprise(url: str) -> Any:
    environment.require_extra("notify", "apprise", "TRUNKLINE_NOTIFY")
    from apprise import Apprise

    if not (apprise := Apprise(url)):
        raise ImproperlyConfigured(
            f"Apprise cannot use {label(url)}: write it like ntfy://TOPIC, see `apprise --details`"
        )
    return apprise
