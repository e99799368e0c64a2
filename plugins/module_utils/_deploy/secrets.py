"""The cluster's keys, Ray's token and the gateway's certificates. Every node has them, so that any of them can lead.

A node also keeps digests of the secrets that it has been given, since the journal may quote a key that was replaced.
"""

from __future__ import annotations

import hashlib
import hmac
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import files, records
from .._core.layout import Layout
from .._core.records import DamagedFileError
from .._core.safe_text import MASK, SHORTEST, redact

NAMES = KEY, TOKEN = "api-key", "ray-token"
# A key travels in a header.
SHAPE = re.compile(r"[!-~]{1,512}")


ACCESS = "access.json"
_ACCESS_FORMAT = 1
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


@dataclass(frozen=True)
class PublicAccess:
    """The part of `Access` that a plan may hold: the two certificates without their keys, and the host names."""

    authority: str = ""
    certificate: str = ""
    hostnames: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Access:
    """What only root reads: the named keys, and the private CA and the gateway's certificate, each with its key.

    `hostnames` is vllm_serve_hostnames as it was when that certificate came into force.
    """

    keys: dict[str, str] = field(default_factory=dict, repr=False)
    authority: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    hostnames: list[str] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        return fingerprint(str([sorted(self.keys.items()), self.authority, self.certificate, self.hostnames]))

    @property
    def public(self) -> PublicAccess:
        found = (_CERTIFICATE.search(pem) for pem in (self.authority, self.certificate))
        authority, certificate = (block[0] if block else "" for block in found)
        return PublicAccess(authority, certificate, self.hostnames)


@dataclass(frozen=True)
class Secrets:
    """An empty one is absent or damaged."""

    key: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    access: Access | None = None

    @property
    def texts(self) -> list[str]:
        return list(filter(None, (self.key, self.token, *(self.access.keys.values() if self.access else ()))))


def path(layout: Layout, name: str) -> Path:
    return Path(layout.config_dir, name)


def load(layout: Layout) -> Secrets:
    texts = (files.read(path(layout, name)).strip() for name in NAMES)
    key, token = (text if SHAPE.fullmatch(text) else "" for text in texts)
    return Secrets(key, token)


def load_all(layout: Layout) -> Secrets:
    with suppress(DamagedFileError):
        return replace(load(layout), access=records.load(path(layout, ACCESS), Access, _ACCESS_FORMAT))
    return load(layout)


def save(layout: Layout, wanted: Secrets, *, check_mode: bool = False) -> bool:
    """Store the secrets, and return whether any differed. An empty one is left as it is."""
    if not check_mode:
        remember(layout, [*load_all(layout).texts, *wanted.texts])
    given = {name: value for name, value in ((KEY, wanted.key), (TOKEN, wanted.token)) if value}
    changed = [
        files.write(path(layout, name), value, mode=0o400, owner=layout.user, check_mode=check_mode)
        for name, value in given.items()
    ]
    if wanted.access:
        record = path(layout, ACCESS), wanted.access, _ACCESS_FORMAT
        changed.append(records.save(*record, mode=0o400, check_mode=check_mode))
    return any(changed)


def fingerprint(secret: str) -> str:
    """Return a digest that tells whether two nodes have the same secret, too short to confirm a guess of a weak one."""
    return hashlib.sha256(secret.encode()).hexdigest()[:6] if secret else ""


def describe_certificate(pem: str) -> str:
    """Return what a diff shows of a certificate. Its private key has no part in that."""
    found = _CERTIFICATE.search(pem)
    return f"certificate {fingerprint(found[0])}" if found else "no certificate"


_PAST_FORMAT = 1
_PAST_KEPT = 200


@dataclass(frozen=True)
class _Past:
    """The salted digests. `lengths` has each secret's length by its digest, and `order` the digests, oldest first."""

    salt: str = field(default_factory=lambda: os.urandom(16).hex())
    lengths: dict[str, int] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)

    def digest(self, text: str) -> str:
        return hashlib.sha256(f"{self.salt}{text}".encode(errors="replace")).hexdigest()


def past_path(layout: Layout) -> Path:
    return Path(layout.config_dir, "past-secrets.json")


def _load_past(layout: Layout) -> _Past:
    with suppress(records.DamagedFileError):
        return records.load(past_path(layout), _Past, _PAST_FORMAT) or _Past()
    return _Past()


def _words(secrets: Iterable[str]) -> set[str]:
    """Return the words to remember of these secrets. One that is known by its shape needs no record."""
    words = {word for secret in secrets for word in secret.split()}
    return {word for word in words if len(word) >= SHORTEST and redact(word, ()) != MASK}


def remember(layout: Layout, secrets: Iterable[str]) -> None:
    past = _load_past(layout)
    given = {past.digest(word): len(word) for word in _words(secrets)}
    if new := sorted(given.keys() - past.lengths.keys()):
        order, lengths = [*past.order, *new][-_PAST_KEPT:], {**past.lengths, **given}
        kept = _Past(past.salt, {digest: lengths[digest] for digest in order}, order)
        records.save(past_path(layout), kept, _PAST_FORMAT, mode=0o400)


def past_ones_in(layout: Layout, texts: Iterable[str], known: Collection[str]) -> set[str]:
    """Return the past secrets that these texts hold, even inside a word. Those that are `known` are not looked for."""
    past = _load_past(layout)
    digests = past.lengths.keys() - {past.digest(word) for word in _words(known)}
    lengths = {past.lengths[digest] for digest in digests}
    words = {word for text in texts for word in text.split()} if digests else set()
    pieces = (word[at : at + length] for word in words for length in lengths for at in range(len(word) - length + 1))
    return {piece for piece in pieces if past.digest(piece) in digests}


def backend_key(token: str) -> str:
    """Return the key that the gateway shows to vLLM, or nothing without a token.

    It comes from the cluster's token, so a change of the owner's keys touches no back end.
    """
    return hmac.new(token.encode(), b"spark-gateway", "sha256").hexdigest() if token else ""


def metrics_key(token: str) -> str:
    """Return the key that Prometheus shows to vLLM. It opens /metrics alone."""
    return hmac.new(token.encode(), b"spark-prometheus", "sha256").hexdigest() if token else ""
