"""The line that a person pastes to put an agent on the phone."""

import ipaddress
import shlex
import socket

from django.conf import settings


def join_line(code: str, name: str | None) -> str:
    """`name` is the one that the invite is pinned to; the server knows it, so the line needs none."""
    return f"trunkline join {shlex.quote(_server_url())} --invite {code}{'' if name else ' --name NAME'}"


def join_warning() -> str | None:
    if settings.PUBLIC_URL or not _is_loopback(settings.BIND):
        return None
    return (
        "only agents on this machine can reach that address:"
        " for others, serve with TRUNKLINE_BIND=0.0.0.0, or behind a proxy with TRUNKLINE_PUBLIC_URL"
    )


def _server_url() -> str:
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    host = socket.gethostname() if settings.BIND in ("", "0.0.0.0", "::") else settings.BIND
    return f"http://[{host}]:{settings.PORT}" if ":" in host else f"http://{host}:{settings.PORT}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
