"""Which web pages may use /mcp. MCP requires this check, against DNS rebinding; programs send no `Origin`."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings

from trunkline_core.errors import Refusal
from trunkline_core.http import Incoming


def require_own_origin(request: Incoming) -> None:
    origin = request.header(b"origin").lower()
    if origin and not _is_own(origin, request.header(b"host").lower()):
        cure = "send no Origin header, or have the operator set TRUNKLINE_PUBLIC_URL to it"
        raise Refusal("FORBIDDEN", f"that Origin is neither loopback nor this server's address: {cure}")


def _is_own(origin: str, host: str) -> bool:
    """The Host header vouches only for an IP address: a page can point any name of its own at this server."""
    if f"{settings.PUBLIC_URL.lower()}/".startswith(f"{origin}/"):
        return True
    try:
        parts = urlsplit(origin)
        return parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback or parts.netloc == host
    except ValueError:
        return False
