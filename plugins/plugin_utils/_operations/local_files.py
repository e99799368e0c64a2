"""The files that a run keeps on the controller for its owner, with check mode and a diff."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._core import files
from ...module_utils._core.call import Result


@dataclass(frozen=True)
class LocalFile:
    """A file that is to have this `text`, or with None to be absent. `shown` turns a text into what a diff shows."""

    path: Path
    text: str | None
    mode: int = 0o644
    shown: Callable[[str], str] = str


def ensure(wanted: Iterable[LocalFile], *, check_mode: bool, diff_mode: bool) -> Result:
    """Write or remove each file that differs."""
    changes = []
    for file in wanted:
        before, name = files.read(file.path), str(file.path)
        if file.text is not None:
            differs = files.write(file.path, file.text, mode=file.mode, check_mode=check_mode)
        elif (differs := file.path.exists()) and not check_mode:
            file.path.unlink()
        if differs:
            texts = {"before": file.shown(before), "after": file.shown(file.text or "")}
            changes.append({"before_header": name, "after_header": name, **texts})
    return Result(changed=bool(changes), diff=changes if diff_mode else [])
