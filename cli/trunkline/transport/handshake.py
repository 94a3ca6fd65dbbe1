"""TLS contexts that check the server in the handshake, so that a wrong one gets no byte of a request.

The quick hook comes through here, so the errors, which need `typing`, are imported only to raise one.
"""

import hashlib
import ssl
from collections.abc import Iterator

# DER's tags, and those of a certificate's fields after its version and up to its public key.
INTEGER, UTC_TIME, SEQUENCE, VERSION = 0x02, 0x17, 0x30, 0xA0
UP_TO_THE_KEY = [INTEGER, SEQUENCE, SEQUENCE, SEQUENCE, SEQUENCE, SEQUENCE]
VALIDITY = 3  # its place among those


def checking(url: str, pin: str | None = None, ca: str | None = None) -> ssl.SSLContext:
    return _by_ca(ca) if pin is None and ca else _by_pin(url, pin or "")


def _by_ca(file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=file)
    except OSError as error:
        from trunkline.errors import TrunklineError

        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise TrunklineError(f"cannot use {file} as the CA ({cause}); give the CA's certificate, as PEM") from error


def _by_pin(url: str, pin: str) -> ssl.SSLContext:
    """The handshake proves that the server holds the key in its certificate, whose names and dates do not count."""

    def check(certificate: bytes | None) -> None:
        if pin_of(certificate or b"") != pin:
            from trunkline.errors import WRONG_PIN, TrunklineError

            raise TrunklineError(
                f"the server at {url} does not have the pinned key, so nothing was sent to it. Its key may have been"
                " replaced, or another server has this address, or someone is intercepting the traffic. Ask its"
                " operator for the pin, then run `trunkline join --as NAME --pin PIN`, or set TRUNKLINE_PIN",
                WRONG_PIN,
            )

    class Socket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            try:
                check(self.getpeercert(binary_form=True))
            except Exception:
                self.close()
                raise

    class Object(ssl.SSLObject):  # for asyncio, and inside the TLS of a proxy
        def do_handshake(self) -> None:
            super().do_handshake()
            check(self.getpeercert(binary_form=True))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.sslsocket_class, context.sslobject_class = Socket, Object
    return context


def pin_of(certificate: bytes) -> str | None:
    """The SHA-256 of a DER certificate's public key, which outlasts a renewal. None if it is not plainly laid out."""
    fields = _fields(certificate)
    return f"sha256:{hashlib.sha256(fields[-1][1]).hexdigest()}" if fields else None


def end_of(certificate: bytes) -> str:
    """As YYYYMMDDhhmmss, of one that has a pin. Before 2050 a certificate gives the year in two digits."""
    _, (tag, _, date) = _elements(_fields(certificate)[VALIDITY][2])
    return ("20" * (tag == UTC_TIME) + date.decode())[:14]


def _fields(certificate: bytes) -> list[tuple[int, bytes, bytes]]:
    try:
        _, _, signed = next(_elements(certificate))
        _, _, content = next(_elements(signed))
        fields = list(_elements(content))
        fields = fields[fields[0][0] == VERSION :][: len(UP_TO_THE_KEY)]
    except (ValueError, IndexError, StopIteration):
        return []
    return fields if [tag for tag, _, _ in fields] == UP_TO_THE_KEY else []


def _elements(der: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The tag, whole and content of each. OpenSSL reads looser forms too, and might find another key in them."""
    while der:
        tag, length, start = der[0], der[1], 2
        if length == 0x80 or tag & 0x1F == 0x1F:
            raise ValueError("an open length, or a tag of several bytes")
        if length > 0x80:
            start += length - 0x80
            length = int.from_bytes(der[2:start])
        yield tag, der[: start + length], der[start : start + length]
        der = der[start + length :]
