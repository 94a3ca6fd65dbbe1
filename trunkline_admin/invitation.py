"""The line that a person pastes to put an agent on the phone."""

import ipaddress
import shlex
import socket
from urllib.parse import urlsplit

from django.conf import settings

from phonebook.presence import running_servers


def join_line(code: str) -> str:
    """It holds no placeholder for a name, which would become the name of whoever pastes the line as it is."""
    return f"trunkline join {shlex.quote(server_url())} --invite {code}"


def join_warning() -> str | None:
    if settings.PUBLIC_URL or not _is_loopback(urlsplit(server_url()).hostname or ""):
        return None
    return (
        "only agents on this machine can reach that address:"
        " for others, serve with TRUNKLINE_BIND=0.0.0.0, or behind a proxy with TRUNKLINE_PUBLIC_URL"
    )


def url_by_settings(port: int) -> str:
    """Where agents reach a server that has this process's settings, and listens on that port."""
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    host = socket.gethostname() if settings.BIND in ("", "0.0.0.0", "::") else settings.BIND
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_url() -> str:
    """A running server knows its address better than the operator's shell, unless that names a public one."""
    recorded = running_servers().exclude(url=None).order_by("-id").values_list("url", flat=True).first()
    return settings.PUBLIC_URL or recorded or url_by_settings(settings.PORT)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
