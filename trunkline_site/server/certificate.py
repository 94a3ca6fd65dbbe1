"""The certificate that this server shows: the user's own, or one made at each start from the database's key."""

import secrets
import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import CommandError

from phonebook.models import TlsKey
from trunkline_admin import tls_key
from trunkline_core import workers


class Certificate:
    def __init__(self) -> None:
        self.context: ssl.SSLContext
        # Set while the database's key is served.
        self.pin: str | None = None

    def use_own(self) -> None:
        """Loads TRUNKLINE_TLS_CERT and TRUNKLINE_TLS_KEY. Raises CommandError."""
        files = {"TRUNKLINE_TLS_CERT": settings.TLS_CERT, "TRUNKLINE_TLS_KEY": settings.TLS_KEY}
        for variable, file in files.items():
            try:
                file.open("rb").close()
            except OSError as error:
                cure = "name a PEM file that this user may read"
                raise CommandError(f"cannot read {variable}, {file} ({error.strerror}): {cure}") from None
        context = _new_context()
        try:
            context.load_cert_chain(settings.TLS_CERT, settings.TLS_KEY, password=_refuse_password)
        except ssl.SSLError as error:
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise CommandError(f"{settings.TLS_KEY} is not the key of {settings.TLS_CERT}: name that one") from None
            cure = "TRUNKLINE_TLS_CERT takes the certificate and its chain, TRUNKLINE_TLS_KEY the key, both as PEM"
            raise CommandError(f"cannot use those files for TLS ({error.reason or 'not PEM'}): {cure}") from None
        self.context = context

    def use_key(self, key: TlsKey) -> None:
        from trunkline_admin import key_making

        # The ssl module loads a key only from a file, so it goes there under a password that nobody keeps.
        context, password = _new_context(), secrets.token_hex(32).encode()
        with TemporaryDirectory() as folder:
            file = Path(folder) / "certificate.pem"
            file.write_bytes(key_making.certificate_with_key(key.private_key, password))
            context.load_cert_chain(file, password=password)
        self.context, self.pin = context, key.pin

    async def follow_rotation(self) -> None:
        """After `admin rotate-tls`, new connections get the new key."""
        key = await workers.writers().submit(tls_key.stored)
        if key and key.pin != self.pin:
            self.use_key(key)


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.num_tickets = 0  # our clients resume no session
    return context


def _refuse_password() -> str:
    raise CommandError(f"{settings.TLS_KEY} has a passphrase: give a copy without one, from `openssl pkey -in FILE`")


certificate = Certificate()
