"""Digests of the secrets that a node has been given, since the journal may quote a key that was replaced."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .._core import records
from .._core.layout import Layout
from .._core.redact import MASK, SHORTEST, redact

_FORMAT = 1
_KEPT = 200


@dataclass(frozen=True)
class _Past:
    """The salted digests. `lengths` has each secret's length by its digest, and `order` the digests, oldest first."""

    salt: str = field(default_factory=lambda: os.urandom(16).hex())
    lengths: dict[str, int] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)

    def digest(self, text: str) -> str:
        return hashlib.sha256(f"{self.salt}{text}".encode(errors="replace")).hexdigest()


def path(layout: Layout) -> Path:
    return Path(layout.config_dir, "past-secrets.json")


def _load(layout: Layout) -> _Past:
    with suppress(records.DamagedFileError):
        return records.load(path(layout), _Past, _FORMAT) or _Past()
    return _Past()


def _words(secrets: Iterable[str]) -> set[str]:
    """Return the words to remember of these secrets. One that is known by its shape needs no record."""
    words = {word for secret in secrets for word in secret.split()}
    return {word for word in words if len(word) >= SHORTEST and redact(word, ()) != MASK}


def remember(layout: Layout, secrets: Iterable[str]) -> None:
    past = _load(layout)
    given = {past.digest(word): len(word) for word in _words(secrets)}
    if new := sorted(given.keys() - past.lengths.keys()):
        order, lengths = [*past.order, *new][-_KEPT:], {**past.lengths, **given}
        kept = _Past(past.salt, {digest: lengths[digest] for digest in order}, order)
        records.save(path(layout), kept, _FORMAT, mode=0o400)


def found_in(layout: Layout, texts: Iterable[str], known: Collection[str]) -> set[str]:
    """Return the past secrets that these texts hold, even inside a word. Those that are `known` are not looked for."""
    past = _load(layout)
    digests = past.lengths.keys() - {past.digest(word) for word in _words(known)}
    lengths = {past.lengths[digest] for digest in digests}
    words = {word for text in texts for word in text.split()} if digests else set()
    pieces = (word[at : at + length] for word in words for length in lengths for at in range(len(word) - length + 1))
    return {piece for piece in pieces if past.digest(piece) in digests}
