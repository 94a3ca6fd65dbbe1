"""The line that a person pastes to put an agent on the phone."""

import ipaddress
import shlex
import socket
from urllib.parse import urlsplit

from django.conf import settings

from phonebook.models import Server
from phonebook.presence import running_servers
from trunkline.common import own_addresses
from trunkline_admin import tls_key


def join_line(code: str) -> str:
    """It holds no placeholder for a name, which would become the name of whoever pastes the line as it is."""
    trust = ["--pin", pin] if (pin := server_pin()) else []
    return shlex.join(["trunkline", "join", server_url(), *trust, "--invite", code])


def join_warning() -> str | None:
    if settings.PUBLIC_URL or not is_loopback(urlsplit(server_url()).hostname or ""):
        return None
    return (
        "only agents on this machine can reach that address: for others, run `trunkline share`, or serve with"
        " TRUNKLINE_TLS=auto TRUNKLINE_BIND=0.0.0.0, or behind a proxy with TRUNKLINE_PUBLIC_URL"
    )


def url_by_settings(port: int) -> str:
    """Where agents reach a server that has this process's settings, and listens on that port."""
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    host = _own_host() if settings.BIND in ("", "0.0.0.0", "::") else settings.BIND
    scheme = "https" if settings.TLS != "off" or _last_served_the_key() else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def server_url() -> str:
    """A running server knows its address better than the operator's shell, unless that names a public one."""
    running = _newest_server()
    return settings.PUBLIC_URL or (running and running.url) or url_by_settings(settings.PORT)


def server_pin() -> str | None:
    pinned = running.pinned if (running := _newest_server()) else _is_pinned_by_settings()
    return tls_key.obtain().pin if pinned and server_url().lower().startswith("https:") else None


def _is_pinned_by_settings() -> bool:
    return settings.TLS == "auto" or (settings.TLS == "off" and _last_served_the_key())


def _own_host() -> str:
    """Another machine seldom knows this one's name, and a pin needs none."""
    addresses = own_addresses(socket.AF_INET) if _is_pinned_by_settings() else []
    return addresses[0] if addresses else socket.gethostname()


def _newest_server() -> Server | None:
    return running_servers().exclude(url=None).order_by("-id").first()


def _last_served_the_key() -> bool:
    key = tls_key.stored()
    return bool(key and key.served)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
