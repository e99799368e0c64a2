"""Stored dataclasses, as JSON files that carry a format version."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypeVar

from . import codec, files
from .errors import SparkError

T = TypeVar("T")


class DamagedFileError(SparkError):
    def __init__(self, path: str | Path, flaw: str) -> None:
        self.path, self.evidence = Path(path), f"{path} is damaged ({flaw})."
        super().__init__(f"{self.evidence} Move it away and run again.")


def save(
    path: str | Path, record: object, version: int, *, mode: int = 0o644, group: str = "", check_mode: bool = False
) -> bool:
    """Returns whether the file differed."""
    text = json.dumps({**codec.encode(record), "format": version}, indent=1, sort_keys=True)
    return files.write(path, text + "\n", mode=mode, group=group, check_mode=check_mode)


def load(path: str | Path, kind: type[T], version: int) -> T | None:
    """None where there is no such file."""
    try:
        content = Path(path).read_bytes()
        data = json.loads(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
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
