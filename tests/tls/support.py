"""Certificates, a server that speaks TLS, and a stand-in that notes whatever it is sent."""

import ipaddress
import re
import shlex
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.local import Installation
from trunkline.transport.handshake import pin_of

PEM = serialization.Encoding.PEM
OTHER_PIN = "sha256:" + "0" * 64


class Certificate:
    """For 127.0.0.1, and ending in `days`. Without an `issuer` it signs itself, and can sign others."""

    def __init__(self, folder, name, *, issuer=None, days=1, key=None, address="127.0.0.1"):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now, public = issuer or self, datetime.now(UTC), self.key.public_key()
        usage = x509.KeyUsage(True, False, False, False, False, not issuer, False, False, False)
        made = (
            x509.CertificateBuilder(signer.name, self.name, public, 1, now - timedelta(9), now + timedelta(days))
            .add_extension(x509.BasicConstraints(not issuer, None), True)
            .add_extension(usage, True)
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.key.public_key()), False)
            .sign(signer.key, hashes.SHA256())
        )
        self.der = made.public_bytes(serialization.Encoding.DER)
        self.pin, self.file, self.key_file = pin_of(self.der), folder / f"{name}.crt", folder / f"{name}.key"
        self.file.write_bytes(made.public_bytes(PEM))
        self.write_key(serialization.NoEncryption())
        self.settings = {"TRUNKLINE_TLS_CERT": str(self.file), "TRUNKLINE_TLS_KEY": str(self.key_file)}

    def write_key(self, encryption):
        self.key_file.write_bytes(self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption))


class TlsServer(Installation):
    """Its `admin` runs in a shell that has none of the TLS settings."""

    def __init__(self, folder, database=None, **settings):
        super().__init__(folder, database)
        self.url = f"https://127.0.0.1:{self.port}"
        self.env |= settings or {"TRUNKLINE_TLS": "auto"}

    def shown_pin(self):
        return pin_of(ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", self.port), timeout=20)))

    def join_line(self, *args):
        done = self.admin("invite", *args)
        assert done.returncode == 0, done.err
        return printed_line(done.err)

    def log(self):
        return (self.folder / "server.log").read_text()


def printed_line(text):
    """The arguments of the first `trunkline join` line."""
    return shlex.split(re.search(r"^ *trunkline (join .*)$", text, re.MULTILINE)[1])


class StandIn:
    """Shakes hands with its certificate, notes the bytes that follow, and answers any request with an empty object."""

    def __init__(self, certificate, port=0, host="127.0.0.1"):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate.file, certificate.key_file)
        self.socket = socket.create_server((host, port))
        self.port = self.socket.getsockname()[1]
        self.url, self.connections, self.heard = f"https://{host}:{self.port}", 0, b""
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.thread.start()

    def _serve(self):
        with suppress(OSError):
            while True:
                plain, _ = self.socket.accept()
                self.connections += 1
                plain.settimeout(5)
                with suppress(OSError), self.context.wrap_socket(plain, server_side=True) as connection:
                    self.heard += connection.recv(2**16)
                    connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        self.thread.join()
