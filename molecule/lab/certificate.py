"""A certificate such as an owner brings."""

import ipaddress
import time
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def owners(name: str, seconds: float) -> tuple[str, str]:
    """Return a certificate for a name or an address, which lasts this long, and its key. Its CA is thrown away."""
    key, signer = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, subject = (x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, one)]) for one in ("A CA", "A server"))
    covered = x509.IPAddress(ipaddress.ip_address(name)) if name[0].isdigit() else x509.DNSName(name)
    end = datetime.fromtimestamp(time.time() + seconds, timezone.utc)
    draft = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, end - timedelta(days=90), end)
    made = draft.add_extension(x509.SubjectAlternativeName([covered]), critical=False).sign(signer, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return made.public_bytes(pem).decode(), private.decode()
