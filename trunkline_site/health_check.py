"""The container's health check: `python -m trunkline_site.health_check` exits 0 if the server beside it is well."""

import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from trunkline_site import settings

SECONDS = 8
LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def main() -> str | None:
    """Gives what is wrong, if anything."""
    host = LOOPBACK.get(settings.BIND, settings.BIND)
    connection = HTTPConnection(host, settings.PORT, timeout=SECONDS)
    if settings.TLS != "off":
        # The request holds no secret, and the certificate need not name this address.
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        connection = HTTPSConnection(host, settings.PORT, timeout=SECONDS, context=unverified)
    try:
        connection.request("GET", "/api/health")
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        return f"no answer from {host}, port {settings.PORT}: {error}"
    return None if status == 200 else f"/api/health answered HTTP {status}"


if __name__ == "__main__":
    sys.exit(main())
