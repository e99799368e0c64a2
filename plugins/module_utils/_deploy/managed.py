"""The files and units that a run keeps on a node. Each change of them is returned as a diff, also in check mode."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .._core import codec, files, systemd
from .._core.call import Call, Result
from .._core.records import digest
from . import units

Diff = list[dict[str, str]]


def change(subject: object, before: str, after: str) -> Diff:
    """Return one change in Ansible's form."""
    before, after = (text if not text or text.endswith("\n") else f"{text}\n" for text in (before, after))
    return [{"before": before, "after": after, "before_header": str(subject), "after_header": str(subject)}]


def result(call: Call, diff: Diff) -> Result:
    """Return the result of a call that has made these changes, or would make them."""
    return Result(changed=bool(diff), diff=diff if call.diff_mode else [])


@dataclass(frozen=True)
class File:
    """A file as it should be. With no `text`, it should be absent. `shown` turns a text into what a diff may show."""

    path: Path
    text: str | bytes = field(default="", repr=False)
    mode: int = 0o644
    group: str = ""
    shown: Callable[[str], str] = str

    @classmethod
    def of_record(cls, path: Path, record: object, version: int) -> File:
        """Return the file that `records.save` would write."""
        return cls(path, json.dumps({**codec.encode(record), "format": version}, indent=1, sort_keys=True) + "\n")

    @classmethod
    def absent(cls, path: Path) -> File:
        """Return a file or folder that is to go. A diff gives its name, and nothing of what it holds."""
        return cls(path, shown=lambda _: f"{path}/" if path.is_dir() else str(path))

    def write(self, *, check_mode: bool) -> Diff:
        """Write or remove the file, unless it is as it should be."""
        old = self.path.lstat() if os.path.lexists(self.path) else None
        before = self.shown(files.read(self.path)) if old else ""
        if not self.text:
            if old and not check_mode:
                files.remove(self.path)
            return change(self.path, before, "") if old else []
        if not files.write(self.path, self.text, mode=self.mode, group=self.group, check_mode=check_mode):
            return []
        after = self.shown(self.text) if isinstance(self.text, str) else f"{len(self.text)} bytes"
        if old and before == after:
            mode = stat.S_IMODE(old.st_mode)
            why = f"mode {self.mode:04o}, not {mode:04o}" if mode != self.mode else "its group, or what is not shown"
            after = f"{after.rstrip()}\n(written anew for {why})"
        return change(self.path, before, after)


@dataclass(frozen=True)
class FileSet:
    """Files in the order in which they are written, and then systemd's units, each with its text or with none to go."""

    files: list[File] = field(default_factory=list)
    units: Mapping[str, str] = field(default_factory=dict)

    def write(self, *, check_mode: bool) -> Diff:
        """Write and remove what differs, and have systemd read its units again if one has changed."""
        diff = [one for file in self.files for one in file.write(check_mode=check_mode)]
        unit_files = (File(units.FOLDER / name, text) for name, text in self.units.items())
        of_units = [one for file in unit_files for one in file.write(check_mode=check_mode)]
        if of_units and not check_mode:
            systemd.ctl("daemon-reload")
        return [*diff, *of_units]

    def diff(self) -> Diff:
        return self.write(check_mode=True)

    def is_in_force(self) -> bool:
        """Return whether all is stored, and each unit runs now and will after a reboot."""
        names = [name for name, text in self.units.items() if text]
        states = systemd.show(*names).values() if names else ()
        are_on = all((one["SubState"], one["UnitFileState"]) == ("running", "enabled") for one in states)
        return are_on and not self.diff()


@dataclass(frozen=True)
class Contents:
    """What the controller gives a node for one subject. `units` has each unit's text by its name."""

    units: dict[str, str]

    @property
    def stamp(self) -> str:
        """Return a digest. A node reports that of what it has in force, so that a rerun can skip the call."""
        return digest(codec.encode(self))[:16]


def stop(*names: str, check_mode: bool) -> Diff:
    """Stop units, also for the next boot."""
    live = units.stop(*names, check_mode=check_mode)
    return [one for name in live for one in change(name, "running or enabled", "stopped and disabled")]
