"""Reading, atomic writes, locks and removal."""

from __future__ import annotations

import fcntl
import os
import pwd
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def read(path: str | Path) -> str:
    """A file's text, or nothing where it cannot be read."""
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def tail(path: str | Path, size: int = 65536) -> str:
    """The last `size` bytes of a file as text, or nothing where it cannot be read."""
    try:
        with open(path, "rb") as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - size))
            return stream.read(size).decode(errors="replace")
    except OSError:
        return ""


def write(
    path: str | Path,
    text: str | bytes,
    *,
    mode: int = 0o644,
    owner: str = "",
    group: str = "",
    check_mode: bool = False,
) -> bool:
    """Give a file this content, mode and owner in one step. Returns whether it differed.

    `group` names an account, whose group the file gets.
    """
    path = Path(path)
    content = text.encode() if isinstance(text, str) else text
    if _same(path, content, mode, owner, group):
        return False
    if check_mode:
        return True
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            if owner or group:
                os.fchown(descriptor, *_ids(owner, group))
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return True


def _ids(owner: str, group: str) -> tuple[int, int]:
    """-1 for one that is not asked for."""
    return pwd.getpwnam(owner).pw_uid if owner else -1, pwd.getpwnam(group or owner).pw_gid if group or owner else -1


def _same(path: Path, content: bytes, mode: int, owner: str, group: str) -> bool:
    try:
        found, (uid, gid) = path.lstat(), _ids(owner, group)
        owned = uid in (-1, found.st_uid) and gid in (-1, found.st_gid)
        return owned and stat.S_IMODE(found.st_mode) == mode and path.read_bytes() == content
    except (FileNotFoundError, KeyError):
        return False


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there. No link is followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One process at a time is inside the block."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
