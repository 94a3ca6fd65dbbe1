"""Makes a TLS key, and certificates for it. Import this late: a server without TLS has no use for `cryptography`."""

import hashlib
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

# Clients trust the key, not the dates or the name, so these only need to keep out of the way.
VALID_BEFORE_NOW, VALID_AFTER_NOW = timedelta(days=1), timedelta(days=3650)
NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "trunkline")])


def new_key() -> tuple[str, str]:
    """A private key as PEM, and its pin: the SHA-256 of the public key as a certificate holds it."""
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return pem.decode(), f"sha256:{hashlib.sha256(public).hexdigest()}"


def certificate_with_key(private_key: str, password: bytes) -> bytes:
    """A new self-signed certificate, and after it the key under this password, both as PEM."""
    key, now = serialization.load_pem_private_key(private_key.encode(), None), datetime.now(UTC)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(NAME)
        .issuer_name(NAME)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - VALID_BEFORE_NOW)
        .not_valid_after(now + VALID_AFTER_NOW)
        .sign(key, hashes.SHA256())
    )
    locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password))
    return certificate.public_bytes(Encoding.PEM) + locked
