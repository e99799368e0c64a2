"""What a certificate says of itself. The standard library cannot decode one, so openssl is asked."""

from __future__ import annotations

import re
import ssl
from dataclasses import dataclass
from functools import lru_cache

from .._core import proc
from .._core.errors import SparkError

_BLOCK = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?", re.DOTALL)


@dataclass(frozen=True)
class Certificate:
    """What a certificate says of itself. `pem` holds no key. `dns_names` leaves wildcards out."""

    pem: str
    subject: str
    issuer: str
    expires: float
    dns_names: list[str]


@lru_cache(4)
def read(text: str) -> Certificate:
    """Return the first certificate in a PEM text."""
    if not (block := _BLOCK.search(text)):
        raise SparkError("The gateway's certificate is missing or damaged. Run site.yml.")
    asked = ["openssl", "x509", "-noout", "-subject", "-issuer", "-enddate", "-ext", "subjectAltName"]
    said = proc.run(asked, input=block[0], timeout=30).stdout
    subject, issuer, end, *rest = said.splitlines()
    return Certificate(
        block[0],
        subject.partition("=")[2],
        issuer.partition("=")[2],
        ssl.cert_time_to_seconds(end.partition("=")[2]),
        [name for name in re.findall(r"DNS:([^,\s]+)", "\n".join(rest)) if "*" not in name],
    )
