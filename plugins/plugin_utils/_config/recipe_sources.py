"""Where a recipe lies, in a folder or at an address, and the controller's copies of what it has fetched."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import urlopen

from ...module_utils._core import files, records
from ...module_utils._core.errors import SparkError
from ...module_utils._core.records import digest
from . import flag_files

SUFFIX = "-recipes.json"
_FORMAT = 1


@dataclass
class Fetched:
    """What has been fetched.

    `recipes` has each recipe's files, None where there is none. Both go by the digest of an address, which may hold a
    token. `architectures` goes by a model's Hub id.
    """

    recipes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    architectures: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Copies:
    """The copies of what is fetched.

    `run` is a folder that lasts for one run, so that all its hosts and tasks see the same answers. `kept` is the
    lasting file. With `update` its recipes are not read, and stay as they are until `renew`.
    """

    run: Path
    kept: Path | None = None
    update: bool = False

    def file(self, recipe: str, url: str, fetch: Callable[[str], bytes | None]) -> bytes | None:
        """Return what the address of a recipe, or of a file of that recipe, held when it was first fetched."""
        with self._opened() as (fresh, kept):
            known = {} if self.update else kept.recipes.get(digest(recipe), {})
            if (key := digest(url)) not in known and key not in (known := fresh.recipes.setdefault(digest(recipe), {})):
                content = fetch(url)
                known[key] = None if content is None else content.decode(errors="surrogateescape")
        return None if (text := known[key]) is None else text.encode(errors="surrogateescape")

    def keep(self, recipe: str) -> None:
        """Add the files that this run was the first to fetch. Only a recipe that can be used is worth keeping."""
        with self._opened() as (fresh, kept):
            if not (self.update and digest(recipe) in kept.recipes):
                kept.recipes[digest(recipe)] = fresh.recipes.get(digest(recipe), {}) | kept.recipes.get(
                    digest(recipe), {}
                )

    def renew(self, recipes: Iterable[str]) -> None:
        """Keep these as an update has fetched them. It is called once they serve, so a failed update loses nothing."""
        with self._opened() as (fresh, kept):
            kept.recipes.update({key: fresh.recipes[key] for key in map(digest, recipes) if key in fresh.recipes})

    def architecture(self, model: str, ask: Callable[[str], list[str]]) -> list[str]:
        """Return the names of a model's architecture. No answer is kept only for this run."""
        with self._opened() as (fresh, kept):
            if model not in kept.architectures and model not in fresh.architectures:
                fresh.architectures[model] = ask(model)
            if names := kept.architectures.get(model) or fresh.architectures.get(model):
                kept.architectures[model] = names
        return names or []

    @contextmanager
    def _opened(self) -> Iterator[tuple[Fetched, Fetched]]:
        of_run = self.run / f"run{SUFFIX}"
        with files.locked(self.run):
            fresh, kept = _load(of_run), _load(self.kept)
            before = repr(kept)
            yield fresh, kept
            records.save(of_run, fresh, _FORMAT)
            if self.kept and repr(kept) != before:
                with suppress(OSError):  # the nodes' fingerprints still keep a changed recipe from them
                    records.save(self.kept, kept, _FORMAT, mode=0o600)


def _load(path: Path | None) -> Fetched:
    try:
        return (records.load(path, Fetched, _FORMAT) if path else None) or Fetched()
    except OSError as error:
        raise records.DamagedFileError(path or "", f"it cannot be read: {error.strerror}") from None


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
        return flag_files.read(self.path)

    def beside(self, name: str) -> bytes | None:
        """Return a file beside the recipe. A link in a stranger's folder must not pass off a key as a template."""
        path = flag_files.find(f"./{name}", [self.path.parent])
        return flag_files.read(path) if path and path.resolve().suffix == path.suffix else None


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


def place(given: str, folders: Sequence[Path], copies: Copies) -> Place:
    if given.startswith("https://"):
        return Address(url_of(given), copies)
    if path := flag_files.find(given, folders):
        return File(path)
    where = "" if given.startswith(("/", "~")) else f" in {' or '.join(map(str, dict.fromkeys(folders)))}"
    raise SparkError(f"The controller has no file {given}{where}. Name a recipe's file, or its https address.")


def _shown(url: str) -> str:
    """Return an address without its password or token."""
    return re.sub(r"//[^/]*@", "//", url.partition("?")[0], count=1)


def _fetch(url: str) -> bytes | None:
    fix = "Check the address and the controller's network, or download the recipe and name its file."
    try:
        with urlopen(url, timeout=_PATIENCE_S) as answer:
            if urlsplit(answer.url).scheme != "https":
                raise SparkError(f"{_shown(url)} leads to {_shown(answer.url)}, which is not https. {fix}")
            return flag_files.limited(answer.read(flag_files.MOST_BYTES + 1), _shown(url))
    except HTTPError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return None
        raise SparkError(f"{_shown(url)} answers {error.code} {error.reason}. {fix}") from None
    except (OSError, ValueError, HTTPException) as error:
        why = getattr(error, "reason", None) or (error if isinstance(error, OSError) else "it is no valid address")
        raise SparkError(f"{_shown(url)} cannot be fetched: {why}. {fix}") from None
