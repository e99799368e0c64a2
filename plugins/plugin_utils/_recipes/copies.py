"""What the controller has fetched for recipes: for one run, and for good in a file beside the inventory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils._core import files, records
from ...module_utils._core.digest import digest

SUFFIX = "-recipes.json"
_FORMAT = 1


@dataclass
class Fetched:
    """`recipes` has each recipe's files, None where there is none. Both go by the digest of an address, which may hold
    a token. `architectures` goes by a model's Hub id.
    """

    recipes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    architectures: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Copies:
    """`run` is a folder that lasts for one run, so that all its hosts and tasks see the same answers.

    `kept` is the lasting file. With `update` its recipes are not read, and stay as they are until `renew`.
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
