"""Why a server gave no answer, told from the system's own error, with what to do about it."""

import errno
import socket
import ssl
from collections.abc import Iterator
from typing import NamedTuple

import httpx

# OpenSSL's X509_V_ERR_ numbers.
NOT_YET_VALID, EXPIRED, OTHER_NAME, OTHER_ADDRESS = 9, 10, 62, 64
NO_ROUTE = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETDOWN)
CHECK_THE_SERVER = "check the URL and that `trunkline serve` is running"
CHECK_THE_WAY = "check the address, that the server's machine is on, and the network or VPN between the two"
IF_MOVED = "if a pinned server has moved, run `trunkline join NEW_URL --as NAME`"


class Diagnosis(NamedTuple):
    cause: str
    cure: str
    # Trying again will not help.
    lasting: bool = False


def diagnose(failure: httpx.RequestError) -> Diagnosis:
    for error in _behind(failure):
        if isinstance(error, ssl.SSLCertVerificationError):
            return _of_certificate(error)
        if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return Diagnosis("that port does not speak TLS", "check the port; a server without TLS takes http://")
        if isinstance(error, socket.gaierror):
            return Diagnosis("the host's name is not known here", "check its spelling, or use its IP address")
        if isinstance(error, ConnectionRefusedError):
            return Diagnosis("connection refused, so nothing listens on that port", f"{CHECK_THE_SERVER} (or `share`)")
        if isinstance(error, OSError) and error.errno in NO_ROUTE:
            return Diagnosis("no route to that host", f"{CHECK_THE_WAY}; {IF_MOVED}")
    if isinstance(failure, httpx.ConnectTimeout):
        return Diagnosis("connecting timed out", f"{CHECK_THE_WAY}, and any firewall; {IF_MOVED}")
    return Diagnosis(str(failure).rstrip(".") or type(failure).__name__, CHECK_THE_SERVER)


def _of_certificate(error: ssl.SSLCertVerificationError) -> Diagnosis:
    if error.verify_code in (EXPIRED, NOT_YET_VALID):
        cause = "has expired" if error.verify_code == EXPIRED else "is not valid yet"
        cure = "check this machine's clock; if that is right, the operator must renew it and restart the server"
    elif error.verify_code in (OTHER_NAME, OTHER_ADDRESS):
        cause, cure = "is for another name", "use the name that it was made for"
    else:
        cause = f"is not trusted ({error.verify_message})"
        cure = "join with the --pin of an invite's line (TRUNKLINE_PIN), or for a private CA with --ca FILE"
        cure += " (TRUNKLINE_CA, or SSL_CERT_FILE)"
    return Diagnosis(f"its certificate {cause}", cure, lasting=True)


def _behind(error: BaseException | None) -> Iterator[BaseException]:
    """The error and all that led to it. httpcore hides the last link from tracebacks, but keeps it as the context."""
    while error is not None:
        yield error
        error = error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__cause__ or error.__context__
