"""Where a recipe lies, a folder or an address, and what lies beside it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import urlopen

from ...module_utils._core.errors import SparkError
from .._settings import carried
from .copies import Copies

_PATIENCE_S = 20
# The page that shows a file, and the file itself.
_RAW = {
    r"https://(?:www\.)?github\.com/([^/]+/[^/]+)/(?:blob|raw)/": r"https://raw.githubusercontent.com/\1/",
    r"https://huggingface\.co/(.+?)/blob/": r"https://huggingface.co/\1/resolve/",
}


@dataclass(frozen=True)
class File:
    path: Path

    @property
    def label(self) -> str:
        return self.path.name

    def read(self) -> bytes:
        return carried.read(self.path)

    def beside(self, name: str) -> bytes | None:
        """A link in a stranger's folder must not pass off a key as a template."""
        path = carried.find(f"./{name}", [self.path.parent])
        return carried.read(path) if path and path.resolve().suffix == path.suffix else None


@dataclass(frozen=True)
class Address:
    url: str
    copies: Copies

    @property
    def label(self) -> str:
        return _shown(self.url)

    def read(self) -> bytes:
        if (content := self.copies.file(self.url, self.url, _fetch)) is None:
            raise SparkError(f"{self.label} answers 404, so there is no such file. Check the address.")
        return content

    def beside(self, name: str) -> bytes | None:
        return self.copies.file(self.url, urljoin(self.url, quote(name)), _fetch)


Place = File | Address


def url_of(given: str) -> str:
    """Return the address of the file itself, where that of its page is given."""
    for page, raw in _RAW.items():
        given = re.sub(f"^{page}", raw, given)
    return given


def of(given: str, folders: Sequence[Path], copies: Copies) -> Place:
    if given.startswith("https://"):
        return Address(url_of(given), copies)
    if path := carried.find(given, folders):
        return File(path)
    where = "" if given.startswith(("/", "~")) else f" in {' or '.join(map(str, dict.fromkeys(folders)))}"
    raise SparkError(f"The controller has no file {given}{where}. Name a recipe's file, or its https address.")


def _shown(url: str) -> str:
    """Without a password or a token."""
    return re.sub(r"//[^/]*@", "//", url.partition("?")[0], count=1)


def _fetch(url: str) -> bytes | None:
    fix = "Check the address and the controller's network, or download the recipe and name its file."
    try:
        with urlopen(url, timeout=_PATIENCE_S) as answer:
            if urlsplit(answer.url).scheme != "https":
                raise SparkError(f"{_shown(url)} leads to {_shown(answer.url)}, which is not https. {fix}")
            return carried.limited(answer.read(carried.MOST_BYTES + 1), _shown(url))
    except HTTPError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return None
        raise SparkError(f"{_shown(url)} answers {error.code} {error.reason}. {fix}") from None
    except (OSError, ValueError, HTTPException) as error:
        why = getattr(error, "reason", None) or (error if isinstance(error, OSError) else "it is no valid address")
        raise SparkError(f"{_shown(url)} cannot be fetched: {why}. {fix}") from None
