"""Stored dataclasses, as JSON files that carry a format version, and the digests by which things are named."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from . import codec, files
from .errors import SparkError

T = TypeVar("T")
_LARGEST, _LARGEST_UNTRUSTED = 64 << 20, 1 << 20


class DamagedFileError(SparkError):
    def __init__(self, path: str | Path, flaw: str) -> None:
        self.path, self.evidence = Path(path), f"{path} is damaged ({flaw})."
        super().__init__(f"{self.evidence} Move it away and run again.")


def save(
    path: str | Path, record: object, version: int, *, mode: int = 0o644, group: str = "", check_mode: bool = False
) -> bool:
    """Write a record, and return whether the file differed."""
    text = json.dumps({**codec.encode(record), "format": version}, indent=1, sort_keys=True)
    return files.write(path, text + "\n", mode=mode, group=group, check_mode=check_mode)


def load(path: str | Path, kind: type[T], version: int) -> T | None:
    """Return the record, or None where there is no such file."""
    return _load(path, kind, version, _LARGEST, json.loads)


def load_untrusted(path: Path, kind: type[T], version: int) -> T | None:
    """Return a small record that the service account writes, or None if anything at all is wrong with it.

    Nothing that root does may hang on such a record, so a later format is passed over too.
    """
    parse = partial(json.loads, parse_int=_bounded(int), parse_float=_bounded(float), parse_constant=_bounded(float))
    try:
        return _load(path, kind, version, _LARGEST_UNTRUSTED, parse)
    except (SparkError, OSError):
        return None


def _bounded(kind: Callable[[str], float]) -> Callable[[str], float]:
    """Return a parser that refuses NaN, and numbers that sums and durations would overflow on."""

    def parse(text: str) -> float:
        if (number := kind(text)) and not 2**-63 < abs(number) < 2**63:
            raise ValueError("a number is out of range")
        return number

    return parse


def _load(path: str | Path, kind: type[T], version: int, largest: int, parse: Callable[[bytes], object]) -> T | None:
    try:
        with files.open_regular(path, follow_link=False) as stream:
            if (size := os.fstat(stream.fileno()).st_size) > largest:
                raise DamagedFileError(path, f"it is larger than {largest >> 20} MiB")
            content = stream.read(size)
        data = parse(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except files.IrregularFileError as error:
        raise DamagedFileError(path, "it is not a regular file") from error
    except RecursionError as error:
        raise DamagedFileError(path, "it is nested too deeply") from error
    except ValueError as error:
        raise DamagedFileError(path, str(error) if content.strip() else "it is empty") from error
    if not isinstance(data, dict) or not isinstance(found := data.pop("format", None), int):
        raise DamagedFileError(path, "it has no format version")
    if found > version:
        raise SparkError(
            f"{path} has format {found}, and this version of dgx_spark.vllm reads up to {version}. "
            "Upgrade the collection."
        )
    try:
        return codec.decode(kind, data)
    except codec.CodecError as error:
        raise DamagedFileError(path, error.message) from error


def digest(*parts: Any) -> str:
    """Return a hash of the parts. It must never change: releases, set-ups and model folders are named by it."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
